// Opens a tape's file and checks that it is whole. plan_reader.cpp reads the plan in it.
#include <map>
#include <mutex>

#include "backends/tape/plan_reader.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "tape_generated.h"

namespace ingot::tape {
namespace {

const fb::Tape& verified(std::string_view bytes) {
  const size_t head_limit = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), head_limit, 16, head_limit / 8);
  if (!is_tape(bytes) || !fb::VerifyTapeBuffer(verifier)) invalid("the tape is cut off or damaged");
  const fb::Tape& tape = *fb::GetTape(bytes.data());
  if (tape.version() > kVersion)
    unsupported("the tape has format version {}, and this Ingot reads up to {}; use a newer one", tape.version(),
                kVersion);
  return tape;
}

const fb::Tape& verified_with_weights(std::string_view bytes) {
  const fb::Tape& tape = verified(bytes);
  const int64_t offset = tape.weights_offset();
  if (offset <= 0 || offset > std::ssize(bytes) || offset % cpu::kCacheLine != 0 ||
      std::ssize(bytes) - offset != tape.weight_bytes()) {
    invalid("the tape is cut off or damaged: expected {} bytes of weights from offset {} on, but it has {} in all",
            tape.weight_bytes(), offset, bytes.size());
  }
  return tape;
}

void require_checksums(std::string_view bytes) {
  const fb::Tape& tape = verified_with_weights(bytes);
  const fb::Checksums* stored = tape.checksums();
  if (stored == nullptr) invalid("the tape is damaged: it has no checksums");
  if (stored->plan() != plan_checksum(bytes.substr(0, tape.weights_offset())))
    invalid("the tape is damaged: its plan fails its checksum");
  if (stored->weights() != Hasher().append(bytes.substr(tape.weights_offset())).low_bits())
    invalid("the tape is damaged: its weights fail their checksum");
}

/// A copy, because a mapping would change under a model that runs. A server's instances of one tape share it.
std::shared_ptr<const CopiedFile> checked_copy(const std::string& path) {
  static std::mutex lock;
  static std::map<std::string, std::weak_ptr<const CopiedFile>> in_use;
  // Two versions of a file may have the same timestamps, so its first bytes, which hold the checksums, must match too.
  constexpr size_t kStartBytes = 256;
  const std::string version = file_version(path);
  const std::string start = file_start(path, kStartBytes);
  {
    const std::lock_guard held(lock);
    std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
    if (auto shared = in_use[version].lock(); shared && shared->bytes().starts_with(start)) return shared;
  }
  auto file = std::make_shared<const CopiedFile>(path);
  in_context(path, [&] { require_checksums(file->bytes()); });
  const std::lock_guard held(lock);
  in_use[version] = file;
  return file;
}

}  // namespace

cpu::Plan parse_plan(std::string_view bytes) {
  const std::string aligned(bytes);
  // Native code has its own kernels and weights, so nothing is repacked.
  cpu::Plan plan = read_plan(verified(aligned), retired_layouts()).plan;
  cpu::verify_and_set_scratch(plan);
  return plan;
}

bool is_tape(std::string_view bytes) { return bytes.size() >= 8 && fb::TapeBufferHasIdentifier(bytes.data()); }

uint64_t plan_checksum(std::string_view head) {
  const size_t place = reinterpret_cast<const char*>(fb::GetTape(head.data())->checksums()) - head.data();
  return Hasher()
      .append(head.substr(0, place))
      .append(head.substr(std::min(place + sizeof(fb::Checksums), head.size())))
      .low_bits();
}

Tape parse(std::string_view bytes, const std::shared_ptr<const void>& owner, std::span<const RetiredLayout> retired) {
  const fb::Tape& tape = verified_with_weights(bytes);
  StoredPlan stored = read_plan(tape, retired);
  std::shared_ptr<const char> weights(owner, bytes.data() + tape.weights_offset());
  if (!stored.outdated.empty()) weights = repack(stored.plan, stored.outdated, weights.get());
  return {tape.contract()->str(), std::make_unique<cpu::Interpreter>(std::move(stored.plan), weights.get(), weights)};
}

Tape load(const std::string& path) {
  const std::shared_ptr<const CopiedFile> file = checked_copy(path);
  return in_context(path, [&] { return parse(file->bytes(), file); });
}

}  // namespace ingot::tape

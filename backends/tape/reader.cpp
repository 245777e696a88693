#include <map>
#include <mutex>

#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "tape_generated.h"

namespace ingot::tape {
namespace {

template <class T, class Convert>
auto converted(const flatbuffers::Vector<T>* items, Convert convert) {
  std::vector<decltype(convert(items->Get(0)))> result;
  for (uint32_t i = 0; items != nullptr && i < items->size(); ++i) result.push_back(convert(items->Get(i)));
  return result;
}

Ints indices(const flatbuffers::Vector<int32_t>* values) {
  return converted(values, [](int32_t value) { return int64_t{value}; });
}

cpu::Location location(const fb::Location* place) { return {place->buffer(), place->byte_offset()}; }

cpu::PortInfo port(const fb::Port* each) {
  return {each->name()->str(), static_cast<DType>(each->dtype()), indices(each->shape()), each->buffer()};
}

cpu::Step step(const fb::Step* each) {
  return {static_cast<cpu::Opcode>(each->opcode()),
          static_cast<DType>(each->dtype()),
          {each->a(), each->b(), each->c()},
          each->immediate()};
}

cpu::Instruction instruction(const fb::Instruction* each) {
  return {static_cast<cpu::Action>(each->action()),
          static_cast<cpu::Kernel>(each->kernel()),
          indices(each->params()),
          converted(each->operands(), location),
          {converted(each->steps(), step), indices(each->outer_extents()),
           converted(each->streams(),
                     [](const fb::Stream* stream) {
                       return cpu::StreamInfo{location(stream->location()), indices(stream->strides())};
                     })},
          indices(each->symbols()),
          each->target(),
          flatbuffers::GetString(each->message()),
          converted(each->sources(), flatbuffers::GetString),
          each->operations()};
}

cpu::Plan plan_of(const fb::Tape& tape) {
  return {converted(tape.sizes(),
                    [](const fb::Size* size) {
                      return cpu::Size{static_cast<cpu::Size::Kind>(size->kind()), size->left(), size->right()};
                    }),
          converted(tape.symbols(),
                    [](const fb::Symbol* each) {
                      return cpu::SymbolInfo{each->name()->str(), each->slot(), each->min(), each->max()};
                    }),
          converted(tape.buffers(),
                    [](const fb::Buffer* each) {
                      return cpu::Buffer{each->is_weight(), each->offset(), each->bytes(), each->first(), each->last()};
                    }),
          converted(tape.inputs(), port),
          converted(tape.outputs(), port),
          converted(tape.instructions(), instruction),
          tape.arena_bytes(),
          tape.scratch_bytes(),
          tape.weight_bytes(),
          tape.vocabulary()};
}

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
  // A file's times are coarse, so its start counts too: the checksums are there.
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
  cpu::Plan plan = plan_of(verified(aligned));
  cpu::verify_structure(plan);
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

Tape parse(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  const fb::Tape& tape = verified_with_weights(bytes);
  return {tape.contract()->str(),
          std::make_unique<cpu::Interpreter>(plan_of(tape), bytes.data() + tape.weights_offset(), owner)};
}

Tape load(const std::string& path) {
  const std::shared_ptr<const CopiedFile> file = checked_copy(path);
  return in_context(path, [&] { return parse(file->bytes(), file); });
}

}  // namespace ingot::tape

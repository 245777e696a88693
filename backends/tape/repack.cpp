#include "backends/tape/repack.h"

#include <map>

#include "backends/cpu/interpreter/verify.h"
#include "backends/cpu/plan/scratch.h"
#include "backends/cpu/runtime/pages.h"
#include "core/support/fail.h"

namespace ingot::tape {
namespace {

/// The new bytes of each outdated weight that a kernel reads, by its buffer.
std::map<int64_t, std::string> converted_weights(const cpu::Plan& plan, std::span<const OutdatedWeight> outdated,
                                                 const char* weights) {
  std::map<int64_t, const cpu::Instruction*> readers;
  for (const cpu::Instruction& each : plan.instructions) {
    if (each.action != cpu::Action::call) continue;
    for (const cpu::Location& operand : each.operands) readers.try_emplace(operand.buffer, &each);
  }
  const Ints upper_bounds = cpu::upper_bounds_of_sizes(plan);
  std::map<int64_t, std::string> result;
  for (const auto& [index, layout] : outdated) {
    if (!readers.contains(index)) continue;
    const cpu::Instruction& reader = *readers[index];
    const cpu::Buffer& buffer = plan.buffers[index];
    result[index] = layout->convert(reader.kernel, cpu::field_values(reader, upper_bounds.data()),
                                    {weights + buffer.offset, static_cast<size_t>(buffer.bytes)});
  }
  return result;
}

/// Otherwise a small tape could ask for any number of copies of its weights.
void require_no_overlap(const cpu::Plan& plan) {
  int64_t left = plan.weight_bytes;
  for (const cpu::Buffer& buffer : plan.buffers) {
    left -= buffer.is_weight ? buffer.bytes : 0;
    if (left < 0) invalid("the tape is damaged: its weights overlap");
  }
}

}  // namespace

// Every layout that a release has written is still read as it is. The first that changes gets its row here.
std::span<const RetiredLayout> retired_layouts() { return {}; }

std::shared_ptr<const char> repack(cpu::Plan& plan, std::span<const OutdatedWeight> outdated, const char* weights) {
  cpu::verify_structure(plan);
  require_no_overlap(plan);
  const std::map<int64_t, std::string> replacements = converted_weights(plan, outdated, weights);

  std::vector<std::pair<int64_t, std::string_view>> contents;  // by new offset
  plan.weight_bytes = 0;
  for (int64_t index = 0; index < std::ssize(plan.buffers); ++index) {
    cpu::Buffer& buffer = plan.buffers[index];
    if (!buffer.is_weight) continue;
    const std::string_view bytes = replacements.contains(index)
                                       ? std::string_view(replacements.at(index))
                                       : std::string_view(weights + buffer.offset, buffer.bytes);
    buffer.offset = plan.weight_bytes;
    buffer.bytes = std::ssize(bytes);
    plan.weight_bytes += cpu::round_up(buffer.bytes, cpu::kCacheLine);
    contents.emplace_back(buffer.offset, bytes);
  }
  const auto pages = std::make_shared<cpu::Pages>(plan.weight_bytes);
  for (const auto& [offset, bytes] : contents) bytes.copy(pages->data() + offset, bytes.size());
  return {pages, pages->data()};
}

}  // namespace ingot::tape

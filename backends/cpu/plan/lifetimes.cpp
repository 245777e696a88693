#include "backends/cpu/plan/lifetimes.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/plan/chains.h"

namespace ingot::cpu {
namespace {

/// Making room for a buffer is no use of it.
void for_each_use(const Instruction& instruction, const std::function<void(const Location&)>& visit) {
  if (instruction.action != Action::reserve) for_each_location(instruction, visit);
}

}  // namespace

void find_lifetimes(Plan& plan, const Ints& state) {
  const int64_t count = std::ssize(plan.instructions);
  const auto touch = [&](int64_t index, int64_t time) {
    Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight) return;
    buffer.first = std::min(buffer.first, time);
    buffer.last = std::max(buffer.last, time);
  };
  for (Buffer& buffer : plan.buffers) {
    if (buffer.is_weight) continue;
    buffer.first = INT64_MAX;
    buffer.last = -1;
  }
  for (const int64_t buffer : state) {
    touch(buffer, -1);
    touch(buffer, count);
  }
  for (const PortInfo& input : plan.inputs) touch(input.buffer, -1);
  for (const PortInfo& output : plan.outputs) touch(output.buffer, count);
  for (int64_t time = 0; time < count; ++time) {
    for_each_use(plan.instructions[time], [&](const Location& location) { touch(location.buffer, time); });
  }
  // A chain's stages all run at once.
  for (int64_t chain = 0; chain < count; ++chain) {
    if (plan.instructions[chain].action != Action::chain) continue;
    const std::span<const Instruction> stages = stages_of(plan, chain);
    for (const Instruction& stage : stages) {
      for_each_use(stage, [&](const Location& location) {
        touch(location.buffer, chain);
        touch(location.buffer, chain + std::ssize(stages));
      });
    }
    for (const int64_t window : windows_of(plan.instructions[chain]))
      plan.buffers[window] = {.first = INT64_MAX, .last = -1, .grows = plan.buffers[window].grows};
  }
  // A buffer used both inside and outside a loop must stay live through all iterations. Inner loops come first.
  for (int64_t end = 0; end < count; ++end) {
    const int64_t begin = plan.instructions[end].target;
    if (plan.instructions[end].action != Action::jump_unless || begin > end) continue;
    for (int64_t time = begin; time < end; ++time) {
      for_each_use(plan.instructions[time], [&](const Location& location) {
        const Buffer& buffer = plan.buffers[location.buffer];
        if (buffer.first >= begin && buffer.last <= end) return;
        touch(location.buffer, begin);
        touch(location.buffer, end);
      });
    }
  }
}

void merge_in_place(Plan& plan, std::span<const InPlace> wishes) {
  Ints home(plan.buffers.size());
  std::iota(home.begin(), home.end(), 0);
  // For the last stage of a chain, the chain's own index: all stages run at once.
  Ints start(plan.instructions.size());
  std::iota(start.begin(), start.end(), 0);
  for (int64_t index = 0; index < std::ssize(start); ++index) {
    if (plan.instructions[index].action == Action::chain) start[index + stages_of(plan, index).size()] = index;
  }
  for (const InPlace& wish : wishes) {
    if (wish.instruction == std::ssize(plan.instructions)) continue;  // an empty result, for which nothing was called
    Buffer& result = plan.buffers[wish.result];
    Buffer& source = plan.buffers[home[wish.source]];
    int readers = 0;
    for (int64_t index = start[wish.instruction]; index <= wish.instruction; ++index) {
      for_each_location(plan.instructions[index],
                        [&](const Location& location) { readers += location.buffer == wish.source ? 1 : 0; });
    }
    if (home[wish.result] != wish.result || result.first != start[wish.instruction] ||
        source.last != wish.instruction || readers != 1 || (result.grows && !source.grows))
      continue;
    home[wish.result] = home[wish.source];
    source.last = result.last;
    source.bytes = std::max(source.bytes, result.bytes);
    result.grows = false;
    result.bytes = 0;
  }
  for (Instruction& each : plan.instructions) {
    for (Location& operand : each.operands)
      operand.buffer = operand.buffer == kNoBuffer ? kNoBuffer : home[operand.buffer];
    for (StreamInfo& stream : each.program.streams) stream.location.buffer = home[stream.location.buffer];
  }
  for (PortInfo& output : plan.outputs) output.buffer = home[output.buffer];
}

}  // namespace ingot::cpu

#include "backends/cpu/plan/chains.h"

#include <algorithm>

#include "backends/cpu/kernels/bands.h"

namespace ingot::cpu {

std::span<const Instruction> stages_of(const Plan& plan, int64_t chain) {
  return std::span(plan.instructions).subspan(chain + 1, plan.sizes[plan.instructions[chain].params[0]].left);
}

Ints windows_of(const Instruction& chain) {
  Ints windows;
  for (const Location& operand : chain.operands) windows.push_back(operand.buffer);
  return windows;
}

Slots stage_slots(const Instruction& call) {
  Slots slots = call.params;
  const Program& program = call.program;
  slots.insert(slots.end(), program.outer_extents.begin(), program.outer_extents.end());
  for (const StreamInfo& stream : program.streams)
    slots.insert(slots.end(), stream.strides.begin(), stream.strides.end());
  return slots;
}

std::vector<WindowUse> window_uses(std::span<const Instruction> stages, const Ints& windows) {
  std::vector<WindowUse> uses;
  for (int64_t stage = 0; stage < std::ssize(stages); ++stage) {
    const Instruction& call = stages[stage];
    const auto add = [&](const Location& location, int64_t operand, bool writes, int64_t stream, int64_t bytes) {
      const int64_t window = std::ranges::find(windows, location.buffer) - windows.begin();
      if (window < std::ssize(windows))
        uses.push_back({stage, operand, window, writes, stream, bytes, location.byte_offset});
    };
    const int64_t operands = std::ssize(call.operands);
    for (int64_t i = 0; i < operands; ++i) add(call.operands[i], i, i == 0, -1, 1);
    for (const Step& step : call.program.steps) {
      if (step.opcode != Opcode::load && step.opcode != Opcode::store) continue;
      const auto stream = static_cast<int64_t>(step.immediate);
      add(call.program.streams[stream].location, operands + stream, step.opcode == Opcode::store, stream,
          size_of(step.dtype));
    }
  }
  return uses;
}

bool is_valid_chain(std::span<const Instruction> stages, const Ints& windows) {
  const auto is_banded = [](const Instruction& each) {
    return each.action == Action::call && runs_in_bands(each.kernel);
  };
  if (stages.size() > kMaxStages || windows.size() >= stages.size() || !std::ranges::all_of(stages, is_banded))
    return false;
  Ints writes(stages.size());
  Ints first_read(windows.size(), kMaxStages);
  Ints last_write(windows.size(), -1);
  for (const WindowUse& use : window_uses(stages, windows)) {
    if (use.stream < 0 && !has_edges(use.operand)) return false;
    if (use.writes) {
      ++writes[use.stage];
      last_write[use.window] = use.stage;
    } else {
      first_read[use.window] = std::min(first_read[use.window], use.stage);
    }
  }
  for (size_t window = 0; window < windows.size(); ++window) {
    if (last_write[window] < 0 || first_read[window] == kMaxStages || last_write[window] >= first_read[window])
      return false;
  }
  // Threads compute the overlap of their bands twice, so only the last stage may write memory that they share.
  const auto stores = [](const Instruction& each) {
    return std::ranges::count(each.program.steps, Opcode::store, &Step::opcode);
  };
  return std::ranges::count(writes, 1) == std::ssize(stages) - 1 &&
         std::all_of(stages.begin(), stages.end() - 1, [&](const Instruction& each) { return stores(each) <= 1; });
}

}  // namespace ingot::cpu

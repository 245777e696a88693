#include "backends/cpu/plan/plan.h"

#include <algorithm>

#include "core/support/text.h"

namespace ingot::cpu {

bool Plan::has_fixed_arena() const { return std::ranges::none_of(buffers, &Buffer::grows); }

void evaluate_sizes(const Plan& plan, int64_t* sizes) {
  for (size_t slot = 0; slot < plan.sizes.size(); ++slot) {
    if (const Size& size = plan.sizes[slot]; size.kind != Size::Kind::symbol) sizes[slot] = evaluate(size, sizes);
  }
}

std::string name_of(const Instruction& instruction) {
  return instruction.action == Action::call ? kKernelNames[static_cast<int>(instruction.kernel)]
                                            : kActionNames[static_cast<int>(instruction.action)];
}

std::string label_of(const Instruction& instruction) {
  return instruction.sources.empty() ? name_of(instruction) : display(instruction.sources.front());
}

std::vector<bool> jump_targets(const Plan& plan) {
  std::vector<bool> is_target(plan.instructions.size() + 1);
  for (const Instruction& each : plan.instructions) {
    if (each.action == Action::jump_unless) is_target[each.target] = true;
  }
  return is_target;
}

void for_each_location(const Instruction& instruction, const std::function<void(const Location&)>& visit) {
  for (const Location& operand : instruction.operands) {
    if (operand.buffer != kNoBuffer) visit(operand);
  }
  for (const StreamInfo& stream : instruction.program.streams) visit(stream.location);
}

}  // namespace ingot::cpu

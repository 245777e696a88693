#include "backends/cpu/plan/listing.h"

#include <fmt/core.h>

#include "core/support/text.h"

namespace ingot::cpu {

std::string listing(const Plan& plan) {
  std::string text;
  for (size_t index = 0; index < plan.instructions.size(); ++index) {
    const Instruction& each = plan.instructions[index];
    std::vector<std::string> parts;
    for_each_location(each, [&](const Location& place) {
      parts.push_back(fmt::format("{}{}", plan.buffers[place.buffer].is_weight ? 'w' : 'b', place.buffer));
    });
    for (const int64_t symbol : each.symbols) parts.push_back(display(plan.symbols[symbol].name));
    if (each.action == Action::jump_unless) parts.push_back(fmt::format("to {}", each.target));
    for (const Step& step : each.program.steps) {
      if (step.opcode > Opcode::product)
        parts.push_back(fmt::format("| {}", kOpcodeNames[static_cast<int>(step.opcode)]));
    }
    text += fmt::format("{:5} {:<11} {:<40} # {}\n", index, name_of(each), join(parts, " "), label_of(each));
  }
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight || buffer.bytes == 0) continue;
    text += fmt::format("b{}: {} bytes at {}, live {}..{}\n", index, buffer.bytes, buffer.offset, buffer.first,
                        buffer.last);
  }
  return text;
}

}  // namespace ingot::cpu

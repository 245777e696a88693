#include "backends/cpu/plan/listing.h"

#include <fmt/core.h>

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/cost.h"
#include "core/support/text.h"

namespace ingot::cpu {

std::vector<std::string> program_ops(const Instruction& instruction) {
  std::vector<std::string> names;
  for (const Step& step : instruction.program.steps) {
    if (step.opcode > Opcode::product) names.emplace_back(kOpcodeNames[static_cast<int>(step.opcode)]);
  }
  return names;
}

std::string listing(const Plan& plan) {
  const auto slot = [&](int64_t buffer) {
    return fmt::format("{}{}", plan.buffers[buffer].is_weight ? 'w' : 'b', buffer);
  };
  std::string text =
      fmt::format("{:>5} {:<6} {:<16} {:<40} # {}\n", "step", "writes", "kernel", "reads | ops", "source node");
  for (size_t index = 0; index < plan.instructions.size(); ++index) {
    const Instruction& each = plan.instructions[index];
    std::vector<std::string> parts;
    for (const int64_t buffer : read_buffers(each)) parts.push_back(slot(buffer));
    for (const int64_t symbol : each.symbols) parts.push_back(display(plan.symbols[symbol].name));
    if (each.action == Action::jump_unless) parts.push_back(fmt::format("to {}", each.target));
    if (each.action == Action::chain) {
      parts.push_back(fmt::format("to {} in bands of", index + stages_of(plan, static_cast<int64_t>(index)).size()));
      for (const int64_t window : windows_of(each)) parts.push_back(slot(window));
    }
    if (const std::vector<std::string> ops = program_ops(each); !ops.empty()) parts.push_back("| " + join(ops, " "));
    std::vector<std::string> results;
    for (const int64_t buffer : written_buffers(each)) results.push_back(slot(buffer));
    text += fmt::format("{:5} {:<6} {:<16} {:<40} # {}\n", index, join(results, ","), name_of(each), join(parts, " "),
                        label_of(each));
  }
  text += fmt::format("\n{:<6} {:>12} {:>12}  {}\n", "slot", "offset", "bytes", "live during steps");
  for (int64_t index = 0; index < std::ssize(plan.buffers); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight || buffer.bytes == 0) continue;
    text +=
        fmt::format("{:<6} {:12} {:12}  {}..{}\n", slot(index), buffer.offset, buffer.bytes, buffer.first, buffer.last);
  }
  return text;
}

}  // namespace ingot::cpu

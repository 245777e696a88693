#include "backends/cpu/plan/cost.h"

#include <algorithm>

#include "backends/cpu/plan/symbolic_params.h"

namespace ingot::cpu {
namespace {

double real(const Dim& size) { return static_cast<double>(size.value()); }

/// A footprint says how far a kernel may reach. A few kernels touch only part of that.
template <class Params>
std::vector<double> operand_bytes(const Params& p) {
  std::vector<double> bytes;
  for (const Dim& reach : p.footprint()) bytes.push_back(real(reach));
  if constexpr (std::is_same_v<Params, GatherParams<Dim>>) bytes[1] = std::min(bytes[0], bytes[1]);
  if constexpr (std::is_same_v<Params, ScatterParams<Dim>>) bytes[0] = std::min(bytes[0], bytes[2]);
  if constexpr (std::is_same_v<Params, RememberParams<Dim>>) bytes[0] = bytes[1] + bytes[2];
  if constexpr (std::is_same_v<Params, BlockGatherParams<Dim>>) bytes[1] *= real(p.count) / real(max(p.columns, 1));
  if constexpr (std::is_same_v<Params, CachedAttentionParams<Dim>>)
    bytes[2] *= real(min(p.past + p.tokens, p.window)) / real(max(p.context, 1));
  return bytes;
}

double stream_bytes(const Program& program, const Step& step, const std::array<Dim, 3>& space, const Ints& sizes) {
  const Slots& strides = program.streams[step.immediate].strides;
  const size_t outer = program.outer_extents.size();
  auto bytes = static_cast<double>(size_of(step.dtype));
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (sizes[strides[axis]] != 0)
      bytes *= real(axis < outer ? sizes[program.outer_extents[axis]] : space[axis - outer + 1]);
  }
  return bytes;
}

template <class Params>
Cost cost_with(const Params& p, const Plan& plan, const Instruction& instruction, const Ints& sizes) {
  Cost cost{real(sizes[instruction.operations]), real(sizes[instruction.operations])};
  const auto count = [&](const Location& location, double bytes) {
    if (location.buffer == kNoBuffer) return;
    (plan.buffers[location.buffer].is_weight ? cost.weight_bytes : cost.activation_bytes) += std::max(bytes, 0.0);
  };
  auto operand = instruction.operands.begin();
  for (const double bytes : operand_bytes(p)) count(*operand++, bytes);
  if constexpr (requires { p.space(); }) {
    const Program& program = instruction.program;
    for (const Step& step : program.steps) {
      if (step.opcode == Opcode::load || step.opcode == Opcode::store)
        count(program.streams[step.immediate].location, stream_bytes(program, step, p.space(), sizes));
    }
  }
  if constexpr (requires { p.tile; }) cost.executed = 2 * real(p.tiles() * p.points() * p.depth * p.columns);
  // Depthwise kernels widen their bytes, and so run at the speed of floats.
  if constexpr (requires { p.element_size + p.taps(); }) cost.is_integer = p.element_size == 1;
  if constexpr (requires { p.format; }) cost.is_integer = !block_info(p.format).is_float();
  return cost;
}

}  // namespace

Cost cost_of(const Plan& plan, const Instruction& instruction, const Ints& sizes) {
  Cost cost;
  if (instruction.action == Action::call)
    with_params(instruction, sizes.data(), [&](const auto& p) { cost = cost_with(p, plan, instruction, sizes); });
  return cost;
}

int64_t written_buffer(const Instruction& instruction) {
  if (instruction.action != Action::call) return kNoBuffer;
  if (!instruction.program.streams.empty()) return instruction.program.streams[0].location.buffer;
  return instruction.operands.empty() ? kNoBuffer : instruction.operands[0].buffer;
}

Ints read_buffers(const Instruction& instruction) {
  Ints buffers;
  for_each_location(instruction, [&](const Location& location) { buffers.push_back(location.buffer); });
  const auto written = std::ranges::find(buffers, written_buffer(instruction));
  if (written != buffers.end()) buffers.erase(written);
  return buffers;
}

}  // namespace ingot::cpu

#include "backends/cpu/plan/cost.h"

#include <algorithm>

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/kernel_info.h"
#include "core/ir/dim.h"

namespace ingot::cpu {
namespace {

double real(int64_t size) { return static_cast<double>(size); }

/// A footprint says how far a kernel may reach. A few kernels touch only part of that.
std::vector<double> operand_bytes(Kernel kernel, const Ints& fields) {
  const Footprint footprint = info(kernel).footprint(fields);
  std::vector<double> bytes(footprint.begin(), footprint.begin() + std::ssize(info(kernel).operands));
  if (kernel == Kernel::gather) bytes[1] = std::min(bytes[0], bytes[1]);
  if (kernel == Kernel::scatter) bytes[0] = std::min(bytes[0], bytes[2]);
  if (kernel == Kernel::remember) bytes[0] = bytes[1] + bytes[2];
  if (kernel == Kernel::block_gather) {
    const auto p = params_from<BlockGatherParams, int64_t>(fields);
    bytes[1] *= real(p.count) / real(max(p.columns, 1));
  }
  if (kernel == Kernel::cached_attention) {
    const auto p = params_from<CachedAttentionParams, int64_t>(fields);
    bytes[2] = real(min(p.past + p.tokens, p.window)) * real(p.key_heads * (p.depth + p.value_depth)) *
               (p.is_half != 0 ? 2 : 4);
  }
  if (kernel == Kernel::block_product) {
    const auto p = params_from<BlockProductParams, int64_t>(fields);
    if (p.experts > p.rows) bytes[1] *= real(p.rows) / real(p.experts);
  }
  return bytes;
}

double stream_bytes(const Program& program, const Step& step, const Space& space, const Ints& sizes) {
  const Slots& strides = program.streams[step.immediate].strides;
  const size_t outer = program.outer_extents.size();
  auto bytes = static_cast<double>(size_of(step.dtype));
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (sizes[strides[axis]] != 0)
      bytes *= real(axis < outer ? sizes[program.outer_extents[axis]] : space[axis - outer + 1]);
  }
  return bytes;
}

/// Depthwise kernels are not among these: they widen their bytes, and so run at the speed of floats.
bool multiplies_bytes(Kernel kernel, const Ints& fields) {
  if (kernel == Kernel::gemm) return params_from<GemmParams, int64_t>(fields).element_size == 1;
  const auto format = std::ranges::find(info(kernel).fields, "format", &Field::name);
  return format != info(kernel).fields.end() && !block_info(fields[format - info(kernel).fields.begin()]).is_float();
}

}  // namespace

Cost cost_of(const Plan& plan, const Instruction& instruction, const Ints& sizes) {
  if (instruction.action != Action::call) return {};
  const KernelInfo& kernel = info(instruction.kernel);
  const Ints fields = field_values(instruction, sizes.data());
  Cost cost{.operations = real(sizes[instruction.operations]),
            .executed = real(sizes[instruction.operations]),
            .is_integer = multiplies_bytes(instruction.kernel, fields)};
  const auto count = [&](const Location& location, double bytes) {
    if (location.buffer == kNoBuffer) return;
    (plan.buffers[location.buffer].is_weight ? cost.weight_bytes : cost.activation_bytes) += std::max(bytes, 0.0);
  };
  auto operand = instruction.operands.begin();
  for (const double bytes : operand_bytes(instruction.kernel, fields)) count(*operand++, bytes);
  const Program& program = instruction.program;
  for (const Step& step : program.steps) {
    if (kernel.takes_program() && (step.opcode == Opcode::load || step.opcode == Opcode::store))
      count(program.streams[step.immediate].location, stream_bytes(program, step, kernel.space(fields), sizes));
  }
  if (instruction.kernel == Kernel::winograd) {
    const auto p = params_from<WinogradParams, Dim>(fields);
    cost.executed = 2 * real((p.tiles() * p.points() * p.depth * p.columns).value());
  }
  return cost;
}

int64_t written_buffer(const Instruction& instruction) {
  if (instruction.action != Action::call) return kNoBuffer;
  if (!instruction.program.streams.empty()) return instruction.program.streams[0].location.buffer;
  return instruction.operands.empty() ? kNoBuffer : instruction.operands[0].buffer;
}

Ints written_buffers(const Instruction& instruction) {
  Ints buffers;
  for (const Step& step : instruction.program.steps) {
    if (step.opcode == Opcode::store) buffers.push_back(instruction.program.streams[step.immediate].location.buffer);
  }
  if (const int64_t only = written_buffer(instruction); buffers.empty() && only != kNoBuffer) buffers.push_back(only);
  return buffers;
}

Ints read_buffers(const Instruction& instruction) {
  Ints buffers;
  if (instruction.action == Action::reserve || instruction.action == Action::chain) return buffers;
  for_each_location(instruction, [&](const Location& location) { buffers.push_back(location.buffer); });
  for (const int64_t written : written_buffers(instruction)) {
    if (const auto found = std::ranges::find(buffers, written); found != buffers.end()) buffers.erase(found);
  }
  return buffers;
}

}  // namespace ingot::cpu

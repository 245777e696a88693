#include "backends/native/variants.h"

#include <fmt/core.h>

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/kernel_info.h"

namespace ingot::native {
namespace {

/// For fewer rows, code of its own takes longer to build than it will ever save.
constexpr int64_t kLeastSpecializedRows = 512;

/// A size that varies is taken to be large.
int64_t value_or_large(const cpu::Plan& plan, cpu::Slot slot) {
  return plan.sizes[slot].kind == cpu::Size::Kind::constant ? plan.sizes[slot].left : kLeastSpecializedRows;
}

template <template <class> class Params>
Params<int64_t> params_of(const cpu::Plan& plan, const cpu::Instruction& call) {
  Ints fields;
  for (const cpu::Slot slot : call.params) fields.push_back(value_or_large(plan, slot));
  return cpu::params_from<Params, int64_t>(fields);
}

std::string multiply_for(int64_t element_size) {
  return element_size == 4 ? "multiply" : element_size == 2 ? "multiply_bf16" : "multiply_bytes";
}

Variant gemm_variant(const cpu::GemmParams<int64_t>& p, bool is_small) {
  const std::string shared = multiply_for(p.element_size);
  if (is_small && p.element_size == 1) return {"small_gemm", {"small"}, "multiply_small_bytes"};
  if (is_small) return {"small_gemm", {"small", shared}, shared};
  if (p.columns == 0 || p.rows() < kLeastSpecializedRows || p.taps() * p.tap_steps() > cpu::kShallowSteps ||
      p.weight_bytes() > cpu::kMostNearBytes)
    return {"gemm", {"gemm", shared}, shared};
  const char* product = p.element_size == 4   ? "FloatProduct"
                        : p.element_size == 2 ? "Bf16Product<kMayHaveBf16Dot>"
                                              : "ByteProduct<kMayHaveDot>";
  const int64_t panels =
      cpu::ceil_div(cpu::ceil_div(p.columns, cpu::kPanelColumns), cpu::ceil_div(p.columns, cpu::kBlockColumns));
  return {"gemm", {"gemm", shared, "multiply_shallow"}, fmt::format("ShallowProduct<{}, {}>()", product, panels)};
}

Variant reduce_variant(const cpu::ReduceParams<int64_t>& p, bool is_small) {
  const auto dtype = static_cast<DType>(p.dtype);
  const auto opcode = static_cast<cpu::Opcode>(p.opcode);
  const bool is_extreme = dtype == DType::f32 && (opcode == cpu::Opcode::min || opcode == cpu::Opcode::max);
  if (is_small && is_extreme && p.inner == 1 && p.running == 0 && p.segment == 0) return {"small_extreme", {"small"}};
  if (is_small) {
    return {fmt::format("reduce_with<Opcode::{}, Lane<DType::{}>, {}>", cpu::kOpcodeNames[p.opcode], name_of(dtype),
                        p.squares != 0),
            {"reduce_rows", "stream"}};
  }
  const std::string name = dtype == DType::f32 ? "reduce_floats" : "reduce";
  return {name, {name}};
}

}  // namespace

Variant variant_of(const cpu::Plan& plan, const cpu::Instruction& call, bool is_small) {
  if (call.kernel == cpu::Kernel::gemm) return gemm_variant(params_of<cpu::GemmParams>(plan, call), is_small);
  if (call.kernel == cpu::Kernel::winograd) {
    const std::string shared = multiply_for(params_of<cpu::WinogradParams>(plan, call).element_size);
    return {"winograd", {"winograd", shared}, shared};
  }
  if (call.kernel == cpu::Kernel::depthwise && is_small) {
    const auto p = params_of<cpu::DepthwiseParams>(plan, call);
    if (p.group_depth == 1)
      return {p.element_size == 1 ? "small_depthwise<uint8_t>" : "small_depthwise<float>", {"small"}};
  }
  if (call.kernel == cpu::Kernel::reduce) return reduce_variant(params_of<cpu::ReduceParams>(plan, call), is_small);
  return {name_of(call), {name_of(call)}};
}

bool is_transposing_copy(const cpu::Plan& plan, const cpu::Program& program) {
  const auto stride = [&](int stream, int axis) {
    return value_or_large(plan, program.streams[stream].strides.end()[axis]);
  };
  return cpu::is_plain_copy(program.steps.data(), std::ssize(program.steps)) &&
         cpu::are_crossed(stride(0, -2), stride(0, -1), stride(1, -2), stride(1, -1));
}

}  // namespace ingot::native

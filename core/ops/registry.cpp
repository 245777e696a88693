#include <algorithm>

#include "core/ops/language.h"

namespace ingot {

std::span<const OpDef* const> all_ops() {
  using namespace op;
  // clang-format off
  static constexpr const OpDef* kOps[] = {
      &constant, &dims, &op::iota, &guard, &op::measure, &if_, &loop, &fused,
      &neg, &op::abs, &op::exp, &op::log, &op::sqrt, &op::sin, &op::cos, &op::tan, &op::asin, &op::acos, &op::atan,
      &op::sinh, &op::cosh, &op::tanh, &op::asinh, &op::acosh, &op::atanh, &op::erf, &op::sigmoid, &op::floor,
      &op::ceil, &op::round, &clz, &add, &sub, &mul, &op::div, &rem, &op::pow, &op::min, &op::max, &bit_and, &bit_or,
      &bit_xor, &shl, &shr, &eq, &lt, &le, &op::select, &op::cast,
      &op::reshape, &bitcast, &op::transpose, &op::broadcast, &op::slice, &op::concat, &op::pad, &op::gather, &op::scatter,
      &reduce_sum, &reduce_mean, &reduce_prod, &reduce_min, &reduce_max, &cumsum, &cumprod, &op::top_k, &suppress,
      &op::matmul, &op::conv, &max_pool, &avg_pool,
      &op::softmax, &op::layer_norm, &op::rms_norm, &gelu, &gelu_tanh, &op::attention, &op::quantize, &op::dequantize,
      &op::block_matmul, &op::block_gather, &op::rope, &op::cached_attention,
  };
  // clang-format on
  return kOps;
}

const OpDef* find_op(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpDef::name);
  return found == all_ops().end() ? nullptr : *found;
}

bool takes_epilogue(const OpDef& op) { return &op == &op::conv || &op == &op::matmul || &op == &op::block_matmul; }

}  // namespace ingot

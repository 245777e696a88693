// The list of ops, by the file that defines them. It declares each as `op::NAME` and fills all_ops().
#pragma once

#include "core/ir/builtin_ops.h"

// clang-format off
#define INGOT_FOR_EACH_OP(OP)                                                                                       \
  /* structure.cpp */                                                                                               \
  OP(iota) OP(measure) OP(if_) OP(loop) OP(fused) OP(drop_axes)                                                     \
  /* elementwise.cpp */                                                                                             \
  OP(neg) OP(abs) OP(exp) OP(log) OP(sqrt) OP(sin) OP(cos) OP(tan) OP(asin) OP(acos) OP(atan) OP(sinh) OP(cosh)     \
  OP(tanh) OP(asinh) OP(acosh) OP(atanh) OP(erf) OP(sigmoid) OP(floor) OP(ceil) OP(round) OP(clz) OP(add) OP(sub)   \
  OP(mul) OP(div) OP(rem) OP(pow) OP(min) OP(max) OP(bit_and) OP(bit_or) OP(bit_xor) OP(shl) OP(shr) OP(eq) OP(lt)  \
  OP(le) OP(select) OP(cast)                                                                                        \
  /* movement.cpp */                                                                                                \
  OP(reshape) OP(bitcast) OP(transpose) OP(broadcast) OP(slice) OP(concat) OP(pad) OP(gather) OP(scatter)           \
  /* reduction.cpp */                                                                                               \
  OP(reduce_sum) OP(reduce_mean) OP(reduce_prod) OP(reduce_min) OP(reduce_max) OP(cumsum) OP(cumprod) OP(top_k)     \
  OP(suppress)                                                                                                      \
  /* linear.cpp */                                                                                                  \
  OP(matmul) OP(conv) OP(max_pool) OP(avg_pool)                                                                     \
  /* composite.cpp */                                                                                               \
  OP(softmax) OP(layer_norm) OP(rms_norm) OP(gelu) OP(gelu_tanh) OP(attention) OP(quantize) OP(dequantize)          \
  OP(variance) OP(blend) OP(lookup)                                                                                 \
  /* forest.cpp */                                                                                                  \
  OP(forest)                                                                                                        \
  /* language.cpp */                                                                                                \
  OP(block_matmul) OP(expert_matmul) OP(block_gather) OP(rope) OP(causal_attention)                                 \
  /* state.cpp */                                                                                                   \
  OP(state) OP(next_state) OP(history) OP(delta_rule)
// clang-format on

namespace ingot::op {

#define INGOT_DECLARE_OP(name) extern const OpDef name;
INGOT_FOR_EACH_OP(INGOT_DECLARE_OP)
#undef INGOT_DECLARE_OP

}  // namespace ingot::op

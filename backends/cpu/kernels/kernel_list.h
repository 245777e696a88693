// The one list of kernels. The planner, the verifier, the interpreter, tapes, native code and the tests follow it.
// A row gives a kernel's name, which is also that of its function and its header, and its struct in params.h.
// Tapes store the name, so rows may go in any order.
#pragma once

#include <cstdint>

#define INGOT_KERNELS(X)               \
  X(map, MapParams)                    \
  X(gemm, GemmParams)                  \
  X(pack, PackParams)                  \
  X(depthwise, DepthwiseParams)        \
  X(winograd, WinogradParams)          \
  X(pool, PoolParams)                  \
  X(reduce, ReduceParams)              \
  X(softmax, SoftmaxParams)            \
  X(normalize, NormalizeParams)        \
  X(attention, AttentionParams)        \
  X(count_up, CountUpParams)           \
  X(gather, GatherParams)              \
  X(lookup, LookupParams)              \
  X(blend, BlendParams)                \
  X(scatter, ScatterParams)            \
  X(top_k, TopKParams)                 \
  X(suppress, SuppressParams)          \
  X(forest, ForestParams)              \
  X(round_rows, RoundRowsParams)       \
  X(block_product, BlockProductParams) \
  X(block_gather, BlockGatherParams)   \
  X(rope, RopeParams)                  \
  X(delta_rule, DeltaRuleParams)       \
  X(remember, RememberParams)          \
  X(cached_attention, CachedAttentionParams)

namespace ingot::cpu {

enum class Kernel : uint8_t {
#define X(name, Params) name,
  INGOT_KERNELS(X)
#undef X
};

#define X(name, Params) #name,
inline constexpr const char* kKernelNames[] = {INGOT_KERNELS(X)};
#undef X
inline constexpr int kKernelCount = sizeof kKernelNames / sizeof kKernelNames[0];

/// The kernel that takes these parameters.
template <template <class> class Params>
struct KernelOf;

#define X(name, Params)                           \
  template <class I>                              \
  struct Params;                                  \
  template <>                                     \
  struct KernelOf<Params> {                       \
    static constexpr Kernel value = Kernel::name; \
  };
INGOT_KERNELS(X)
#undef X

}  // namespace ingot::cpu

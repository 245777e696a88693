// The interpreter's entry to each kernel of kernel_list.h, whose header must be included here.
#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/interpreter/per_isa/register_program.h"
#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/blend.h"
#include "backends/cpu/kernels/block_gather.h"
#include "backends/cpu/kernels/block_product.h"
#include "backends/cpu/kernels/cached_attention.h"
#include "backends/cpu/kernels/count_up.h"
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/forest.h"
#include "backends/cpu/kernels/gather.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/map.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/pool.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/kernels/remember.h"
#include "backends/cpu/kernels/rope.h"
#include "backends/cpu/kernels/round_rows.h"
#include "backends/cpu/kernels/scatter.h"
#include "backends/cpu/kernels/softmax.h"
#include "backends/cpu/kernels/suppress.h"
#include "backends/cpu/kernels/top_k.h"
#include "backends/cpu/kernels/winograd.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

template <class Params, class Run>
void call(const void* context, Operands operands, Work& work) {
  const auto& bound = *static_cast<const BoundCall*>(context);
  Params params;
  __builtin_memcpy(static_cast<void*>(&params), bound.params, sizeof params);
  if constexpr (requires { params.space(); }) {
    const RegisterProgram quick(bound.program);
    Run()(params, operands, work, [&](const Tile& tile) {
      if (!quick.run(tile)) run_program(bound.program, tile);
    });
  } else {
    Run()(params, operands, work);
  }
}

}  // namespace

KernelFunction kernel_function(Kernel kernel) {
  switch (kernel) {
#define X(name, Params)                                                            \
  case Kernel::name: {                                                             \
    const auto run = [](auto&&... arguments) INGOT_LAMBDA { name(arguments...); }; \
    return call<Params<int64_t>, decltype(run)>;                                   \
  }
    INGOT_KERNELS(X)
#undef X
  }
  return nullptr;
}

}  // namespace ingot::cpu::INGOT_ISA

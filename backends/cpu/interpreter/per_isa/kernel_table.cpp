// The interpreter's entry to each kernel of kernel_list.h, whose header must be included here.
#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/blend.h"
#include "backends/cpu/kernels/block_gather.h"
#include "backends/cpu/kernels/block_product.h"
#include "backends/cpu/kernels/cached_attention.h"
#include "backends/cpu/kernels/count_up.h"
#include "backends/cpu/kernels/delta_rule.h"
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/forest.h"
#include "backends/cpu/kernels/gather.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/lookup.h"
#include "backends/cpu/kernels/map.h"
#include "backends/cpu/kernels/multiply_bf16.h"
#include "backends/cpu/kernels/multiply_bytes.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/pool.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/kernels/remember.h"
#include "backends/cpu/kernels/rope.h"
#include "backends/cpu/kernels/round_rows.h"
#include "backends/cpu/kernels/scatter.h"
#include "backends/cpu/kernels/softmax.h"
#include "backends/cpu/kernels/stream.h"
#include "backends/cpu/kernels/suppress.h"
#include "backends/cpu/kernels/top_k.h"
#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/kernels/winograd.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

template <DType D>
void copy_tile_across(const BoundProgram& program, const Tile& tile) {
  const int rank = program.outer_rank;
  copy_across(Stream<D>(program.streams[0], tile, program.outer_extents, program.strides, rank),
              Stream<D>(program.streams[1], tile, program.outer_extents, program.strides + rank + 2, rank), tile.rows,
              tile.columns);
}

bool is_transposing_copy(const BoundProgram& program) {
  if (!is_plain_copy(program.steps, program.step_count)) return false;
  const int64_t* to = program.strides + program.outer_rank;
  const int64_t* from = to + program.outer_rank + 2;
  return are_crossed(to[0], to[1], from[0], from[1]);
}

template <class Program>
void gemm(const GemmParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  INGOT_ISA::gemm(p, at, work, program,
                  p.element_size == 4   ? multiply
                  : p.element_size == 2 ? multiply_bf16
                                        : multiply_bytes);
}

template <class Program>
void winograd(const WinogradParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  INGOT_ISA::winograd(p, at, work, program, p.element_size == 4 ? multiply : multiply_bf16);
}

template <class Params, class Run>
void call(const void* context, Operands operands, Work& work) {
  const auto& bound = *static_cast<const BoundCall*>(context);
  Params params;
  __builtin_memcpy(static_cast<void*>(&params), bound.params, sizeof params);
  if constexpr (requires { params.space(); }) {
    BoundProgram program = bound.program;
    program.streams = operands + std::tuple_size_v<decltype(params.footprint())>;
    const bool transposes = is_transposing_copy(program);
    Run()(params, operands, work, [&](const Tile& tile) {
      if (transposes) {
        (program.steps[0].dtype == DType::u8 ? copy_tile_across<DType::u8> : copy_tile_across<DType::i32>)(program,
                                                                                                           tile);
      } else if (!run_in_registers(program, tile)) {
        run_program(program, tile);
      }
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

// How the interpreter calls the kernels, which are built once for each ISA.
#pragma once

#include "backends/cpu/interpreter/register_program.h"
#include "backends/cpu/kernels/kernel_list.h"
#include "backends/cpu/kernels/work.h"

namespace ingot::cpu {

/// An elementwise program with its sizes and addresses filled in.
struct BoundProgram {
  const Step* steps;
  int step_count;
  int outer_rank;
  const int64_t* outer_extents;
  const int64_t* strides;  // outer_rank + 2 for each stream
  RegisterProgram in_registers;
  /// The last of a call's operands.
  Operands streams = nullptr;
};

/// The context of a KernelFunction.
struct BoundCall {
  const int64_t* params;
  BoundProgram program;
};

// run_in_registers() returns false, having done nothing, if it does not cover the program or the tile.
#define INGOT_DECLARE_ISA(isa)                                          \
  namespace isa {                                                       \
  KernelFunction kernel_function(Kernel kernel);                        \
  bool run_in_registers(const BoundProgram& program, const Tile& tile); \
  void run_program(const BoundProgram& program, const Tile& tile);      \
  }
INGOT_DECLARE_ISA(generic)
INGOT_DECLARE_ISA(avx2)
INGOT_DECLARE_ISA(avx512)
INGOT_DECLARE_ISA(neon)
#undef INGOT_DECLARE_ISA

}  // namespace ingot::cpu

#pragma once

#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// An elementwise program behind a pointer.
struct AnyProgram {
  void (*run)(const void* program, const Tile& tile);
  const void* program;
  void operator()(const Tile& tile) const { run(program, tile); }
};

template <class Program>
INGOT_INLINE AnyProgram any_program(const Program& program) {
  return {[](const void* self, const Tile& tile) { (*static_cast<const Program*>(self))(tile); }, &program};
}

}  // namespace ingot::cpu::INGOT_ISA

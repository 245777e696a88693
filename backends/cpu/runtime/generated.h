// What generated code is written in terms of.
#pragma once

#include <initializer_list>

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/runtime/machine.h"

/// The packed weights, which the assembler has included.
extern "C" [[gnu::visibility("hidden")]] char* const ingot_weights;

namespace ingot::cpu::INGOT_ISA {

/// A kernel's context is the model's sizes.
template <class Params>
[[gnu::noinline]] bool launch(Machine& machine, int64_t instruction, KernelFunction kernel,
                              Params (*params_for)(const int64_t*), std::initializer_list<char*> operands) {
  const Params params = params_for(machine.sizes);
  return machine.launch({instruction, kernel, machine.sizes, operands.begin(), params.work(), params.cost()});
}

}  // namespace ingot::cpu::INGOT_ISA

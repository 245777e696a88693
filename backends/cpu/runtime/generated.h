// What generated code is written in terms of.
#pragma once

#include <initializer_list>

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/runtime/model.h"

namespace ingot::cpu::INGOT_ISA {

/// A kernel's context is the model's sizes.
template <class Params>
[[gnu::noinline]] void launch(Machine& machine, int64_t instruction, KernelFunction kernel,
                              Params (*params_for)(const int64_t*), std::initializer_list<char*> operands) {
  const Params params = params_for(machine.sizes);
  machine.launch(instruction, kernel, machine.sizes, operands.begin(), params.work(), params.cost());
}

}  // namespace ingot::cpu::INGOT_ISA

// Rewrites of the IR that bring a module close to what TOSA has.
#pragma once

#include "core/ir/builder.h"
#include "core/passes/pass_manager.h"
#include "core/quant/samples.h"
#include "core/tosa/validate.h"

namespace ingot::tosa {

Pipeline preparation(const Target& target);

/// A module whose inputs and outputs are transposes of another's. An empty perm is none.
struct Relaid {
  Module module;
  std::vector<Ints> input_perms, output_perms;
};

/// Removes transposes at the inputs and outputs, and leaves them to the caller. Image ports thus become channels-last.
/// States keep their layout, so that they can be fed back.
Relaid peel_transposes(const Module& module, const quant::States& states);

/// Folds the transpose before a flatten into the weights of the matmul after it.
Val flatten_in_place(Val x);

}  // namespace ingot::tosa

// The reference evaluator: plain loops in double precision, sharing no code with the CPU kernels.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "core/ir/module.h"

namespace ingot {

/// What lasts from one run of a module to the next.
struct Recollection {
  /// The sizes that only a caller sets, such as a language model's `past` and `skip`. They are 0 unless they are here.
  std::unordered_map<std::string, int64_t> symbols = {};
  std::unordered_map<std::string, Tensor> states = {};
  std::unordered_map<const Node*, std::string> histories = {};
};

std::vector<Tensor> evaluate(const Module& module, std::span<const Tensor> inputs);
std::vector<Tensor> evaluate(const Module& module, std::span<const Tensor> inputs, Recollection& kept);

}  // namespace ingot

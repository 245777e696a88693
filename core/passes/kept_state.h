// Moves what a model's caller would feed back to it inside the module.
#pragma once

#include "core/ir/module.h"

namespace ingot {

/// The indices of the input and the output that each INPUT=OUTPUT of a flag names. They must be floats of one type.
std::vector<std::pair<size_t, size_t>> state_ends(const Module& module, const std::vector<std::string>& pairs,
                                                  const char* flag);

/// Each of `pairs` is INPUT=OUTPUT. Those leave the interface, and become a state that starts as zeros.
Module with_kept_states(const Module& module, const std::vector<std::string>& pairs);

struct DecoderShape {
  Dim past, skip;
  int64_t context;
  /// Of the caches that only causal attention reads.
  DType cache_type;
};

/// `module` takes a list of tokens and then its caches, each with an axis of the size `past`. It gives logits and then
/// the caches with this run's rows appended. The result takes only the tokens, and gives the logits from `skip` on.
Module with_kept_caches(const Module& module, const DecoderShape& shape);

}  // namespace ingot

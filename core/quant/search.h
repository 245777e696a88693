// Finds the cheapest settings at which a quantized model is accurate: first the range of each tensor, which costs
// nothing, and then 16 bits for the tensors that give the most accuracy for their cost.
#pragma once

#include "core/quant/options.h"
#include "core/quant/samples.h"

namespace ingot::quant {

/// A value that a back end rounds to 8 bits.
struct RoundedValue {
  const Value* value;
  Grid grid;
  /// The value whose overrides decide its grid.
  const Value* decided_by;
};

/// What a back end makes of the module with some options.
struct Candidate {
  std::vector<RoundedValue> rounded;
  /// It takes and gives what the float module does.
  std::function<Module()> module;
};

struct SearchRequest {
  std::function<Candidate(const Options&)> quantize;
  /// The ratio in dB below which the compile fails. The search aims higher.
  double least_snr;
  bool may_widen = false;
};

/// The overrides to add to `options`. Simulation ranks them, and the back end's own results decide.
std::vector<Override> search_precision(const Module& module, const Samples& samples, const Host& host,
                                       const Options& options, const SearchRequest& request);

}  // namespace ingot::quant

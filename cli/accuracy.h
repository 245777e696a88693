// Holds a lossy compile against float, and says in the log and the contract what it rests on.
#pragma once

#include "cli/contract.h"
#include "cli/samples.h"
#include "core/quant/calibration.h"

namespace ingot::cli {

/// A lossy module that gives the values inside it, and the float module that they belong to.
struct NodeProbes {
  Module reference;
  std::vector<const Value*> values;
  Module candidate;
  /// In the layout of these two.
  quant::Samples samples;
};

struct Comparison {
  Module reference, candidate;
  /// Called only if the nodes are asked about.
  std::function<NodeProbes(const quant::Samples&)> probes;
  /// How many samples decided its ranges.
  int64_t calibrated_on = 0;
  /// Stand in for real samples where it needed none. They can show a fault, and give no figure.
  quant::Samples made_up = {};
  /// It differs from the model only in how ties are rounded, which made-up inputs may magnify.
  bool keeps_own_scales = false;
};

/// Records where the ranges came from, and what each input's is.
void record_calibration(Json& contract, const SampleSet& samples, int64_t used);
/// Records each output's accuracy. Returns why the result is not good enough, or nothing if it is.
std::string judge_accuracy(Json& contract, const BuildFlags& flags, const SampleSet& samples,
                           const Comparison& compared);

/// Runs samples on the CPU, and logs how far it is.
quant::Host cpu_host();

}  // namespace ingot::cli

// Holds a lossy compile against float, and says in the diagnostics and the contract what that rests on.
#pragma once

#include "core/compiler/samples.h"
#include "core/quant/calibration.h"

namespace ingot::compiler {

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
  /// Called only if the nodes are asked about. A model that runs in several graphs has probes for each.
  std::function<std::vector<NodeProbes>(const quant::Samples&)> probes;
  /// For the advice: the flag that gives more precision.
  std::string wider;
  /// How many samples decided its ranges.
  int64_t calibrated_on = 0;
  /// Stand in for real samples where it needed none. They can show a fault, and give no figure.
  quant::Samples made_up = {};
  /// It differs from the model only in how ties are rounded, which made-up inputs may magnify.
  bool keeps_own_scales = false;
};

struct AccuracyPolicy {
  /// Nothing for the usual bar; 0 accepts any result.
  std::optional<double> min_snr;
  bool measures_nodes = false;
  bool is_quantized = false;
};

struct Verdict {
  /// Why the result is not good enough; empty if it is.
  std::string rejection;
  /// With a rejection: the node at which most accuracy is lost, if it is a node.
  Sources blamed;
  /// If they were asked for. Worst first.
  std::vector<NodeAccuracy> nodes;
};

/// Records each output's accuracy in the contract.
Verdict judge_accuracy(const Comparison& compared, const SampleSet& samples, const AccuracyPolicy& policy,
                       Contract& contract, const Context& context);

/// Runs samples on the registry's host, and reports the progress.
quant::Host sample_host(const Context& context);

}  // namespace ingot::compiler

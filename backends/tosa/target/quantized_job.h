// The steps of a job that a single graph and firmware share.
#pragma once

#include "backends/tosa/compile.h"
#include "core/compiler/job.h"

namespace ingot::tosa {

void require_fixed_sizes(const Module& module);

struct PreparedJob {
  /// After pipeline().
  Module model;
  compiler::SampleSet samples;
  /// With the model's states, and the types of its outputs and weights.
  Settings settings;

  /// Lets this input be arbitrarily negative.
  void mark_as_mask(size_t input);
};
PreparedJob prepare_job(compiler::Job& job, const Settings& settings);

/// Reports and records the graphs' warnings, their calibration, and what the search chose.
void record_quantization(compiler::Job& job, const PreparedJob& prepared, std::span<const Artifact> graphs);

/// Without its `probes`.
compiler::Comparison comparison_for(const PreparedJob& prepared, std::span<const Artifact> graphs,
                                    const Module& reference, const Module& candidate);
/// `samples` are for the graph's own inputs.
compiler::NodeProbes node_probes(const Artifact& graph, const quant::Samples& samples);

}  // namespace ingot::tosa

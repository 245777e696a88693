// The quantizer's flags, and lower precision on the CPU.
#pragma once

#include "cli/contract.h"
#include "cli/samples.h"
#include "core/quant/calibration.h"

namespace ingot::cli {

quant::Options quantizer_options(const QuantizerFlags& flags);
/// Adds an override for each product in `module` whose class has a precision of its own. `usual` is the others'.
void add_op_precisions(quant::Options& options, const Strings& choices, const Strings& allowed,
                       const std::string& usual, const Module& module);

struct LossyModule {
  Module module;
  /// Why it is not accurate enough, if it is not.
  std::string rejection = {};
};
/// --precision int8 and bf16, of a module after common_pipeline().
LossyModule quantize_for_cpu(const Module& module, const BuildFlags& flags, const SampleSource& open_samples,
                             Json& contract);
LossyModule round_to_bf16(const Module& module, const BuildFlags& flags, const SampleSource& open_samples,
                          Json& contract);

}  // namespace ingot::cli

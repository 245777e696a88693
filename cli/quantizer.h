// The quantizer's flags, progress and reports, for TOSA and for the CPU's --precision int8.
#pragma once

#include "cli/commands.h"
#include "cli/contract.h"
#include "core/quant/calibration.h"

namespace ingot::cli {

/// Opens the samples, once they are known to be needed.
using SampleSource = std::function<quant::Samples()>;

quant::Options quantizer_options(const QuantizerFlags& flags);
/// Adds an override for each product in `module` whose class has a precision of its own. `usual` is the others'.
void add_op_precisions(quant::Options& options, const Strings& choices, const Strings& allowed,
                       const std::string& usual, const Module& module);
/// Those of --calibrate, or else synthetic ones. Images go through the stages that `image` asks for, if any.
quant::Samples calibration_samples(const BuildFlags& flags, const route::ImageRequest& image, const Module& module);
/// Runs samples on the CPU, and logs how far it is.
quant::Host cpu_host();

/// Records how the model was calibrated, and warns if that was on made-up samples or lost most of an output.
/// `used` is how many samples calibration ran.
void record_quantization(Json& contract, const QuantizerFlags& flags, const quant::Samples& samples, int64_t used,
                         const Module& original, const Module& quantized);

/// Prints the signal-to-noise ratio of each of `values`, worst first. `candidate` gives them, in that order.
void print_accuracy(Json& contract, const Module& reference, const std::vector<const Value*>& values,
                    const Module& candidate, const quant::Samples& samples);

/// --precision int8, of a module after common_pipeline().
Module quantize_for_cpu(const Module& module, const TargetFlags& flags, const SampleSource& open_samples,
                        Json& contract);

}  // namespace ingot::cli

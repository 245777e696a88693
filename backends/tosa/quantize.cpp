#include "backends/tosa/quantize.h"

#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "core/support/fail.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

bool has_16_bit_scales(const Module& module) {
  return std::ranges::any_of(module.program->nodes, [](const auto& node) {
    return node->is(op::quantize) && info(node->type().dtype).bits > 8;
  });
}

/// Runs the samples when it is first asked, since a model with its own scales may need none.
class LazyCalibration {
 public:
  LazyCalibration(const Module& module, const quant::Samples& samples, const quant::Host& host, bool adapts_rounding)
      : module_(module), samples_(samples), host_(host), adapts_rounding_(adapts_rounding) {}

  [[nodiscard]] bool was_needed() const { return calibration_.has_value(); }

  /// `settings` must outlive the result.
  Evidence evidence(const Settings& settings) {
    const auto range = [this, &settings](const Value* value, DType dtype) {
      Range seen = get().range(value, dtype, settings.quantizer);
      for (const quant::State state : settings.states) {
        const Value* next = module_.program->outputs[state.output];
        if (value == &module_.program->inputs[state.input] && !settings.quantizer.override_for(module_, value).range &&
            !samples_.is_stream() && get().find(next) != nullptr)
          seen = seen.joined(get().range(next, dtype, settings.quantizer));
      }
      return seen;
    };
    return {range, [this](const Value* value) { return samples_.count > 0 ? get().find(value) : nullptr; },
            [this](const Node& node) { return samples_.are_real() ? get().moments(node) : nullptr; },
            samples_.are_real()};
  }

 private:
  const quant::Calibration& get() {
    samples_.require("the model's own scales are not enough");
    return calibration_ ? *calibration_
                        : calibration_.emplace(module_, samples_, host_, "calibrating", adapts_rounding_);
  }

  const Module& module_;
  const quant::Samples& samples_;
  const quant::Host& host_;
  bool adapts_rounding_;
  std::optional<quant::Calibration> calibration_;
};

quant::Candidate candidate_for(const Module& module, const Settings& settings, LazyCalibration& calibration) {
  IntegerLowering lowering(module, settings, calibration.evidence(settings));
  const auto runnable = [lowered = lowering.run(), target = settings.target] {
    if (!lowered.obstacles.empty() || !validate({lowered.block}, target).empty())
      unsupported("the device cannot run it");
    return import_graph({lowered.block}, &lowered.ports);
  };
  return {lowering.rounded_values(), runnable};
}

}  // namespace

Lowered lower_to_integers(const Module& prepared, Settings settings, const quant::Samples& samples,
                          const quant::Host& host, PassManager& passes, Artifact& artifact) {
  quant::Options& options = settings.quantizer;
  const auto balance = [&](const Module& given) { return quant::balance_channels(given, samples, host, options); };
  const Module module = settings.widens_all ? prepared : passes.run(prepared, {{"balance-channels", balance}});
  LazyCalibration calibration(module, samples, host, options.adapt_rounding);
  if (options.search && settings.least_snr > 0 && samples.are_real() && !settings.widens_all) {
    const auto quantize = [&](const quant::Options& tried) {
      Settings changed = settings;
      changed.quantizer = tried;
      return candidate_for(module, changed, calibration);
    };
    artifact.choices =
        quant::search_precision(module, samples, host, options, {quantize, settings.least_snr, settings.may_widen});
    options.overrides.insert(options.overrides.end(), artifact.choices.begin(), artifact.choices.end());
  }
  IntegerLowering lowering(module, settings, calibration.evidence(settings));
  Lowered lowered = lowering.run();
  artifact.samples = calibration.was_needed() ? samples.count : 0;
  artifact.has_coarser_scales = (has_16_bit_scales(module) && !settings.widens_all) ||
                                std::ranges::count(lowered.warnings, "weights-requantized", &Warning::code) > 0;
  if (lowered.obstacles.empty()) artifact.probes = lowering.probes();
  return lowered;
}

}  // namespace ingot::tosa

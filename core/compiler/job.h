// One compile, as its target sees it: the model, the few options that concern it, and the services that all share.
#pragma once

#include "core/compiler/accuracy.h"
#include "core/compiler/source.h"

namespace ingot::compiler {

class Job {
 public:
  /// All arguments must outlive it. `stand_in` are samples to use if the options name none; their caller judges the
  /// result.
  Job(const Source& source, const Options& options, PassManager& passes, const Context& context,
      const quant::Samples* stand_in = nullptr);

  /// As it was imported, without the route's stages.
  [[nodiscard]] const Module& model() const { return source_.imported.module; }
  /// Whether it has been through a compiler already, and so needs no common passes.
  [[nodiscard]] bool is_model_compiled() const { return source_.file.is_compiled_model(); }

  [[nodiscard]] const TargetSettings& settings() const { return options_.target_settings; }
  [[nodiscard]] const PrecisionOptions& precisions() const { return options_.precision; }
  [[nodiscard]] Precision precision() const { return precision_of(target_, options_.precision); }
  [[nodiscard]] quant::Options quantizer() const { return options_.quantizer.resolved(); }
  [[nodiscard]] std::optional<double> min_snr() const { return options_.samples.min_snr; }
  [[nodiscard]] bool is_infer_only() const { return source_.infer_only; }
  [[nodiscard]] bool packs_outputs() const { return options_.route.pack_outputs; }

  [[nodiscard]] PassManager& passes() { return passes_; }
  /// It describes the model, and the target adds what it makes of it.
  [[nodiscard]] Contract& contract() { return contract_; }
  [[nodiscard]] Diagnostics& diagnostics() const { return context_.diagnostics; }
  /// Reports it, and records it in the contract.
  void warn(const Warning& warning);

  // The route.

  /// The stages that the user asked for. The first call plans them, and refuses those that do not fit the model.
  const route::Routed& stages();
  /// For a target that compiles the stages in: `core` with them around it, and its outputs packed if that is asked for.
  /// `core` is model(), or stands for it.
  Module with_stages(const Module& core);
  /// After with_stages(): the same stages around another form of that core.
  [[nodiscard]] Module with_same_stages(const Module& core) const;
  /// For a target whose caller applies them. The contract's ports must be final.
  void leave_stages_to_caller(const std::vector<route::Stage>& before, const std::vector<route::Stage>& after);

  // For a compile that loses precision.

  [[nodiscard]] SampleSet open_samples() const;
  [[nodiscard]] quant::Host host() const { return sample_host(context_); }
  /// Records where the ranges came from, and each input's. `used` is 0 if the scales are the model's own.
  void record_calibration(const SampleSet& samples, int64_t used);
  /// Measures the result against float, and keeps the verdict.
  void judge(const Comparison& compared, const SampleSet& samples);
  /// The same, but it records and reports nothing.
  [[nodiscard]] Verdict try_judging(const Comparison& compared, const SampleSet& samples) const;
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }

 private:
  [[nodiscard]] route::Routed plan_route(const Module& core) const;
  void record_route(const char* placement, const PortEntries& core_inputs, const PortEntries& core_outputs,
                    const std::vector<route::Stage>& before, const std::vector<route::Stage>& after);

  const Source& source_;
  const Options& options_;
  const TargetInfo& target_;
  PassManager& passes_;
  const Context& context_;
  const quant::Samples* stand_in_;
  Contract contract_;
  std::optional<route::Routed> routed_;
  Verdict verdict_;
};

}  // namespace ingot::compiler

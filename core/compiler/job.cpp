#include "core/compiler/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <utility>

#include "core/compiler/describe.h"

namespace ingot::compiler {
namespace {

std::vector<CoreTensor> core_tensors(const PortEntries& ports) {
  std::vector<CoreTensor> tensors;
  for (const PortEntry& port : ports) {
    CoreTensor tensor{port.physical};
    const auto counts_channels = [&](size_t axis) {
      return tensor.shape.size() == 4 && (tensor.shape[axis] == Size(1) || tensor.shape[axis] == Size(3));
    };
    if (tensor.perm == Ints{0, 2, 3, 1} || (counts_channels(3) && !counts_channels(1))) {
      tensor.layout = "nhwc";
    } else if (counts_channels(1)) {
      tensor.layout = "nchw";
    }
    tensor.perm.clear();
    tensor.offset.reset();
    tensors.push_back(tensor);
  }
  return tensors;
}

Strings softmax_outputs(const Module& core) {
  Strings names;
  for (size_t i = 0; i < core.output_names.size(); ++i) {
    if (route::is_softmax(*core.program->outputs[i])) names.push_back(core.output_names[i]);
  }
  return names;
}

}  // namespace

Job::Job(const Source& source, const Options& options, PassManager& passes, const Context& context,
         const quant::Samples* stand_in)
    : source_(source),
      options_(options),
      target_(context.registry.target(options.target).info()),
      passes_(passes),
      context_(context),
      stand_in_(stand_in),
      contract_(describe_model(source.file.path, source.imported)) {
  PassOptions chosen = options.passes.resolved();
  chosen.disabled.merge(passes.options.disabled);
  passes.options = chosen;
  keep_figures(source.imported.stored_inputs, contract_.inputs);
  if (!options.target.empty()) contract_.target = target_.name;
}

void Job::warn(const Warning& warning) {
  diagnostics().warning(warning);
  contract_.warnings.push_back(warning);
}

route::Routed Job::plan_route(const Module& core) const {
  if (source_.infer_only || source_.request == route::Request()) return {core};
  return route::plan(core, source_.request, target_.quantizes_outputs && &core == &model());
}

const route::Routed& Job::stages() {
  if (routed_) return *routed_;
  const route::Routed& routed = routed_.emplace(plan_route(model()));
  for (const Warning& warning : routed.warnings) warn(warning);
  return routed;
}

Module Job::with_stages(const Module& core) {
  const route::Routed& planned = stages();
  Module module = &core == &model() ? planned.module : plan_route(core).module;
  const PortEntries core_inputs = contract_.inputs;
  const PortEntries core_outputs = contract_.outputs;
  if (source_.request != route::Request() && !source_.infer_only) {
    set_ports(contract_, module);
    keep_figures(core_inputs, contract_.inputs);
    keep_figures(core_outputs, contract_.outputs);
  }
  std::vector<route::Stage> after = planned.after;
  if (packs_outputs()) {
    after.push_back({"pack", route::kPackedName, fmt::format("{} outputs into one", module.output_names.size())});
    module = route::pack_outputs(module);
    mark_packed(contract_.outputs);
  }
  record_route(options_.target.empty() ? "no target" : "compiled in", core_inputs, core_outputs, planned.before, after);
  return module;
}

Module Job::with_same_stages(const Module& core) const {
  const Module module = plan_route(core).module;
  return packs_outputs() ? route::pack_outputs(module) : module;
}

void Job::leave_stages_to_caller(const std::vector<route::Stage>& before, const std::vector<route::Stage>& after) {
  record_route("applied by the caller", contract_.inputs, contract_.outputs, before, after);
  // A later route is planned from the contract, and must not add a second softmax.
  contract_.route.softmax_outputs = softmax_outputs(stages().core ? *stages().core : stages().module);
}

void Job::record_route(const char* placement, const PortEntries& core_inputs, const PortEntries& core_outputs,
                       const std::vector<route::Stage>& before, const std::vector<route::Stage>& after) {
  RouteEntry& route = contract_.route;
  route.placement = placement;
  route.has_dynamic_shapes = !target_.needs_static_shapes;
  route.core_inputs = core_tensors(core_inputs);
  route.core_outputs = core_tensors(core_outputs);
  route.configured = route::differing_fields(source_.request, {});
  route.infer_only = source_.infer_only;
  if (!source_.infer_only) route.request = source_.request;
  for (const route::Stage& stage : before) route.stages.push_back({stage, true});
  for (const route::Stage& stage : after) route.stages.push_back({stage, false});
}

SampleSet Job::open_samples() const {
  const SampleOptions& given = options_.samples;
  if (stand_in_ != nullptr && given == SampleOptions()) return {{*stand_in_}, "", true};
  // Without an image stage, the request has dropped the mean and the deviation, which samples still need.
  const route::ImageRequest& asked = options_.route.request.image;
  const SampleQuery query{.model_path = source_.file.path,
                          .options = given,
                          .image = source_.request.image.format.empty()
                                       ? route::ImageRequest{.mean = asked.mean, .deviation = asked.deviation}
                                       : source_.request.image,
                          .calibrates = precision() == Precision::int8,
                          .may_be_made_up = options_.only_describes};
  SampleSet chosen = choose_samples(query, model(), context_);
  chosen.is_judged_elsewhere = stand_in_ != nullptr && !given.min_snr;
  return chosen;
}

void Job::record_calibration(const SampleSet& samples, int64_t used) {
  const bool is_synthetic = samples.calibration.is_synthetic;
  contract_.route.calibration = {used == 0 ? "none" : is_synthetic ? "synthetic" : "samples", used};
  for (const quant::State state : samples.calibration.states) {
    PortEntry& output = contract_.outputs.at(state.output);
    output.feeds = contract_.inputs.at(state.input).name;
    diagnostics().info(fmt::format("output {} is a state, to be fed back as input {}{}", display(output.name),
                                   display(output.feeds),
                                   samples.calibration.is_stream() ? "; the samples are run as a stream" : ""));
  }
  if (used == 0) return diagnostics().info("the scales are the model's own, so it is not calibrated");
  if (is_synthetic) {
    warn({"synthetic-calibration",
          "the ranges come from made-up samples, so the result is good only for its size and speed",
          "give real samples with --calibrate PATH"});
  } else if (!samples.origin.empty()) {
    diagnostics().info(fmt::format("calibrated on {} sample{} from {}", used, used == 1 ? "" : "s", samples.origin));
  }
  for (size_t i = 0; i < samples.ranges.size(); ++i) {
    const std::optional<Range>& range = samples.ranges[i];
    PortEntry& port = contract_.inputs.at(i);
    if (std::ranges::count(samples.calibration.states, i, &quant::State::input) > 0) continue;
    if (range) port.calibrated_range = {std::max<double>(range->low, -FLT_MAX), std::min<double>(range->high, FLT_MAX)};
    // Two 8-bit steps. A stream has quiet frames, which span less.
    if (range && range->high - range->low < FLT_MAX && samples.calibration.states.empty())
      port.least_span = (range->high - range->low) / 128;
    diagnostics().info(fmt::format("input {}: {} {:.5g}..{:.5g}", display(port.name),
                                   range ? "calibrated for" : "indices or flags, in the samples",
                                   samples.extremes[i].low, samples.extremes[i].high));
  }
}

Verdict Job::try_judging(const Comparison& compared, const SampleSet& samples) const {
  Contract unused;
  Diagnostics silent;
  return judge_accuracy(compared, samples, {options_.samples.min_snr}, unused, {context_.registry, silent});
}

void Job::judge(const Comparison& compared, const SampleSet& samples) {
  if (samples.is_judged_elsewhere) return;
  const AccuracyPolicy policy{options_.samples.min_snr, options_.quantizer.measures_nodes,
                              precision() == Precision::int8};
  verdict_ = judge_accuracy(compared, samples, policy, contract_, context_);
  if (verdict_.rejection.empty() || !options_.only_describes) return;
  std::string message = std::exchange(verdict_.rejection, "");
  std::ranges::replace(message, '\n', ' ');
  warn({"poor-accuracy", message, "`ingot compile` would fail"});
}

}  // namespace ingot::compiler

#include "backends/tosa/target/graph.h"

#include "backends/tosa/target/describe.h"
#include "core/compiler/op_precisions.h"
#include "core/eval/value_ranges.h"
#include "core/support/fail.h"
#include "core/tosa/packing.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

using compiler::Precision;

void require_fixed_sizes(const Module& module) {
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    if (const Type& type = module.program->inputs[i].type; !is_static(type.shape)) {
      unsupported("input {} is {}, and TOSA needs fixed sizes; fix each with --dim NAME=N",
                  display(module.input_names[i]), type.text());
    }
  }
}

void record_settings(compiler::Job& job, const Settings& settings) {
  const Target& target = settings.target;
  const std::string npu = job.settings().get("npu");
  compiler::RouteEntry& route = job.contract().route;
  route.capabilities = {{"features", feature_names(target.features)},
                        {"level", target.level_8k ? "8k" : "none"},
                        {"npu", npu.empty() ? compiler::Fact() : npu}};
  route.precision = settings.widens_all ? "int16" : compiler::name_of(job.precision());
}

void pack_graph_outputs(Artifact& artifact, Target target) {
  const std::string bytes = std::move(artifact.bytes);
  Blocks blocks = read(bytes, nullptr);
  target.features |= features_used(blocks);
  const DType dtype = pack_outputs(blocks[0], route::kPackedName);
  const std::vector<Violation> violations = validate(blocks, target);
  if (!violations.empty()) unsupported("--pack-outputs: {}", violations[0].text());
  for (Port& port : artifact.ports.outputs) port.physical_dtype = dtype;
  artifact.bytes = write(blocks);
}

/// What each input's own grid spans.
quant::InputRanges grid_ranges(const std::vector<Port>& inputs) {
  quant::InputRanges ranges;
  for (const Port& port : inputs) {
    const quant::Grid grid{port.physical_dtype, port.scale.value_or(1), port.zero_point};
    // An input with a limit has the steps of an 8-bit quantizer, and room to spare.
    const Range steps = range_of(port.valid_range ? DType::i8 : grid.dtype);
    ranges.push_back(is_float(port.dtype) && port.scale
                         ? std::optional(Range{grid.real(steps.low), grid.real(steps.high)})
                         : std::nullopt);
  }
  return ranges;
}

void judge_graph(compiler::Job& job, const Module& model, const Artifact& artifact, const Probes& probes,
                 const Target& target, const compiler::SampleSet& samples) {
  const auto node_probes = [&](const quant::Samples& inputs) {
    return compiler::NodeProbes{probes.module, probes.values, import_graph({probes.block}, &probes.ports),
                                transposed(inputs, probes.input_perms)};
  };
  const Blocks blocks = read(artifact.bytes, nullptr);
  job.judge({.reference = model,
             .candidate = import_graph(blocks, &artifact.ports),
             .probes = node_probes,
             .wider = target.has(kProFp)      ? "--precision f32"
                      : target.has(kExtInt16) ? "--target tosa-fp"
                                              : "--extension int16",
             .calibrated_on = artifact.samples,
             .made_up = quant::synthetic_samples(model, grid_ranges(artifact.ports.inputs)),
             .keeps_own_scales = !artifact.ports.is_narrowed_to_f16 && !artifact.has_coarser_scales},
            samples);
}

void leave_stages(compiler::Job& job, const Ports& ports) {
  std::vector<route::Stage> before = job.stages().before;
  std::vector<route::Stage> after = job.stages().after;
  if (!job.is_infer_only()) add_port_stages(before, after, ports, job.packs_outputs());
  job.leave_stages_to_caller(before, after);
}

}  // namespace

std::vector<Obstacle> find_obstacles(compiler::Job& job, const Settings& settings) {
  require_fixed_sizes(job.model());
  return find_obstacles(job.passes().run(job.model(), pipeline()), settings);
}

std::string make_graph(compiler::Job& job, Settings settings) {
  require_fixed_sizes(job.model());
  compiler::SampleSet samples = job.precision() == Precision::f32 ? compiler::SampleSet() : job.open_samples();
  const Module simplified = job.passes().run(job.model(), pipeline());
  std::vector<Precision> weight_types{Precision::int8};
  if (settings.quantizer.weight_bits == 4) weight_types.push_back(Precision::int4);
  add_op_precisions(settings.quantizer, job.precisions().by_class, weight_types, weight_types.back(), simplified);

  settings.quantizer.check_overrides(simplified);
  settings.states = samples.calibration.states;

  Artifact artifact = compile(simplified, settings, samples.calibration, job.host(), job.passes());
  for (const Warning& warning : artifact.warnings) job.warn(warning);
  record_settings(job, settings);
  for (size_t i = 0; i < std::min(artifact.masks.size(), samples.ranges.size()); ++i) {
    if (std::optional<Range>& range = samples.ranges[i]; artifact.masks[i] && range) range->low = -INFINITY;
  }
  if (job.precision() == Precision::int8) job.record_calibration(samples, artifact.samples);
  if (artifact.probes) judge_graph(job, simplified, artifact, *artifact.probes, settings.target, samples);

  if (job.packs_outputs()) pack_graph_outputs(artifact, settings.target);
  describe_ports(job.contract(), artifact.ports);
  if (job.packs_outputs()) mark_packed(job.contract().outputs);
  describe_graph(job.contract(), artifact.bytes, artifact.features);
  leave_stages(job, artifact.ports);
  return std::move(artifact.bytes);
}

}  // namespace ingot::tosa

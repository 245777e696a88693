#include "cli/tosa_target.h"

#include <algorithm>
#include <set>

#include "cli/accuracy.h"
#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/routes.h"
#include "cli/tosa_file.h"
#include "core/eval/value_ranges.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/packing.h"
#include "frontends/onnx/model.h"
#include "frontends/tosa/import.h"

namespace ingot::cli {
namespace {

void require_fixed_sizes(const Module& module) {
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    if (const Type& type = module.program->inputs[i].type; !is_static(type.shape)) {
      unsupported("input {} is {}, and TOSA needs fixed sizes; fix each with --dim NAME=N",
                  display(module.input_names[i]), type.text());
    }
  }
}

void add_route(Json& route, const tosa::Settings& settings, const tosa::Artifact& artifact, const TargetFlags& flags) {
  route["needs"] = {{"tosa", "1.0"}, {"features", tosa::feature_names(artifact.features)}};
  route["capabilities"] = {{"features", tosa::feature_names(settings.target.features)},
                           {"level", settings.target.level_8k ? "8k" : "none"},
                           {"npu", flags.npu.empty() ? Json() : Json(flags.npu)}};
  const bool is_16_bit = settings.target.has(tosa::kExtInt16);
  route["selection"]["precision"] = settings.target.has(tosa::kProFp) ? name_of(settings.float_type)
                                    : is_16_bit                       ? "int16"
                                                                      : "int8";
}

void pack_outputs(tosa::Artifact& artifact, tosa::Blocks blocks, tosa::Target target) {
  target.features |= tosa::features_used(blocks);
  const DType dtype = tosa::pack_outputs(blocks[0], route::kPackedName);
  const std::vector<tosa::Violation> violations = tosa::validate(blocks, target);
  if (!violations.empty()) unsupported("--pack-outputs: {}", violations[0].text());
  for (tosa::Port& port : artifact.ports.outputs) port.physical_dtype = dtype;
  artifact.bytes = tosa::write(blocks);
}

/// What each input's own grid spans.
quant::InputRanges grid_ranges(const std::vector<tosa::Port>& inputs) {
  quant::InputRanges ranges;
  for (const tosa::Port& port : inputs) {
    const quant::Grid grid{port.physical_dtype, port.scale.value_or(1), port.zero_point};
    // An input with a limit has the steps of an 8-bit quantizer, and room to spare.
    const Range steps = range_of(port.valid_range ? DType::i8 : grid.dtype);
    ranges.push_back(is_float(port.dtype) && port.scale
                         ? std::optional(Range{grid.real(steps.low), grid.real(steps.high)})
                         : std::nullopt);
  }
  return ranges;
}

Comparison comparison_of(const Module& model, const tosa::Artifact& artifact, const tosa::Probes& probes,
                         const tosa::Blocks& blocks) {
  const auto node_probes = [&probes](const quant::Samples& samples) {
    return NodeProbes{probes.module, probes.values, tosa::import_graph({probes.block}, &probes.ports),
                      tosa::transposed(samples, probes.input_perms)};
  };
  return {model,
          tosa::import_graph(blocks, &artifact.ports),
          node_probes,
          artifact.samples,
          quant::synthetic_samples(model, grid_ranges(artifact.ports.inputs)),
          !artifact.ports.is_narrowed_to_f16 && !artifact.has_coarser_scales};
}

/// The values that the model's data reaches, and that feed a node at or after one of `blocked`, or an output.
Strings values_before(const onnx_import::GraphDef& graph, const std::set<std::string>& blocked, Strings outputs) {
  std::set<std::string> live;
  std::set<std::string> lost;
  for (const auto& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) live.insert(input.name);
  }
  const std::set<std::string> inputs = live;
  if (outputs.empty()) std::ranges::transform(graph.outputs, std::back_inserter(outputs), &onnx_import::ValueDef::name);
  for (const onnx_import::NodeDef& node : graph.nodes) {
    const auto reads = [&](const std::set<std::string>& names) {
      return std::ranges::any_of(node.inputs, [&](const std::string& name) { return names.contains(name); });
    };
    if (blocked.contains(node.name) || reads(lost)) {
      lost.insert(node.outputs.begin(), node.outputs.end());
      outputs.insert(outputs.end(), node.inputs.begin(), node.inputs.end());
    } else if (reads(live) && node.op_type != "Shape" && node.op_type != "Size") {
      live.insert(node.outputs.begin(), node.outputs.end());
    }
    lost.erase("");
  }
  std::erase_if(
      outputs, [&](const std::string& name) { return name.empty() || inputs.contains(name) || live.erase(name) == 0; });
  return outputs;
}

}  // namespace

tosa::Settings tosa_settings(const BuildFlags& all) {
  const TargetFlags& flags = all.target_flags;
  const std::map<std::string, tosa::Features> extensions{
      {"int16", tosa::kExtInt16}, {"int4", tosa::kExtInt4}, {"doubleround", tosa::kExtDoubleRound}};
  const tosa::Npu npu = flags.npu.empty()          ? tosa::Npu::any
                        : flags.npu == "ethos-u55" ? tosa::Npu::ethos_u55
                                                   : tosa::Npu::ethos_u85;
  tosa::Settings settings{{all.target == "tosa-fp" ? tosa::kProFp : tosa::kProInt, flags.level != "none", npu},
                          flags.precision == "f16" ? DType::f16 : DType::f32,
                          quantizer_options(flags.quantizer)};
  for (const std::string& name : flags.extensions) settings.target.features |= extensions.at(name);
  settings.narrows_i64 = std::ranges::count(flags.narrow, "i64") > 0;
  settings.narrows_f64 = std::ranges::count(flags.narrow, "f64") > 0;
  // TOSA has no product of 16 by 4 bits.
  if (settings.target.has(tosa::kExtInt4) && !settings.target.has(tosa::kExtInt16)) settings.quantizer.weight_bits = 4;
  return settings;
}

TosaGraph compile_for_tosa(const Module& module, const BuildFlags& all, const SampleSource& open_samples,
                           PassManager& passes, Json& contract) {
  const TargetFlags& flags = all.target_flags;
  tosa::Settings settings = tosa_settings(all);
  require_fixed_sizes(module);
  SampleSet samples = is_lossy(all) ? open_samples() : SampleSet();
  const Module simplified = passes.run(module, tosa::pipeline());
  const bool has_int4 = settings.quantizer.weight_bits == 4;
  add_op_precisions(settings.quantizer, flags.op_precisions, has_int4 ? Strings{"int8", "int4"} : Strings{"int8"},
                    has_int4 ? "int4" : "int8", simplified);
  tosa::Artifact artifact = tosa::compile(simplified, settings, samples.calibration, cpu_host(), passes);
  log_warnings(artifact.warnings);
  add_warnings(contract, artifact.warnings);
  const tosa::Blocks blocks = tosa::read(artifact.bytes, nullptr);

  add_route(contract["route"], settings, artifact, flags);
  for (size_t i = 0; i < std::min(artifact.masks.size(), samples.ranges.size()); ++i) {
    if (std::optional<Range>& range = samples.ranges[i]; artifact.masks[i] && range) range->low = -INFINITY;
  }
  if (quantizes(all)) record_calibration(contract, samples, artifact.samples);
  const std::string rejection =
      artifact.probes
          ? judge_accuracy(contract, all, samples, comparison_of(simplified, artifact, *artifact.probes, blocks))
          : "";
  if (all.route.pack_outputs) pack_outputs(artifact, blocks, settings.target);
  add_tosa_ports(contract, artifact.ports);
  if (all.route.pack_outputs) mark_packed(contract["outputs"]);
  add_tosa_graph(contract, artifact.bytes, tosa::read(artifact.bytes, nullptr));
  return {std::move(artifact.bytes), artifact.ports, rejection};
}

std::vector<tosa::Obstacle> tosa_obstacles(const BuildFlags& flags, const Module& module) {
  require_fixed_sizes(module);
  PassManager passes;
  passes.options = pass_options(flags.passes);
  return tosa::find_obstacles(passes.run(module, tosa::pipeline()), tosa_settings(flags));
}

Strings cut_before(const BuildFlags& flags, const std::vector<tosa::Obstacle>& obstacles) {
  std::set<std::string> blocked;
  for (const tosa::Obstacle& obstacle : obstacles) blocked.insert(obstacle.nodes.begin(), obstacle.nodes.end());
  return values_before(onnx_import::read_model(flags.path).graph, blocked, flags.model.outputs);
}

}  // namespace ingot::cli

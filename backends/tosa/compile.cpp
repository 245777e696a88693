#include "backends/tosa/compile.h"

#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "backends/tosa/prepare.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::tosa {
namespace {

bool is_float_graph(const Settings& settings) { return settings.target.has(kProFp); }

/// A float graph may fall back on PRO-INT for the model's integers. The caller is warned of that.
Target permitted(Target target) {
  target.features |= kProInt;
  return target;
}

Relaid prepare(const Module& module, const Settings& settings, PassManager& passes) {
  Relaid relaid;
  Pipeline pipeline = preparation(settings.target, settings.float_type);
  pipeline.push_back(
      {"peel-transposes", [&](const Module& prepared) { return (relaid = peel_transposes(prepared)).module; }});
  passes.run(module, pipeline);
  return relaid;
}

/// Rules about what a target has say that the model does not fit it. The others, that Ingot wrote nonsense.
void add_violations(const Blocks& blocks, const Target& target, std::vector<Obstacle>& obstacles) {
  using enum RuleClass;
  for (const Violation& violation : validate(blocks, permitted(target))) {
    const RuleClass rule = violation.rule;
    if (rule == structure || rule == rank || rule == attribute || rule == shape)
      bug("the TOSA graph is invalid: {}", violation.text());
    const Sources nodes{violation.source.empty() ? violation.tensor : violation.source};
    if (std::ranges::count(obstacles, nodes, &Obstacle::nodes) > 0) continue;
    obstacles.push_back({nodes, violation.message + (rule == level ? "; --level none lifts that" : "")});
  }
}

/// Lowers with made-up ranges.
std::vector<Obstacle> try_lowering(const Module& prepared, const Settings& settings) {
  const Evidence nothing{[](const Value*, DType) { return Range{-1, 1}; }, [](const Value*) { return nullptr; }};
  Lowered lowered = is_float_graph(settings)
                        ? Lowering(prepared, settings.target, settings.float_type).run()
                        : IntegerLowering(prepared, settings.target, settings.quantizer, nothing).run();
  add_violations({lowered.block}, settings.target, lowered.obstacles);
  return lowered.obstacles;
}

void refuse_obstacles(const std::vector<Obstacle>& obstacles) {
  if (obstacles.empty()) return;
  std::vector<std::string> lines;
  for (const Obstacle& obstacle : obstacles) lines.push_back(to_text(obstacle));
  unsupported("these nodes cannot be lowered to TOSA (`ingot inspect --target` shows where to cut the model):\n  {}",
              join(lines, "\n  "));
}

quant::Samples transposed(quant::Samples samples, const std::vector<Ints>& perms) {
  samples.load = [load = samples.load, perms](int64_t index) {
    std::vector<Tensor> inputs = load(index);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!perms[i].empty()) inputs[i] = inputs[i].transposed(perms[i]);
    }
    return inputs;
  };
  return samples;
}

Lowered lower_to_integers(Module module, const Settings& settings, const quant::Samples& samples,
                          const quant::Host& host, PassManager& passes, Artifact& artifact) {
  const quant::Options& options = settings.quantizer;
  options.check_overrides(module);
  if (!settings.target.has(kExtInt16)) {
    module = passes.run(module, {{"balance-channels", [&](const Module& given) {
                                    return quant::balance_channels(given, samples, host, options);
                                  }}});
  }
  // A model with scales of its own may never ask.
  std::optional<quant::Calibration> calibration;
  const auto calibrated = [&]() -> const quant::Calibration& {
    if (!calibration) calibration.emplace(module, samples, host, "calibrating");
    return *calibration;
  };
  const Evidence evidence{
      [&](const Value* value, DType dtype) { return calibrated().range(value, dtype, options); },
      [&](const Value* value) { return samples.is_synthetic ? nullptr : calibrated().find(value); }};
  IntegerLowering lowering(module, settings.target, options, evidence);
  Lowered lowered = lowering.run();
  artifact.samples = calibration ? samples.count : 0;
  if (!lowered.obstacles.empty()) return lowered;
  Probes& probes = artifact.probes.emplace(lowering.probes());
  probes.ports.inputs = lowered.ports.inputs;
  probes.module = module;
  probes.samples = samples;
  return lowered;
}

void record_perms(std::vector<Port>& ports, const std::vector<Ints>& perms) {
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i].perm = perms[i];
    if (!perms[i].empty()) ports[i].shape = permuted(ports[i].shape, inverse(perms[i]));
  }
}

}  // namespace

std::string to_text(const Obstacle& obstacle) {
  return fmt::format("node {}: {}", display(obstacle.nodes.front()), obstacle.reason);
}

std::vector<Obstacle> find_obstacles(const Module& module, const Settings& settings) {
  PassManager passes;
  return try_lowering(prepare(module, settings, passes).module, settings);
}

Artifact compile(const Module& module, const Settings& settings, const quant::Samples& samples, const quant::Host& host,
                 PassManager& passes) {
  const Relaid relaid = prepare(module, settings, passes);
  Artifact artifact;
  Lowered lowered;
  if (is_float_graph(settings)) {
    lowered = Lowering(relaid.module, settings.target, settings.float_type).run();
  } else {
    refuse_obstacles(try_lowering(relaid.module, settings));  // before any time goes into calibration
    lowered =
        lower_to_integers(relaid.module, settings, transposed(samples, relaid.input_perms), host, passes, artifact);
  }
  artifact.bytes = write({lowered.block});
  const Blocks written = read(artifact.bytes, nullptr);
  add_violations(written, settings.target, lowered.obstacles);
  refuse_obstacles(lowered.obstacles);

  artifact.ports = std::move(lowered.ports);
  record_perms(artifact.ports.inputs, relaid.input_perms);
  record_perms(artifact.ports.outputs, relaid.output_perms);
  artifact.features = features_used(written) | (settings.target.features & (kProInt | kProFp));
  artifact.warnings = std::move(lowered.warnings);
  if (is_float_graph(settings) && (artifact.features & kProInt) != 0) {
    artifact.warnings.push_back({"needs-pro-int",
                                 "the model computes with integers in ways that PRO-FP alone does not have",
                                 "run it where PRO-INT is there too"});
  }
  return artifact;
}

}  // namespace ingot::tosa

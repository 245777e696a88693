#include "backends/tosa/compile.h"

#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "backends/tosa/language.h"
#include "backends/tosa/masks.h"
#include "backends/tosa/narrowing.h"
#include "backends/tosa/prepare.h"
#include "backends/tosa/quantize.h"
#include "core/passes/passes.h"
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
  Pipeline steps = preparation(settings.target);
  steps.push_back({kRelayoutPass, [&](const Module& prepared) {
                     return (relaid = peel_transposes(prepared, settings.states)).module;
                   }});
  passes.run(module, steps);
  return relaid;
}

/// A broken rule about the target's abilities is an obstacle in the model. Any other broken rule is a bug in Ingot.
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

/// Adds an obstacle where a 64-bit type cannot become 32 bits. Returns the input ranges that the narrowing relies on.
quant::InputRanges check_narrowing(const Module& prepared, const Settings& settings, std::vector<Obstacle>& obstacles) {
  const Constants constants(prepared);
  IntegerNarrowing integers = settings.narrows_i64 ? IntegerNarrowing() : narrow_integers(prepared, constants);
  // Integer and f16 graphs are less precise than f32 anyway, and their accuracy is measured against the float model.
  if (!settings.narrows_f64 && is_float_graph(settings) && settings.float_type == DType::f32)
    std::ranges::move(f64_obstacles(prepared, constants), std::back_inserter(integers.obstacles));
  for (const Obstacle& obstacle : integers.obstacles) {
    if (std::ranges::count(obstacles, obstacle.nodes, &Obstacle::nodes) == 0) obstacles.push_back(obstacle);
  }
  return integers.valid_ranges;
}

struct Trial {
  std::vector<Obstacle> obstacles;
  quant::InputRanges valid_ranges;
  /// The first value whose range only calibration can tell.
  const Value* unscaled = nullptr;
};

/// A dry run with placeholder ranges, to find obstacles without calibrating.
Trial try_lowering(const Module& prepared, const Settings& settings, bool has_real_samples) {
  Trial trial;
  const Evidence nothing{[&](const Value* value, DType) {
                           if (trial.unscaled == nullptr) trial.unscaled = value;
                           return Range{-1, 1};
                         },
                         [](const Value*) { return nullptr; }, [](const Node&) { return nullptr; }, has_real_samples};
  const Lowered lowered = is_float_graph(settings) ? Lowering(prepared, settings.target, settings.float_type).run()
                                                   : IntegerLowering(prepared, settings, nothing).run();
  trial.obstacles = lowered.obstacles;
  add_violations({lowered.block}, settings.target, trial.obstacles);
  trial.valid_ranges = check_narrowing(prepared, settings, trial.obstacles);
  return trial;
}

std::string why_calibrate(const Module& module, const Value* unscaled) {
  if (!is_quantized(module)) return "the model has no quantization scales of its own";
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    if (&module.program->inputs[i] == unscaled)
      return fmt::format("the model has no scale of its own for input {}", display(module.input_names[i]));
  }
  return fmt::format("the model has no scale of its own for {}", unscaled->producer->label());
}

void refuse_obstacles(const std::vector<Obstacle>& obstacles) {
  if (obstacles.empty()) return;
  std::vector<std::string> lines;
  for (const Obstacle& obstacle : obstacles) lines.push_back(to_text(obstacle));
  unsupported("these nodes cannot be lowered to TOSA (`ingot inspect --target` shows where to cut the model):\n  {}",
              join(lines, "\n  "));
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

Pipeline pipeline() {
  Pipeline passes = common_pipeline();
  passes.insert(passes.begin(), required({"lower-language-ops", lower_language_ops}));
  return passes;
}

std::vector<Obstacle> find_obstacles(const Module& module, const Settings& settings) {
  PassManager passes;
  return try_lowering(prepare(is_float_graph(settings) ? module : tame_masks(module, {}, {}), settings, passes).module,
                      settings, true)
      .obstacles;
}

Artifact compile(const Module& module, const Settings& settings, const quant::Samples& samples, const quant::Host& host,
                 PassManager& passes) {
  const CutMasks cut =
      is_float_graph(settings) ? CutMasks{module} : cut_input_masks(tame_masks(module, samples, host), samples);
  const Relaid relaid = prepare(cut.module, settings, passes);
  Artifact artifact{.masks = cut.is_mask};
  Lowered lowered;
  quant::InputRanges valid_ranges;
  if (is_float_graph(settings)) {
    Lowering lowering(relaid.module, settings.target, settings.float_type);
    lowered = lowering.run();
    if (settings.float_type == DType::f16 && lowered.obstacles.empty()) artifact.probes = lowering.probes();
    valid_ranges = check_narrowing(relaid.module, settings, lowered.obstacles);
  } else {
    const Trial trial = try_lowering(relaid.module, settings, samples.are_real());  // before calibration takes time
    refuse_obstacles(trial.obstacles);
    if (trial.unscaled != nullptr) samples.require(why_calibrate(relaid.module, trial.unscaled));
    valid_ranges = trial.valid_ranges;
    lowered =
        lower_to_integers(relaid.module, settings, transposed(samples, relaid.input_perms), host, passes, artifact);
  }
  artifact.bytes = write({lowered.block});
  const Blocks written = read(artifact.bytes, nullptr);
  add_violations(written, settings.target, lowered.obstacles);
  refuse_obstacles(lowered.obstacles);

  if (artifact.probes) {
    artifact.probes->ports.inputs = lowered.ports.inputs;
    artifact.probes->input_perms = relaid.input_perms;
  }
  artifact.ports = std::move(lowered.ports);
  artifact.ports.is_narrowed_to_f16 = settings.float_type == DType::f16;
  for (size_t i = 0; i < valid_ranges.size(); ++i) {
    std::optional<Range>& own = artifact.ports.inputs[i].valid_range;
    if (const std::optional<Range>& limit = valid_ranges[i]; limit && (!own || own->holds(*limit))) own = limit;
  }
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

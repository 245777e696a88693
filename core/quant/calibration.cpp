#include "core/quant/calibration.h"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

/// 16-bit ranges are widened by this factor. It costs one bit, and leaves room for inputs beyond the samples.
constexpr double kWideHeadroom = 2;

bool matches(const Override& rule, const Node& node) {
  return std::ranges::any_of(node.sources, [&](const std::string& name) {
    return name == rule.pattern || fnmatch(rule.pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<const Value*> computed_numbers(const Graph& graph) {
  std::vector<const Value*> values;
  for (const Value& input : graph.inputs) values.push_back(&input);
  std::unordered_set<const Value*> varying(values.begin(), values.end());
  for (const auto& node : graph.nodes) {
    const bool varies = std::ranges::any_of(node->inputs, [&](const Value* input) { return varying.contains(input); });
    if (!varies && node->regions.empty()) continue;
    for (const Value& output : node->outputs) {
      varying.insert(&output);
      values.push_back(&output);
    }
  }
  std::erase_if(values, [](const Value* value) { return !is_float(value->type.dtype); });
  return values;
}

}  // namespace

Override Options::override_for(const Node* node) const {
  Override merged;
  for (const Override& rule : overrides) {
    if (node == nullptr || !matches(rule, *node)) continue;
    if (rule.method) merged.method = rule.method;
    if (rule.range) merged.range = rule.range;
    if (rule.weight_bits) merged.weight_bits = rule.weight_bits;
    merged.precise = merged.precise || rule.precise;
  }
  return merged;
}

void Options::check_overrides(const Module& module) const {
  for (const Override& rule : overrides) {
    if (std::ranges::none_of(module.program->nodes, [&](const auto& node) { return matches(rule, *node); })) {
      invalid("--override: no node is named {}", display(rule.pattern));
    }
  }
}

Calibration::Calibration(const Module& module, const Samples& samples, const Host& host, std::string_view stage) {
  const std::vector<const Value*> values = computed_numbers(*module.program);
  if (values.empty()) return;
  const Runner run = host.make_runner(with_outputs(module, values));
  for (int64_t index = 0; index < samples.count; ++index) {
    const std::vector<Tensor> sample = samples.load(index);
    const std::vector<Tensor> results =
        in_context(fmt::format("calibration sample {}", index), [&] { return run(sample); });
    for (size_t i = 0; i < values.size(); ++i) statistics_[values[i]].observe(results[i]);
    if (host.progress) host.progress(stage, index + 1, samples.count);
  }
}

const Statistics* Calibration::find(const Value* value) const {
  const auto found = statistics_.find(value);
  return found == statistics_.end() ? nullptr : &found->second;
}

Range Calibration::range(const Value* value, DType dtype, const Options& options) const {
  const Override rule = options.override_for(value->producer);
  if (rule.range) return *rule.range;
  const Statistics& seen = statistics_.at(value);
  const Range all = seen.extremes();
  if (size_of(dtype) > 1) return {kWideHeadroom * all.low, kWideHeadroom * all.high};
  switch (rule.method.value_or(options.method)) {
    case RangeMethod::percentile: return seen.percentile(options.percentile);
    case RangeMethod::mse: return seen.least_error();
    default: return all;
  }
}

}  // namespace ingot::quant

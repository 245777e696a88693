#include "core/quant/calibration.h"

#include <algorithm>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/support/fail.h"

namespace ingot::quant {
namespace {

/// 16-bit ranges are widened by this factor. It costs one bit, and leaves room for inputs beyond the samples.
constexpr double kWideHeadroom = 2;
/// How many windows of each product's input go into its moments, over all samples.
constexpr int64_t kMomentWindows = 4096;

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

Calibration::Calibration(const Module& module, const Samples& samples, const Host& host, std::string_view stage,
                         bool adapts_rounding)
    : module_(module) {
  const std::vector<const Value*> values = computed_numbers(*module.program);
  if (values.empty()) return;
  std::unordered_map<const Value*, size_t> places;
  for (const Value* value : values) places.emplace(value, places.size());
  for (const auto& node : module.program->nodes) {
    const bool has_moments = adapts_rounding && samples.are_real() && InputMoments::suit(*node);
    if (has_moments && places.contains(node->inputs[0])) moments_.emplace(node.get(), *node);
  }
  const Runner run = host.make_runner(with_outputs(module, values));
  for (int64_t index = 0; index < samples.count; ++index) {
    const std::vector<Tensor> sample = samples.load(index);
    const std::vector<Tensor> results =
        in_context(fmt::format("calibration sample {}", index), [&] { return run(sample); });
    for (size_t i = 0; i < values.size(); ++i) statistics_[values[i]].observe(results[i]);
    for (auto& [node, moments] : moments_)
      moments.observe(results[places.at(node->inputs[0])], kMomentWindows / samples.count + 1);
    if (host.progress) host.progress(stage, index + 1, samples.count);
  }
}

const Statistics* Calibration::find(const Value* value) const {
  const auto found = statistics_.find(value);
  return found == statistics_.end() ? nullptr : &found->second;
}

const InputMoments* Calibration::moments(const Node& product) const {
  const auto found = moments_.find(&product);
  return found == moments_.end() ? nullptr : &found->second;
}

Range Calibration::range(const Value* value, DType dtype, const Options& options) const {
  const Override rule = options.override_for(module_, value);
  if (rule.range) return *rule.range;
  const Statistics& seen = statistics_.at(value);
  const Range all = seen.extremes();
  if (size_of(dtype) > 1) return {kWideHeadroom * all.low, kWideHeadroom * all.high};
  switch (rule.method.value_or(options.method.value_or(RangeMethod::min_max))) {
    case RangeMethod::percentile: return seen.percentile(options.percentile);
    case RangeMethod::mse: return seen.least_error();
    default: return all;
  }
}

}  // namespace ingot::quant

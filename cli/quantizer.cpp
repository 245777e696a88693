#include "cli/quantizer.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/bf16.h"
#include "cli/accuracy.h"
#include "cli/log.h"
#include "core/ops/ops.h"
#include "core/passes/cloner.h"
#include "core/quant/input_guard.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

std::optional<quant::RangeMethod> parse_method(std::string_view text) {
  using enum quant::RangeMethod;
  if (text == "minmax") return min_max;
  if (text == "percentile") return percentile;
  return text == "mse" ? std::optional(mse) : std::nullopt;
}

std::optional<Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const Range range{parse_number<double>(text.substr(0, dots)).value_or(NAN),
                    parse_number<double>(text.substr(dots + 2)).value_or(NAN)};
  return std::isfinite(range.high - range.low) && range.low < range.high ? std::optional(range) : std::nullopt;
}

quant::Override parse_override(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::string value = equals == std::string::npos ? "" : lower_case(text.substr(equals + 1));
  quant::Override rule{text.substr(0, equals), parse_method(value), parse_range(value), {}, value == "precise"};
  if (value == "w4" || value == "w8") rule.weight_bits = value[1] - '0';
  if (!rule.method && !rule.range && !rule.weight_bits && !rule.precise) {
    invalid("--override {}: expected NODE= and then LOW..HIGH, minmax, percentile, mse, w4, w8 or precise", text);
  }
  return rule;
}

}  // namespace

quant::Options quantizer_options(const QuantizerFlags& flags) {
  quant::Options options{
      .equalize = !flags.no_equalize, .smooth = !flags.no_smooth, .correct_bias = !flags.no_bias_correction};
  options.method =
      parse_method(flags.ranges).value_or(flags.percentile ? quant::RangeMethod::percentile : options.method);
  options.percentile = flags.percentile.value_or(options.percentile);
  for (const std::string& text : flags.overrides) options.overrides.push_back(parse_override(text));
  return options;
}

void add_op_precisions(quant::Options& options, const Strings& choices, const Strings& allowed,
                       const std::string& usual, const Module& module) {
  std::map<std::string, std::string> types{{"conv", usual}, {"depthwise", usual}, {"matmul", usual}};
  for (const std::string& choice : choices) {
    const Strings parts = split(lower_case(choice), "=");
    if (parts.size() != 2 || !types.contains(parts[0]) || std::ranges::count(allowed, parts[1]) == 0)
      invalid("--op-precision {}: expected conv, depthwise or matmul, then = and {}", choice, join(allowed, " or "));
    types[parts[0]] = parts[1];
  }
  std::vector<quant::Override> rules;
  for (const auto& node : module.program->nodes) {
    if (choices.empty() || !quant::has_float_weights(*node) || node->sources.empty()) continue;
    const bool is_depthwise = node->is(op::conv) && node->integer("groups") > 1 && node->input_type(1).shape[3] == 1;
    const std::string& type = types.at(is_depthwise ? "depthwise" : node->is(op::conv) ? "conv" : "matmul");
    rules.push_back({.pattern = node->sources[0], .weight_bits = type == "int4" ? 4 : 8, .precise = type == "f32"});
  }
  options.overrides.insert(options.overrides.begin(), rules.begin(), rules.end());
}

LossyModule quantize_for_cpu(const Module& module, const BuildFlags& flags, const SampleSource& open_samples,
                             Json& contract) {
  const TargetFlags& target = flags.target_flags;
  quant::Options options = quantizer_options(target.quantizer);
  add_op_precisions(options, target.op_precisions, {"f32", "int8"}, target.precision == "int8" ? "int8" : "f32",
                    module);
  const auto& nodes = module.program->nodes;
  if (std::ranges::none_of(nodes, [](const auto& node) { return quant::has_float_weights(*node); })) {
    log_info("no conv or matmul has float weights, so --precision int8 changes nothing");
    return {module};
  }
  const SampleSet samples = open_samples();
  samples.calibration.require("the model has float weights, which int8 must calibrate");
  const quant::QuantizedProducts result = quant::quantize_products(module, samples.calibration, cpu_host(), options);
  record_calibration(contract, samples, samples.calibration.count);
  const auto probes = [&](const quant::Samples& inputs) {
    return NodeProbes{result.reference, result.products, result.probes, inputs};
  };
  return {quant::with_input_guards(result.module, samples.ranges),
          judge_accuracy(contract, flags, samples,
                         {module, result.module, probes, samples.calibration.count, samples.validation})};
}

LossyModule round_to_bf16(const Module& module, const BuildFlags& flags, const SampleSource& open_samples,
                          Json& contract) {
  const Module rounded = cpu::with_bf16_products(module);
  // Rounding keeps the nodes' names, and adds only casts.
  const auto probes = [&](const quant::Samples& inputs) {
    std::map<Sources, const Value*> products;
    for (const auto& node : rounded.program->nodes) {
      if (takes_epilogue(*node->op)) products[node->sources] = node->output();
    }
    NodeProbes result{.reference = module, .samples = inputs};
    std::vector<const Value*> counterparts;
    for (const auto& node : module.program->nodes) {
      if (!takes_epilogue(*node->op) || products.at(node->sources)->type != node->type()) continue;
      result.values.push_back(node->output());
      counterparts.push_back(products.at(node->sources));
    }
    result.candidate = with_outputs(rounded, counterparts);
    return result;
  };
  return {rounded, judge_accuracy(contract, flags, open_samples(), {module, rounded, probes})};
}

}  // namespace ingot::cli

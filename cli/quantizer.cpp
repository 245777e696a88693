#include "cli/quantizer.h"

#include <algorithm>
#include <cmath>

#include "cli/driver.h"
#include "cli/log.h"
#include "cli/routes.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/quant/accuracy.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

constexpr double kProgressMilliseconds = 2000;
/// Every compile compares this many samples with float, and --accuracy that many.
constexpr int64_t kCheckedSamples = 4, kReportedSamples = 32;
/// Noise of a third of the signal.
constexpr double kPoorDecibels = 10;
constexpr int64_t kLongestSampleSide = 16384;

std::optional<quant::RangeMethod> parse_method(std::string_view text) {
  using enum quant::RangeMethod;
  if (text == "minmax") return min_max;
  if (text == "percentile") return percentile;
  return text == "mse" ? std::optional(mse) : std::nullopt;
}

std::optional<quant::Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const quant::Range range{parse_number<double>(text.substr(0, dots)).value_or(NAN),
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

void warn(Json& contract, const Warning& warning) {
  log_warnings({warning});
  add_warnings(contract, {warning});
}

/// JSON has no infinity.
double printable(double decibels) { return std::round(10 * std::clamp(decibels, -200.0, 200.0)) / 10; }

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

quant::Samples calibration_samples(const BuildFlags& flags, const route::ImageRequest& image, const Module& module) {
  const std::string& path = flags.target_flags.quantizer.calibrate;
  if (path.empty()) return quant::synthetic_samples(module);
  quant::ImageScaling scaling;
  if (!flags.route.request.image.mean.empty()) scaling.mean = flags.route.request.image.mean;
  if (!flags.route.request.image.deviation.empty()) scaling.deviation = flags.route.request.image.deviation;
  if (image.format.empty()) return quant::open_samples(path, module, scaling);
  // Files hold RGB of any size, whatever the caller's camera gives.
  route::ImageRequest of_files = image;
  of_files.format = image.format == "gray" ? "gray" : "rgb";
  of_files.size.clear();
  of_files.rows = of_files.columns = {1, kLongestSampleSide};
  const cpu::Runner stages =
      cpu::make_runner(PassManager().run(route::image_stages(module, of_files), common_pipeline()));
  scaling.prepare = [=](const std::string& file) { return stages(std::array{read_pixels(file, of_files)})[0]; };
  return quant::open_samples(path, module, scaling);
}

quant::Host cpu_host() {
  return {[](const Module& module) { return cpu::make_runner(module); },
          [since = Stopwatch()](std::string_view stage, int64_t done, int64_t total) mutable {
            if (done < total && since.milliseconds() < kProgressMilliseconds) return;
            (done < total ? log_progress : log_info)(fmt::format("{}: {} of {} samples", stage, done, total));
            since = Stopwatch();
          }};
}

void record_quantization(Json& contract, const QuantizerFlags& flags, const quant::Samples& samples, int64_t used,
                         const Module& original, const Module& quantized) {
  contract["route"]["selection"]["calibration"] = {{"source", used == 0              ? "none"
                                                              : samples.is_synthetic ? "synthetic"
                                                                                     : "samples"},
                                                   {"samples", used}};
  if (used > 0 && samples.is_synthetic) {
    warn(contract,
         {"synthetic-calibration", "the ranges come from synthetic samples, so accuracy on real inputs may be poor",
          "give real samples with --calibrate PATH"});
  }
  if (used == 0 && samples.is_synthetic) return;
  quant::Host host = cpu_host();
  host.progress = {};
  const std::vector<double> ratios = quant::signal_to_noise(original, quantized, samples, kCheckedSamples, host);
  for (size_t i = 0; i < ratios.size(); ++i) {
    if (!is_float(original.program->outputs[i]->type.dtype)) continue;
    contract["outputs"][i]["snr_db"] = printable(ratios[i]);
    if (ratios[i] >= kPoorDecibels) continue;
    warn(contract, {"poor-accuracy",
                    fmt::format("output {} has a signal-to-noise ratio of {} dB against float",
                                display(original.output_names[i]), printable(ratios[i])),
                    flags.accuracy ? "change the worst nodes with --override" : "--accuracy shows where it is lost"});
  }
}

void print_accuracy(Json& contract, const Module& reference, const std::vector<const Value*>& values,
                    const Module& candidate, const quant::Samples& samples) {
  const std::vector<double> ratios =
      quant::signal_to_noise(with_outputs(reference, values), candidate, samples, kReportedSamples, cpu_host());
  // A source node's result is the last value made of it.
  std::map<std::string, size_t> last;
  for (size_t i = 0; i < values.size(); ++i) {
    for (const std::string& name : values[i]->producer->sources) last[name] = i;
  }
  std::vector<std::pair<std::string, size_t>> rows(last.begin(), last.end());
  std::ranges::stable_sort(rows, {},
                           [&](const auto& row) { return std::pair(printable(ratios[row.second]), row.second); });
  fmt::print("{:>8}  {:<12} {}\n", "SNR (dB)", "op", "node");
  for (const auto& [name, index] : rows) {
    const std::string_view op = values[index]->producer->op->name;
    fmt::print("{:8.1f}  {:<12} {}\n", ratios[index], op, display(name));
    contract["accuracy"].push_back({{"node", name}, {"op", op}, {"snr_db", printable(ratios[index])}});
  }
}

Module quantize_for_cpu(const Module& module, const TargetFlags& target, const SampleSource& open_samples,
                        Json& contract) {
  const QuantizerFlags& flags = target.quantizer;
  quant::Options options = quantizer_options(flags);
  add_op_precisions(options, target.op_precisions, {"f32", "int8"}, target.precision == "int8" ? "int8" : "f32",
                    module);
  const auto& nodes = module.program->nodes;
  if (std::ranges::none_of(nodes, [](const auto& node) { return quant::has_float_weights(*node); })) {
    log_info("no conv or matmul has float weights, so --precision int8 changes nothing");
    return module;
  }
  const quant::Samples samples = open_samples();
  const quant::QuantizedProducts result = quant::quantize_products(module, samples, cpu_host(), options);
  if (flags.accuracy) print_accuracy(contract, result.reference, result.products, result.probes, samples);
  record_quantization(contract, flags, samples, samples.count, module, result.module);
  return result.module;
}

}  // namespace ingot::cli

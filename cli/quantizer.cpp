#include "cli/quantizer.h"

#include <algorithm>
#include <charconv>

#include "cli/driver.h"
#include "cli/log.h"
#include "core/passes/passes.h"
#include "core/quant/accuracy.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

constexpr double kProgressMilliseconds = 2000;
/// Every compile compares this many samples with float, and --accuracy that many.
constexpr int64_t kCheckedSamples = 4, kReportedSamples = 32;
/// Noise of a third of the signal.
constexpr double kPoorDecibels = 10;

std::optional<quant::RangeMethod> parse_method(std::string_view text) {
  using enum quant::RangeMethod;
  if (text == "minmax") return min_max;
  if (text == "percentile") return percentile;
  return text == "mse" ? std::optional(mse) : std::nullopt;
}

std::optional<quant::Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  quant::Range range;
  const auto parse = [](std::string_view digits, double& number) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end() && std::isfinite(number);
  };
  const bool parsed = dots != std::string_view::npos && parse(text.substr(0, dots), range.low) &&
                      parse(text.substr(dots + 2), range.high);
  return parsed && range.low < range.high ? std::optional(range) : std::nullopt;
}

quant::Override parse_override(const std::string& text) {
  const size_t equals = text.rfind('=');
  std::string value = equals == std::string::npos ? "" : text.substr(equals + 1);
  std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::tolower(c); });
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

quant::Samples calibration_samples(const QuantizerFlags& flags, const Module& module) {
  if (flags.calibrate.empty()) return quant::synthetic_samples(module);
  quant::ImageScaling scaling;
  if (!flags.image_mean.empty()) scaling.mean = flags.image_mean;
  if (!flags.image_std.empty()) scaling.deviation = flags.image_std;
  return quant::open_samples(flags.calibrate, module, scaling);
}

quant::Host cpu_host() {
  return {[](const Module& module) { return cpu::make_runner(module); },
          [since = Stopwatch()](std::string_view stage, int64_t done, int64_t total) mutable {
            if (done < total && since.milliseconds() < kProgressMilliseconds) return;
            log_info(fmt::format("{}: {} of {} samples", stage, done, total));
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
      quant::signal_to_noise(quant::with_outputs(reference, values), candidate, samples, kReportedSamples, cpu_host());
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

Module quantize_for_cpu(const Module& module, const QuantizerFlags& flags, Json& contract) {
  contract["route"]["selection"]["precision"] = "int8";
  const auto& nodes = module.program->nodes;
  if (std::ranges::none_of(nodes, [](const auto& node) { return quant::has_float_weights(*node); })) {
    log_info("no conv or matmul has float weights, so --precision int8 changes nothing");
    return module;
  }
  const quant::Samples samples = calibration_samples(flags, module);
  const quant::QuantizedProducts result =
      quant::quantize_products(module, samples, cpu_host(), quantizer_options(flags));
  if (flags.accuracy) print_accuracy(contract, result.reference, result.products, result.probes, samples);
  record_quantization(contract, flags, samples, samples.count, module, result.module);
  return result.module;
}

std::string fingerprint(const TargetFlags& flags) {
  const QuantizerFlags& q = flags.quantizer;
  return Json{flags.precision,          flags.level, flags.npu,    flags.extensions, !q.calibrate.empty(), q.ranges,
              q.percentile.value_or(0), q.overrides, q.image_mean, q.image_std,      q.no_equalize,        q.no_smooth,
              q.no_bias_correction}
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

void check_target_flags(const std::string& target, const TargetFlags& flags) {
  const QuantizerFlags& q = flags.quantizer;
  const Strings precisions = target == "tosa-bi"   ? Strings{"int8"}
                             : target == "tosa-fp" ? Strings{"f32", "f16"}
                                                   : Strings{"f32", "bf16", "int8"};
  if (!flags.precision.empty() && std::ranges::count(precisions, flags.precision) == 0) {
    invalid("--precision {}: --target {} takes {}", flags.precision, target, join(precisions, " or "));
  }
  if (!is_tosa(target) && !flags.level.empty()) invalid("--level is for the TOSA targets");
  if (target != "tosa-bi" && (!flags.npu.empty() || !flags.extensions.empty()))
    invalid("--npu and --extension are for --target tosa-bi");
  if (!flags.npu.empty() && flags.level == "none")
    invalid("--npu keeps to level 8K, so it cannot go with --level none");
  if (q != QuantizerFlags() && target != "tosa-bi" && flags.precision != "int8") {
    invalid("--calibrate and the quantizer's other flags are for --target tosa-bi and --precision int8");
  }
  const bool takes_percentile = q.ranges.empty() || q.ranges == "percentile";
  if (q.percentile && !takes_percentile) invalid("--percentile cannot go with --ranges {}", q.ranges);
  if (q.calibrate.empty() && (!q.image_mean.empty() || !q.image_std.empty()))
    invalid("--image-mean and --image-std need --calibrate");
}

}  // namespace ingot::cli

#include "cli/accuracy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "core/passes/cloner.h"
#include "core/quant/accuracy.h"
#include "core/quant/blame.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

using quant::Accuracy;

constexpr double kProgressMilliseconds = 2000;
/// Probabilities may have fewer decibels than usual, as long as nearly all their classes agree.
constexpr double kLeastProbabilitySnr = 9, kCloseAgreement = 0.98;
/// Noise of half the signal, which rounding does not explain.
constexpr double kGrossFaultSnr = 6;

void warn(Json& contract, const Warning& warning) {
  log_warnings({warning});
  add_warnings(contract, {warning});
}

/// JSON has no infinity.
double printable(double decibels) { return std::round(10 * std::clamp(decibels, -200.0, 200.0)) / 10; }

std::string count_text(int64_t samples, const char* kind = "") {
  return fmt::format("{} {}sample{}", samples, kind, samples == 1 ? "" : "s");
}

std::string agreement_text(double share) { return fmt::format("{:.1f}% agreement", 100 * share); }

class Judge {
 public:
  Judge(Json& contract, const BuildFlags& flags, const SampleSet& set, const Comparison& compared)
      : contract_(contract),
        flags_(flags),
        set_(set),
        compared_(compared),
        is_real_(set.validation.are_real()),
        samples_(is_real_ ? set.validation : compared.made_up),
        typed_bar_(flags.target_flags.samples.min_snr),
        bar_(typed_bar_.value_or(!is_real_ && compared.keeps_own_scales ? kGrossFaultSnr : quant::kUsualLeastSnr)) {}

  std::string run() {
    if (samples_.count == 0) return "";
    if (flags_.target_flags.quantizer.accuracy) print_nodes();
    // Made-up samples prove nothing about ranges that they decided.
    if (!is_real_ && (bar_ == 0 || compared_.calibrated_on > 0)) return "";
    std::vector<Accuracy> outputs;
    try {
      outputs = quant::measure_accuracy(compared_.reference, compared_.candidate, samples_, quiet_host());
    } catch (const Error& error) {
      if (error.status() == Status::check_failed)
        return bar_ == 0
                   ? ""
                   : fmt::format("on {}, the compiled model stops where float does not: {}", basis(), error.what());
      if (is_real_ || error.status() != Status::invalid) throw;
      log_info(fmt::format("it is not compared with float, as the model refuses made-up inputs: {}", error.what()));
      return "";
    }
    if (is_real_) record(outputs);
    for (size_t i = 0; i < outputs.size() && bar_ > 0; ++i) {
      if (const std::string need = unmet_need(outputs[i]); !need.empty()) {
        return fmt::format("the result is too far from float: on {}, output {} has {}, and needs {}.\n{}\n{}", basis(),
                           display(compared_.reference.output_names[i]), figures(outputs[i], true), need, culprit(i),
                           advice());
      }
    }
    if (!is_real_)
      log_info("with no samples, it was compared with float on made-up inputs only; --calibrate gives a figure");
    return "";
  }

 private:
  static quant::Host quiet_host() { return {cpu_host().make_runner}; }

  [[nodiscard]] std::string basis() const {
    return count_text(samples_.count, !is_real_ ? "made-up " : set_.is_held_out ? "held-out " : "");
  }

  [[nodiscard]] std::string figures(const Accuracy& output, bool explains_failure) const {
    Strings parts;
    if (output.kind != Accuracy::Kind::labels) parts.push_back(fmt::format("{} dB", printable(output.snr())));
    if (output.kind != Accuracy::Kind::numbers ||
        (explains_failure && output.agreement.is_below(output.least_agreement(bar_))))
      parts.push_back(agreement_text(output.agreement.share()));
    return join(parts, " and ");
  }

  [[nodiscard]] std::string unmet_need(const Accuracy& output) const {
    const auto lacks = [&](double least) { return output.agreement.is_below(least); };
    if (output.kind != Accuracy::Kind::labels && !(output.snr() >= bar_)) {
      if (output.kind != Accuracy::Kind::probabilities || typed_bar_ || !(output.snr() >= kLeastProbabilitySnr))
        return fmt::format("{} dB", bar_);
      if (!output.agreement.has_sequences && lacks(kCloseAgreement))
        return fmt::format("{} dB or {}", bar_, agreement_text(kCloseAgreement));
    }
    return lacks(output.least_agreement(bar_)) ? agreement_text(output.least_agreement(bar_)) : "";
  }

  void record(const std::vector<Accuracy>& outputs) {
    contract_["route"]["selection"]["validation"] = {{"samples", samples_.count}, {"held_out", set_.is_held_out}};
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Accuracy& output = outputs[i];
      Json& port = contract_["outputs"][i];
      if (output.kind != Accuracy::Kind::labels) port["snr_db"] = printable(output.snr());
      if (output.kind != Accuracy::Kind::numbers) port["agreement"] = std::round(1e4 * output.agreement.share()) / 1e4;
      log_info(fmt::format("output {}: {} against float, on {}", display(compared_.reference.output_names[i]),
                           figures(output, false), basis()));
    }
  }

  /// The signal-to-noise ratio of each probed value.
  const std::vector<double>& node_ratios() {
    if (probes_) return ratios_;
    const NodeProbes& probes = probes_.emplace(compared_.probes(samples_));
    const Module reference = with_outputs(probes.reference, probes.values);
    for (const Accuracy& value : quant::measure_accuracy(reference, probes.candidate, probes.samples, cpu_host()))
      ratios_.push_back(value.snr());
    return ratios_;
  }

  void print_nodes() {
    const std::vector<double>& ratios = node_ratios();
    const std::vector<const Value*>& values = probes_.value().values;
    // A source node's result is the last value made of it.
    std::map<std::string, size_t> last;
    for (size_t i = 0; i < values.size(); ++i) {
      for (const std::string& name : values[i]->producer != nullptr ? values[i]->producer->sources : Sources())
        last[name] = i;
    }
    std::vector<std::pair<std::string, size_t>> rows(last.begin(), last.end());
    std::ranges::stable_sort(rows, {},
                             [&](const auto& row) { return std::pair(printable(ratios[row.second]), row.second); });
    fmt::print("{:>8}  {:<12} {}\n", "SNR (dB)", "op", "node");
    for (const auto& [name, index] : rows) {
      const std::string_view op = values[index]->producer->op->name;
      fmt::print("{:8.1f}  {:<12} {}\n", ratios[index], op, display(name));
      if (is_real_) contract_["accuracy"].push_back({{"node", name}, {"op", op}, {"snr_db", printable(ratios[index])}});
    }
  }

  std::string culprit(size_t output) {
    const std::vector<double>& ratios = node_ratios();
    const NodeProbes& probes = probes_.value();
    const quant::Loss loss = quant::greatest_loss(probes.reference, output, probes.values, ratios, bar_);
    std::string text = "Most accuracy is lost at " + loss.place;
    if (std::isfinite(loss.after)) text += fmt::format(", which has {} dB", printable(loss.after));
    if (std::isfinite(loss.after) && std::isfinite(loss.before))
      text += fmt::format(" where its operands have {}", printable(loss.before));
    return text + ".";
  }

  [[nodiscard]] std::string advice() const {
    Strings remedies;
    if (!is_real_) remedies.emplace_back("real samples with --calibrate");
    if (compared_.calibrated_on > 0) {
      remedies.insert(remedies.end(),
                      {"more samples, scaled as real inputs are", "--ranges percentile", "--override NODE=precise"});
    }
    const bool may_widen =
        flags_.target == "tosa-bi" && std::ranges::count(flags_.target_flags.extensions, "int16") == 0;
    remedies.emplace_back(may_widen                    ? "--extension int16"
                          : flags_.target == "tosa-bi" ? "--target tosa-fp"
                                                       : "--precision f32");
    return fmt::format("Try: {}.\n{}--min-snr DB moves the bar, and 0 turns it off", join(remedies, "; "),
                       quantizes(flags_) ? "--accuracy lists every node. " : "");
  }

  Json& contract_;
  const BuildFlags& flags_;
  const SampleSet& set_;
  const Comparison& compared_;
  const bool is_real_;
  const quant::Samples& samples_;
  const std::optional<double> typed_bar_;
  const double bar_;
  std::optional<NodeProbes> probes_;
  std::vector<double> ratios_;
};

}  // namespace

void record_calibration(Json& contract, const SampleSet& samples, int64_t used) {
  const bool is_synthetic = samples.calibration.is_synthetic;
  contract["route"]["selection"]["calibration"] = {{"source", used == 0      ? "none"
                                                              : is_synthetic ? "synthetic"
                                                                             : "samples"},
                                                   {"samples", used}};
  if (used == 0) return log_info("the scales are the model's own, so it is not calibrated");
  if (is_synthetic) {
    warn(contract, {"synthetic-calibration",
                    "the ranges come from made-up samples, so the result is good only for its size and speed",
                    "give real samples with --calibrate PATH"});
  } else if (!samples.origin.empty()) {
    log_info(fmt::format("calibrated on {} from {}", count_text(used), samples.origin));
  }
  for (size_t i = 0; i < samples.ranges.size(); ++i) {
    const std::optional<Range>& range = samples.ranges[i];
    Json& port = contract["inputs"][i];
    if (range) port["calibrated_range"] = to_json(*range);
    // Two 8-bit steps.
    if (range && range->high - range->low < FLT_MAX) port["least_span"] = (range->high - range->low) / 128;
    log_info(fmt::format("input {}: {} {:.5g}..{:.5g}", display(port["name"].get<std::string>()),
                         range ? "calibrated for" : "indices or flags, in the samples", samples.extremes[i].low,
                         samples.extremes[i].high));
  }
}

std::string judge_accuracy(Json& contract, const BuildFlags& flags, const SampleSet& samples,
                           const Comparison& compared) {
  if (samples.is_judged_elsewhere) return "";
  std::string verdict = Judge(contract, flags, samples, compared).run();
  if (verdict.empty() || !flags.only_describes) return verdict;
  std::ranges::replace(verdict, '\n', ' ');
  warn(contract, {"poor-accuracy", verdict, "`ingot compile` would fail"});
  return "";
}

quant::Host cpu_host() {
  return {[](const Module& module) { return cpu::make_runner(module); },
          [since = Stopwatch()](std::string_view stage, int64_t done, int64_t total) mutable {
            if (done < total && since.milliseconds() < kProgressMilliseconds) return;
            (done < total ? log_progress : log_info)(fmt::format("{}: {} of {} samples", stage, done, total));
            since = Stopwatch();
          }};
}

}  // namespace ingot::cli

#include "core/compiler/accuracy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/passes/cloner.h"
#include "core/quant/accuracy.h"
#include "core/quant/blame.h"
#include "core/quant/streams.h"
#include "core/support/text.h"

namespace ingot::compiler {
namespace {

using quant::Accuracy;

/// Probabilities may have fewer decibels than usual, as long as nearly all their classes agree.
constexpr double kLeastProbabilitySnr = 9, kCloseAgreement = 0.98;
/// Noise of half the signal, which rounding does not explain.
constexpr double kGrossFaultSnr = 6;

/// JSON has no infinity.
double printable(double decibels) { return std::round(10 * std::clamp(decibels, -200.0, 200.0)) / 10; }

std::string count_text(int64_t samples, const char* kind) {
  return fmt::format("{} {}sample{}", samples, kind, samples == 1 ? "" : "s");
}

std::string agreement_text(double share) { return fmt::format("{:.1f}% agreement", 100 * share); }

class Judge {
 public:
  Judge(const Comparison& compared, const SampleSet& set, const AccuracyPolicy& policy, Contract& contract,
        const Context& context)
      : compared_(compared),
        set_(set),
        policy_(policy),
        contract_(contract),
        context_(context),
        is_real_(set.validation.are_real()),
        samples_(is_real_ ? set.validation : compared.made_up),
        bar_(policy.min_snr.value_or(!is_real_ && compared.keeps_own_scales ? kGrossFaultSnr : quant::kUsualLeastSnr)) {
  }

  Verdict run() {
    Verdict verdict;
    if (samples_.count == 0) return verdict;
    if (policy_.measures_nodes) verdict.nodes = measure_nodes();
    verdict.rejection = judge_outputs();
    verdict.blamed = blamed_;
    return verdict;
  }

 private:
  std::string judge_outputs() {
    // Made-up samples prove nothing about ranges that they decided.
    if (!is_real_ && (bar_ == 0 || compared_.calibrated_on > 0)) return "";
    std::vector<Accuracy> outputs;
    try {
      outputs =
          quant::measure_accuracy(compared_.reference, compared_.candidate, samples_, {context_.registry.make_runner});
    } catch (const Error& error) {
      if (error.status() == Status::check_failed)
        return bar_ == 0
                   ? ""
                   : fmt::format("on {}, the compiled model stops where float does not: {}", basis(), error.what());
      if (is_real_ || error.status() != Status::invalid) throw;
      context_.diagnostics.info(
          fmt::format("it is not compared with float, as the model refuses made-up inputs: {}", error.what()));
      return "";
    }
    if (is_real_) record(outputs);
    for (size_t i = 0; i < outputs.size() && bar_ > 0; ++i) {
      if (quant::is_fed_back(samples_, i)) continue;
      if (const std::string need = unmet_need(outputs[i]); !need.empty()) {
        return fmt::format("the result is too far from float: on {}, output {} has {}, and needs {}.\n{}\n{}", basis(),
                           display(compared_.reference.output_names[i]), figures(outputs[i], true), need, culprit(i),
                           advice());
      }
    }
    if (!is_real_)
      context_.diagnostics.info(
          "with no samples, it was compared with float on made-up inputs only; --calibrate gives a figure");
    return "";
  }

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
      if (output.kind != Accuracy::Kind::probabilities || policy_.min_snr || !(output.snr() >= kLeastProbabilitySnr))
        return fmt::format("{} dB", bar_);
      if (!output.agreement.has_sequences && lacks(kCloseAgreement))
        return fmt::format("{} dB or {}", bar_, agreement_text(kCloseAgreement));
    }
    return lacks(output.least_agreement(bar_)) ? agreement_text(output.least_agreement(bar_)) : "";
  }

  void record(const std::vector<Accuracy>& outputs) {
    contract_.route.validation = {samples_.count, set_.is_held_out};
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Accuracy& output = outputs[i];
      for (PortEntry& port : contract_.outputs) {
        if (port.name != compared_.reference.output_names[i]) continue;
        if (output.kind != Accuracy::Kind::labels) port.snr_db = printable(output.snr());
        if (output.kind != Accuracy::Kind::numbers) port.agreement = std::round(1e4 * output.agreement.share()) / 1e4;
      }
      context_.diagnostics.info(fmt::format("output {}: {} against float, on {}",
                                            display(compared_.reference.output_names[i]), figures(output, false),
                                            basis()));
    }
  }

  /// With the signal-to-noise ratio of each of their values.
  struct Probed : NodeProbes {
    std::vector<double> ratios = {};
  };

  const std::vector<Probed>& probed() {
    if (!probed_.empty()) return probed_;
    for (const NodeProbes& probes : compared_.probes(samples_)) {
      Probed& own = probed_.emplace_back(Probed{probes});
      // These modules do not give the states, so each frame starts from float's.
      own.samples.continues.clear();
      const Module reference = with_outputs(own.reference, own.values);
      for (const Accuracy& value :
           quant::measure_accuracy(reference, own.candidate, own.samples, sample_host(context_)))
        own.ratios.push_back(value.snr());
    }
    return probed_;
  }

  std::vector<NodeAccuracy> measure_nodes() {
    std::vector<double> ratios;
    std::vector<const Value*> values;
    for (const Probed& part : probed()) {
      std::ranges::copy(part.ratios, std::back_inserter(ratios));
      std::ranges::copy(part.values, std::back_inserter(values));
    }
    // A source node's result is the last value made of it.
    std::map<std::string, size_t> last;
    for (size_t i = 0; i < values.size(); ++i) {
      for (const std::string& name : values[i]->producer != nullptr ? values[i]->producer->sources : Sources())
        last[name] = i;
    }
    std::vector<std::pair<std::string, size_t>> rows(last.begin(), last.end());
    std::ranges::stable_sort(rows, {},
                             [&](const auto& row) { return std::pair(printable(ratios[row.second]), row.second); });
    std::vector<NodeAccuracy> nodes;
    for (const auto& [name, index] : rows) {
      const std::string op(values[index]->producer->op->name);
      nodes.push_back({name, op, ratios[index]});
      if (is_real_) contract_.accuracy.push_back({name, op, printable(ratios[index])});
    }
    return nodes;
  }

  std::string culprit(size_t output) {
    quant::Loss loss;
    for (const Probed& part : probed()) {
      const bool is_whole = part.reference.output_names == compared_.reference.output_names;
      for (size_t i = 0; i < part.reference.output_names.size(); ++i) {
        if (is_whole && i != output) continue;
        const quant::Loss own = quant::greatest_loss(part.reference, i, part.values, part.ratios, bar_);
        if (loss.place.empty() || own.drop > loss.drop) loss = own;
      }
    }
    blamed_ = loss.sources;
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
    remedies.push_back(compared_.wider);
    return fmt::format("Try: {}.\n{}--min-snr DB moves the bar, and 0 turns it off", join(remedies, "; "),
                       policy_.is_quantized ? "--accuracy lists every node. " : "");
  }

  const Comparison& compared_;
  const SampleSet& set_;
  const AccuracyPolicy& policy_;
  Contract& contract_;
  const Context& context_;
  const bool is_real_;
  const quant::Samples& samples_;
  const double bar_;
  std::vector<Probed> probed_;
  Sources blamed_;
};

}  // namespace

Verdict judge_accuracy(const Comparison& compared, const SampleSet& samples, const AccuracyPolicy& policy,
                       Contract& contract, const Context& context) {
  return Judge(compared, samples, policy, contract, context).run();
}

quant::Host sample_host(const Context& context) {
  return {context.registry.make_runner, std::bind_front(&Diagnostics::progress, &context.diagnostics)};
}

}  // namespace ingot::compiler

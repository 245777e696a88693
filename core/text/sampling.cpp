#include "core/text/sampling.h"

#include <algorithm>
#include <cctype>
#include <random>

#include "core/base/error.h"

namespace ingot::text {
namespace {

constexpr double kDrawingTemperature = 0.8;

std::vector<Sampling::Step> steps_named(std::string_view sequence) {
  using Step = Sampling::Step;
  constexpr std::pair<std::string_view, Step> kSteps[] = {
      {"penalties", Step::penalties}, {"topk", Step::top_k},
      {"topp", Step::top_p},          {"nucleus", Step::top_p},
      {"minp", Step::min_p},          {"xtc", Step::xtc},
      {"temp", Step::temperature},    {"temperature", Step::temperature}};
  // These do nothing without settings that a file has no key for.
  constexpr std::string_view kIdle[] = {"", "dry", "topnsigma", "typ", "typp"};
  std::vector<Step> steps;
  while (!sequence.empty()) {
    const std::string_view spelled = sequence.substr(0, sequence.find(';'));
    sequence.remove_prefix(std::min(spelled.size() + 1, sequence.size()));
    std::string name;
    for (const uint8_t letter : spelled) {
      if (letter != '_' && letter != '-') name += static_cast<char>(std::tolower(letter));
    }
    const auto* const found = std::ranges::find(kSteps, name, &std::pair<std::string_view, Step>::first);
    if (found != std::end(kSteps)) {
      steps.push_back(found->second);
    } else if (std::ranges::count(kIdle, name) == 0) {
      throw Error(Status::unsupported,
                  "the sampler " + std::string(spelled) + " (general.sampling.sequence) is not supported");
    }
  }
  return steps;
}

}  // namespace

Sampling::Sampling(const Metadata& file, const SamplingChoices& choices) {
  const std::string key = "general.sampling.";
  const std::string_view sequence = file.string(key + "sequence", "");
  steps = steps_named(sequence.empty() ? "penalties;top_k;top_p;min_p;xtc;temperature" : sequence);
  top_k = std::max<int64_t>(choices.top_k.value_or(file.integer(key + "top_k", 40)), 0);
  top_p = choices.top_p.value_or(file.real(key + "top_p", 0.95));
  min_p = choices.min_p.value_or(file.real(key + "min_p", 0));
  xtc_probability = file.real(key + "xtc_probability", 0);
  xtc_threshold = file.real(key + "xtc_threshold", 0.1);
  repeat_penalty = choices.repeat_penalty.value_or(file.real(key + "penalty_repeat", 1));
  penalty_window = file.integer(key + "penalty_last_n", 64);
  mirostat = file.integer(key + "mirostat", 0);
  mirostat_tau = file.real(key + "mirostat_tau", 5);
  mirostat_eta = file.real(key + "mirostat_eta", 0.1);
  seed = choices.seed ? *choices.seed : std::random_device()();
  suppressed = file.integers("tokenizer.ggml.suppress_tokens");
  if (repeat_penalty <= 0) throw Error(Status::invalid, "the metadata " + key + "penalty_repeat is not positive");
  if (mirostat < 0 || mirostat > 2)
    throw Error(Status::unsupported,
                "version " + std::to_string(mirostat) + " of " + key + "mirostat is not supported");

  const bool user_draws = choices.top_k || choices.top_p || choices.min_p || choices.seed;
  const bool file_draws = !sequence.empty() || file.has(key + "top_k") || file.has(key + "top_p") || min_p > 0 ||
                          xtc_probability > 0 || mirostat != 0;
  temperature = std::max(file.real(key + "temp", file_draws ? kDrawingTemperature : 0), 0.0);
  if (temperature == 0 && user_draws) temperature = kDrawingTemperature;
  temperature = choices.temperature.value_or(temperature);

  // Mirostat takes the place of the other steps. But no flag may go unheeded because of the file.
  if (choices.top_k || choices.top_p || choices.min_p) mirostat = 0;
  if (mirostat != 0) steps = {Step::temperature};
  const auto require = [&](bool is_chosen, Step step) {
    if (is_chosen && std::ranges::count(steps, step) == 0)
      steps.insert(step == Step::temperature ? steps.end() : steps.begin(), step);
  };
  require(choices.temperature.has_value(), Step::temperature);
  require(choices.min_p.has_value(), Step::min_p);
  require(choices.top_p.has_value(), Step::top_p);
  require(choices.top_k.has_value(), Step::top_k);
  require(choices.repeat_penalty.has_value(), Step::penalties);
}

}  // namespace ingot::text

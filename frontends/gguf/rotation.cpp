// RoPE's frequencies, and the ways of stretching them over a longer context.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ir/fold.h"
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

std::vector<double> plain_frequencies(double base, int64_t depth) {
  if (base <= 0 || depth % 2 != 0) invalid("RoPE needs a positive base and an even depth, not {} and {}", base, depth);
  std::vector<double> frequencies;
  for (int64_t i = 0; i < depth; i += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(depth)));
  return frequencies;
}

/// Peng et al., "YaRN". A pair that makes more than `fast` full rotations over the original context keeps its
/// frequency. One that makes fewer than `slow` has it divided by `factor`. Those in between are interpolated.
void stretch_by_yarn(std::vector<double>& frequencies, double base, double factor, double context, double fast,
                     double slow) {
  const auto half = static_cast<double>(frequencies.size());
  const auto pair_turning = [&](double turns) {
    return half * std::log(context / (turns * 2 * std::numbers::pi)) / std::log(base);
  };
  const double low = std::max(std::floor(pair_turning(fast)), 0.0);
  const double high = std::min(std::ceil(pair_turning(slow)), 2 * half - 1);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const double slowed = std::clamp((static_cast<double>(i) - low) / std::max(high - low, 0.001), 0.0, 1.0);
    frequencies[i] *= 1 - slowed + slowed / factor;
  }
}

}  // namespace

Rotation Network::rotation_by(const std::vector<double>& frequencies, double magnitude) {
  name_nodes("rope");
  const Val angles = unsqueeze(cast(positions(), DType::f32), 1) *
                     builder_.constant(Tensor::of_reals(DType::f32, {std::ssize(frequencies)}, frequencies));
  const auto table = [&](const OpDef& function) {
    const Val values = apply(function, angles) * magnitude;
    const std::optional<Tensor> known = evaluate_constant(values);
    return known ? builder_.constant(*known) : values;
  };
  const Val cosines = table(op::cos);
  return {cosines, table(op::sin)};
}

Rotation Network::unscaled_rotation(double base, int64_t depth) {
  return rotation_by(plain_frequencies(base, depth), 1);
}

Rotation Network::rotation(bool is_interleaved, const std::string& base_name) {
  const auto setting = [&](const std::string& name, double fallback) {
    return metadata().real(key("rope." + name), fallback);
  };
  const double base = setting(base_name, setting("freq_base", 10000));
  std::vector<double> frequencies = plain_frequencies(base, rotated_depth());
  const double first_context = setting("scaling.original_context_length", static_cast<double>(size("context_length")));

  // Llama 3 has one list of divisors. LongRoPE has two, chosen by the length of the context.
  const Val long_divisors = optional_floats("rope_factors_long.weight");
  const Val short_divisors = optional_floats("rope_factors_short.weight");
  Val divisors = optional_floats("rope_freqs.weight");
  if (!divisors) divisors = static_cast<double>(context_) > first_context ? long_divisors : short_divisors;
  if (divisors) {
    const std::vector<double> values = divisors.binding()->load().reals();
    if (values.size() != frequencies.size())
      invalid("RoPE has {} frequencies, and {} factors for them", frequencies.size(), values.size());
    std::ranges::transform(frequencies, values, frequencies.begin(), std::divides());
  }

  const std::string_view kind = metadata().string(key("rope.scaling.type"), "linear");
  double factor = setting("scaling.factor", setting("scale_linear", 0));
  if (factor <= 0 || kind == "none") factor = 1;
  double magnitude = setting("scaling.attn_factor", 1);
  if (kind == "yarn") {
    stretch_by_yarn(frequencies, base, factor, first_context, setting("scaling.yarn_beta_fast", 32),
                    setting("scaling.yarn_beta_slow", 1));
    const double growth = 0.1 * std::log(std::max(factor, 1.0));
    magnitude *= (1 + growth) / (1 + growth * setting("scaling.yarn_log_multiplier", 0));
  } else if (kind == "linear" || kind == "none" || kind == "longrope") {
    for (double& frequency : frequencies) frequency /= factor;
  } else {
    unsupported("the RoPE scaling {} is not supported", kind);
  }
  Rotation result = rotation_by(frequencies, magnitude);
  result.is_interleaved = is_interleaved;
  return result;
}

}  // namespace ingot::gguf

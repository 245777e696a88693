#pragma once

#include "core/text/metadata.h"

namespace ingot::text {

/// What the user's flags say.
struct SamplingChoices {
  std::optional<double> temperature, top_p, min_p, repeat_penalty;
  std::optional<int64_t> top_k;
  std::optional<uint64_t> seed;
};

/// How tokens are drawn. The names and their meanings are llama.cpp's.
struct Sampling {
  enum class Step { penalties, top_k, top_p, min_p, xtc, temperature };

  /// The user's choices, else the file's `general.sampling.*`, else the defaults. Refuses a setting that it lacks.
  Sampling(const Metadata& file, const SamplingChoices& choices);

  std::vector<Step> steps;
  double temperature;  // 0 takes the likeliest token
  int64_t top_k;       // 0 keeps all
  double top_p, min_p;
  double xtc_probability, xtc_threshold;
  double repeat_penalty;
  int64_t penalty_window;  // negative for the whole context
  int64_t mirostat;        // its version, or 0
  double mirostat_tau, mirostat_eta;
  uint64_t seed;
  /// Tokens that are never drawn.
  std::vector<int64_t> suppressed;
};

}  // namespace ingot::text

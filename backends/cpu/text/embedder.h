#pragma once

#include "backends/cpu/text/flags.h"
#include "backends/cpu/text/token_runner.h"

namespace ingot::cpu {

/// Gives one vector for a text. The model must outlive it.
class Embedder {
 public:
  /// Refuses another kind of model.
  Embedder(Model& model, int threads);

  std::vector<float> embed(std::span<const int64_t> tokens, const TextFlags& flags);

 private:
  const Signature& signature_;
  TokenRunner runner_;
};

}  // namespace ingot::cpu

#pragma once

#include "backends/cpu/runtime/session.h"

namespace ingot::cpu {

/// A language model and the tokens that its caches hold. Prefill and decode are one program: its symbol `past` says
/// where the new tokens go, and `skip` how many of them need no logits.
class Decoder {
 public:
  /// Refuses another kind of model.
  Decoder(Model& model, int threads);

  /// Appends at least one token, and returns the logits after the last. They hold until the next call.
  std::span<const float> prefill(std::span<const int64_t> tokens);
  std::span<const float> decode(int64_t token) { return prefill({&token, 1}); }
  void restart() { past_ = 0; }

  [[nodiscard]] int64_t context() const { return context_; }
  [[nodiscard]] int64_t room() const { return context_ - past_; }

 private:
  Session session_;
  int64_t past_symbol_, skip_symbol_, context_;
  int64_t past_ = 0;
  Tensor logits_;
};

}  // namespace ingot::cpu

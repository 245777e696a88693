#pragma once

#include "backends/cpu/text/token_runner.h"
#include "core/text/metadata.h"

namespace ingot::cpu {

/// A language model and the tokens that its caches hold. Prefill and decode are one program: its symbol `past` says
/// where the new tokens go, and `skip` how many of them need no logits.
class Decoder {
 public:
  /// Refuses another kind of model.
  Decoder(Model& model, const text::Metadata& vocabulary, int threads);

  /// Returns the logits after a whole text of at least one token. They hold until the next call. The start that it
  /// shares with the tokens so far is not read again.
  std::span<const float> prefill(std::span<const int64_t> text);
  std::span<const float> decode(int64_t token) { return append({&token, 1}); }
  void restart() { tokens_.clear(); }

  /// How many of the first tokens of `text` prefill() need not read.
  [[nodiscard]] int64_t reusable(std::span<const int64_t> text) const;
  [[nodiscard]] std::span<const int64_t> tokens() const { return tokens_; }
  [[nodiscard]] int64_t context() const { return context_; }
  [[nodiscard]] int64_t room() const { return context_ - std::ssize(tokens_); }

 private:
  std::span<const float> append(std::span<const int64_t> tokens);

  int64_t context_, most_rewind_, most_in_a_run_;
  /// A model for one token at a time has none to skip.
  bool skips_;
  TokenRunner runner_;
  std::vector<int64_t> tokens_;
  /// The most tokens that the caches have held since they were last empty.
  int64_t furthest_ = 0;
};

}  // namespace ingot::cpu

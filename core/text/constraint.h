#pragma once

#include "core/text/grammar.h"
#include "core/text/tokenizer.h"

namespace ingot::text {

/// Holds an answer to a grammar, token by token. It allows only tokens after which the text can still be completed in
/// those that are left, so an answer ends in time.
class Constraint {
 public:
  /// `pieces` are the tokens' bytes. All three must outlive this.
  Constraint(Reading start, const Tokenizer& tokenizer, const std::vector<std::string>& pieces)
      : reading_(std::move(start)), tokenizer_(tokenizer), pieces_(pieces) {}

  /// `left` counts the tokens that may follow this one.
  [[nodiscard]] bool allows(int64_t token, int64_t left) const;
  /// The logits, with −∞ for the tokens that it does not allow.
  [[nodiscard]] std::vector<float> masked(std::span<const float> logits, int64_t left) const;
  void take(int64_t token) { reading_ = reading_.after(pieces_[token]); }

  [[nodiscard]] bool is_met() const { return reading_.missing() == 0; }
  [[nodiscard]] bool can_go_on() const { return reading_.next_bytes().any(); }

 private:
  Reading reading_;
  const Tokenizer& tokenizer_;
  const std::vector<std::string>& pieces_;
};

}  // namespace ingot::text

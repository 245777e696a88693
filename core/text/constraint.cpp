#include "core/text/constraint.h"

#include <cmath>

namespace ingot::text {

bool Constraint::allows(int64_t token, int64_t left) const {
  if (tokenizer_.ends_text(token)) return is_met();
  if (token >= std::ssize(pieces_) || pieces_[token].empty()) return false;
  // Any byte is a token. Where that would not be quick enough, the text must at least get closer to its end.
  return reading_.after(pieces_[token]).missing() <=
         std::max(std::min(left, Grammar::kEndless - 1), reading_.missing() - 1);
}

std::vector<float> Constraint::masked(std::span<const float> logits, int64_t left) const {
  const std::bitset<256> next = reading_.next_bytes();
  std::vector<float> kept(logits.size(), -INFINITY);
  for (int64_t token = 0; token < std::min(std::ssize(logits), std::ssize(pieces_)); ++token) {
    const std::string& piece = pieces_[token];
    const bool may_fit = piece.empty() || is_met() || next[static_cast<uint8_t>(piece[0])];
    if (may_fit && allows(token, left)) kept[token] = logits[token];
  }
  return kept;
}

}  // namespace ingot::text

#pragma once

#include <functional>

#include "backends/cpu/text/decoder.h"
#include "backends/cpu/text/flags.h"
#include "core/text/chat.h"
#include "core/text/constraint.h"
#include "core/text/sampler.h"

namespace ingot::cpu {

struct Pace {
  int64_t tokens = 0;
  double seconds = 0;
};

struct Answer {
  std::string text;
  /// The context was full, or there were too few tokens for the schema.
  bool is_cut_off = false;
  int64_t dropped_turns = 0;
  Pace prefill, decode;
};

/// Gets each piece of an answer, in whole characters. Returns false to end the answer there.
using Listener = std::function<bool(const std::string& piece)>;

/// Writes text with a language model. The model, the tokenizer and the flags must outlive it.
class Writer {
 public:
  Writer(Model& model, const text::Tokenizer& tokenizer, const TextFlags& flags);

  /// Takes the flags' sampling settings anew, and starts from their seed.
  void reset_sampler();
  void clear_cache() { decoder_.restart(); }
  [[nodiscard]] int64_t context() const { return decoder_.context(); }
  [[nodiscard]] const text::Sampling& sampling() const { return sampling_; }

  Answer complete(const text::Tokens& prompt, const Listener& listener) { return write(prompt, nullptr, listener); }
  /// Adds the answer to the chat. Where the context fills, the chat loses its oldest turns.
  Answer reply(text::Chat& chat, const Listener& listener);

 private:
  Answer write(text::Tokens prompt, text::Chat* chat, const Listener& listener);
  /// Drops turns until the prompt and `more` tokens leave a good part of the context free. Returns how many.
  int64_t make_room(text::Chat* chat, text::Tokens& prompt, int64_t more) const;
  std::span<const float> read(const text::Tokens& prompt, const text::Tokens& written, Pace& pace);
  int64_t pick(std::span<const float> logits, const std::optional<text::Constraint>& constraint, int64_t left);

  const text::Tokenizer& tokenizer_;
  const TextFlags& flags_;
  text::Sampling sampling_;
  text::Sampler sampler_;
  Decoder decoder_;
  /// Each token's bytes, once a schema has needed them.
  std::vector<std::string> pieces_;
};

inline constexpr const char* kMoreContext = "compile the model with a larger --context";

}  // namespace ingot::cpu

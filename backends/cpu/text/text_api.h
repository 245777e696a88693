// What the C API's text functions do, for compiled libraries and for tapes.
#pragma once

#include "backends/cpu/text/embedder.h"
#include "backends/cpu/text/writer.h"

namespace ingot::cpu {

/// Nothing here throws, but for the constructor. Each failure leaves its cause in error().
class TextApi {
 public:
  using Callback = int (*)(const char* piece, size_t bytes, void* user);

  TextApi(Model& model, int threads);
  TextApi(const TextApi&) = delete;
  TextApi& operator=(const TextApi&) = delete;

  int set(const char* name, const char* value);
  void reset_options();
  int64_t tokenize(const char* text, int64_t* tokens, size_t capacity);
  int64_t embed(const char* text, float* vector, size_t capacity);
  int generate(const char* prompt, Callback callback, void* user);
  int add_message(const char* role, const char* content);
  int chat(const char* question, Callback callback, void* user);
  void clear_chat() { chat_.reset(); }
  [[nodiscard]] int64_t dropped_turns() const { return dropped_turns_; }
  [[nodiscard]] const char* error() const { return error_.c_str(); }

 private:
  int status_of(const std::function<void()>& body);
  Writer& writer();
  text::Chat& conversation() { return chat_ ? *chat_ : chat_.emplace(tokenizer_); }
  void require_whole(const Answer& answer);

  Model& model_;
  const text::Tokenizer tokenizer_;
  TextFlags flags_;
  std::optional<Writer> writer_;
  std::optional<Embedder> embedder_;
  std::optional<text::Chat> chat_;
  int64_t dropped_turns_ = 0;
  std::string error_;
};

/// Refuses a model without one.
text::Tokenizer tokenizer_of(const Model& model);
/// The tokens of a plain text, framed as the model expects unless the flags say `raw`.
text::Tokens plain_tokens(const text::Tokenizer& tokenizer, std::string_view text, const TextFlags& flags);
std::string why_cut_off(const TextFlags& flags, int64_t context);

}  // namespace ingot::cpu

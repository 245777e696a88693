#include "backends/cpu/text/text_api.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

std::string given(const char* text) {
  if (text == nullptr) throw Error(Status::invalid, "a text is null");
  return text;
}

/// Returns how many there are, which may be more than fit.
template <class T>
int64_t copy_if_room(const std::vector<T>& values, T* to, size_t capacity) {
  if (to != nullptr && values.size() <= capacity) std::ranges::copy(values, to);
  return std::ssize(values);
}

Listener listener_for(TextApi::Callback callback, void* user) {
  return
      [=](const std::string& piece) { return callback == nullptr || callback(piece.c_str(), piece.size(), user) == 0; };
}

}  // namespace

text::Tokenizer tokenizer_of(const Model& model) {
  const List<char> vocabulary = model.vocabulary();
  if (vocabulary.count == 0)
    throw Error(Status::invalid,
                "this model has no tokenizer, so it takes no text; an ONNX decoder needs tokenizer.json beside it, and "
                "--keep-state auto for a tape or a library");
  return text::Tokenizer({vocabulary.begin(), vocabulary.end()});
}

text::Tokens plain_tokens(const text::Tokenizer& tokenizer, std::string_view text, const TextFlags& flags) {
  return flags.raw ? tokenizer.encode(text, false) : tokenizer.framed(tokenizer.encode(text, true));
}

std::string why_cut_off(const TextFlags& flags, int64_t context) {
  if (flags.schema)
    return "the answer is cut off, as the schema needs more tokens than --max-tokens and the context leave";
  return "the answer is cut off, as the context of " + std::to_string(context) + " tokens is full; " + kMoreContext;
}

TextApi::TextApi(Model& model, int threads) : model_(model), tokenizer_(tokenizer_of(model)) {
  flags_.threads = threads;
  if (gives_embeddings(model.signature())) {
    embedder_.emplace(model, threads);
  } else {
    writer();
  }
}

Writer& TextApi::writer() { return writer_ ? *writer_ : writer_.emplace(model_, tokenizer_, flags_); }

int TextApi::status_of(const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const Error& error) {
    error_ = error.what();
    return static_cast<int>(error.status());
  } catch (const std::exception& error) {
    error_ = error.what();
    return static_cast<int>(Status::invalid);
  }
}

void TextApi::require_whole(const Answer& answer) {
  dropped_turns_ += answer.dropped_turns;
  if (answer.is_cut_off) throw Error(Status::check_failed, why_cut_off(flags_, writer().context()));
}

int TextApi::set(const char* name, const char* value) {
  return status_of([&] {
    TextFlags changed = flags_;
    set_text_option(changed, given(name), value != nullptr ? value : "");
    flags_ = changed;
    if (writer_) writer_->reset_sampler();
  });
}

void TextApi::reset_options() {
  flags_ = {.threads = flags_.threads};
  if (writer_) writer_->reset_sampler();
}

int64_t TextApi::tokenize(const char* text, int64_t* tokens, size_t capacity) {
  int64_t count = -1;
  status_of([&] { count = copy_if_room(plain_tokens(tokenizer_, given(text), flags_), tokens, capacity); });
  return count;
}

int64_t TextApi::embed(const char* text, float* vector, size_t capacity) {
  int64_t count = -1;
  status_of([&] {
    Embedder& embedder = embedder_ ? *embedder_ : embedder_.emplace(model_, static_cast<int>(flags_.threads));
    count = copy_if_room(embedder.embed(plain_tokens(tokenizer_, given(text), flags_), flags_), vector, capacity);
  });
  return count;
}

int TextApi::generate(const char* prompt, Callback callback, void* user) {
  return status_of([&] {
    require_whole(writer().complete(plain_tokens(tokenizer_, given(prompt), flags_), listener_for(callback, user)));
  });
}

int TextApi::add_message(const char* role, const char* content) {
  return status_of([&] {
    // Templates write a role as it is, so any other text could spell a control token.
    constexpr std::string_view kRoles[] = {"system", "user", "assistant", "tool", "developer"};
    if (std::ranges::count(kRoles, given(role)) == 0)
      throw Error(Status::invalid, "the role is system, user, assistant, tool or developer, not " + given(role));
    conversation().add({role, given(content)});
  });
}

int TextApi::chat(const char* question, Callback callback, void* user) {
  return status_of([&] {
    // A question that fails leaves the conversation as it was.
    text::Chat longer = conversation();
    if (question != nullptr) longer.add({"user", question});
    const Answer answer = writer().reply(longer, listener_for(callback, user));
    chat_.emplace(std::move(longer));
    require_whole(answer);
  });
}

}  // namespace ingot::cpu

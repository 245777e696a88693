#include "backends/cpu/text/generate.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include "backends/cpu/text/decoder.h"
#include "core/base/error.h"
#include "core/text/chat.h"

namespace ingot::cpu {
namespace {

using Clock = std::chrono::steady_clock;

struct Pace {
  int64_t tokens = 0;
  double per_second = 0;

  void keep_best(int64_t count, Clock::time_point start) {
    tokens = count;
    per_second =
        std::max(per_second, static_cast<double>(count) / std::chrono::duration<double>(Clock::now() - start).count());
  }
};

class Writer {
 public:
  Writer(Model& model, const TextFlags& flags, const text::Tokenizer& tokenizer)
      : flags_(flags),
        tokenizer_(tokenizer),
        sampler_(flags.sampling),
        decoder_(model, flags.threads > 0 ? static_cast<int>(flags.threads) : available_threads()) {}

  void answer(const text::Tokens& prompt) {
    prefill_ = decode_ = {};
    for (int64_t round = 1; round < flags_.repeat; ++round) {
      continue_from(prompt, false);
      decoder_.restart();
      unread_.clear();
      sampler_ = text::Sampler(flags_.sampling);
    }
    continue_from(prompt, true);
    std::puts("");
    std::fflush(stdout);
    if (decoder_.room() == 0)
      std::fprintf(stderr, "warning: the context of %ld tokens is full; raise it with --context\n", decoder_.context());
    if (flags_.quiet) return;
    std::fprintf(stderr, "prefill: %ld tokens, %.1f tokens/s; decode: %ld tokens, %.1f tokens/s\n", prefill_.tokens,
                 prefill_.per_second, decode_.tokens, decode_.per_second);
  }

 private:
  void continue_from(text::Tokens prompt, bool shows) {
    prompt.insert(prompt.begin(), unread_.begin(), unread_.end());
    unread_.clear();
    if (prompt.empty()) throw Error(Status::invalid, "the prompt is empty, and the model has no start token");
    if (std::ssize(prompt) > decoder_.room()) {
      throw Error(Status::invalid, "the prompt has " + std::to_string(prompt.size()) +
                                       " tokens, and the context has room for " + std::to_string(decoder_.room()) +
                                       "; raise it with --context");
    }
    Clock::time_point start = Clock::now();
    std::span<const float> logits = decoder_.prefill(prompt);
    prefill_.keep_best(std::ssize(prompt), start);

    start = Clock::now();
    std::string pending;
    int64_t steps = 0;
    for (;; ++steps) {
      const int64_t token = sampler_.pick(logits);
      if (!flags_.ignore_end && tokenizer_.ends_text(token)) break;
      pending += tokenizer_.decode(token);
      if (steps == 0 && flags_.chat && tokenizer_.adds_space() && pending.starts_with(' ')) pending.erase(0, 1);
      if (const std::string whole = text::take_whole_characters(pending); shows) std::cout << whole << std::flush;
      if (steps + 1 == flags_.max_tokens || decoder_.room() == 0) {
        unread_ = {token};
        break;
      }
      logits = decoder_.decode(token);
    }
    decode_.keep_best(steps, start);
  }

  const TextFlags& flags_;
  const text::Tokenizer& tokenizer_;
  text::Sampler sampler_;
  Decoder decoder_;
  /// The last token of an answer that was cut short, which the model has yet to see.
  text::Tokens unread_;
  Pace prefill_, decode_;
};

bool read_turn(std::string& line) {
  do {
    if (isatty(STDIN_FILENO) != 0) std::fputs("> ", stderr);
    if (!std::getline(std::cin, line)) return false;
    if (line.ends_with('\r')) line.pop_back();
  } while (line.empty());
  return true;
}

}  // namespace

text::Tokens first_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags, const std::string& prompt) {
  if (flags.raw) return tokenizer.encode(prompt, false);
  return tokenizer.framed(
      tokenizer.encode(flags.chat ? text::ChatFormat(tokenizer).first_turn(flags.system, prompt) : prompt, true));
}

void generate_text(Model& model, const TextFlags& flags) {
  const List<char> vocabulary = model.vocabulary();
  if (vocabulary.count == 0) throw Error(Status::invalid, "this model has no tokenizer, so it cannot write text");
  const text::Tokenizer tokenizer({vocabulary.begin(), vocabulary.end()});
  Writer writer(model, flags, tokenizer);
  if (flags.prompt) return writer.answer(first_tokens(tokenizer, flags, *flags.prompt));
  const text::ChatFormat chat(tokenizer);
  std::string line;
  for (bool is_first = true; read_turn(line); is_first = false) {
    writer.answer(is_first ? first_tokens(tokenizer, flags, line) : tokenizer.encode(chat.next_turn(line), true));
  }
}

}  // namespace ingot::cpu

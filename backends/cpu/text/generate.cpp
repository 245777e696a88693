#include "backends/cpu/text/generate.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include "backends/cpu/text/decoder.h"
#include "core/base/error.h"
#include "core/text/chat.h"
#include "core/text/sampler.h"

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
        sampling_(tokenizer.metadata(), flags.sampling),
        sampler_(sampling_),
        decoder_(model, flags.threads > 0 ? static_cast<int>(flags.threads) : available_threads()) {}

  /// Prints the answer, and returns it.
  std::string answer(const text::Tokens& prompt) {
    if (prompt.empty()) throw Error(Status::invalid, "the prompt is empty, and the model has no start token");
    if (std::ssize(prompt) > decoder_.context()) {
      throw Error(Status::invalid, "the prompt has " + std::to_string(prompt.size()) +
                                       " tokens, and the context has room for " + std::to_string(decoder_.context()) +
                                       "; " + kMoreContext);
    }
    prefill_ = decode_ = {};
    for (int64_t round = 1; round < flags_.repeat; ++round) {
      continue_from(prompt, false);
      decoder_.restart();
      sampler_ = text::Sampler(sampling_);
    }
    Answer result = continue_from(prompt, true);
    std::puts("");
    std::fflush(stdout);
    if (result.is_cut_off) {
      std::fprintf(stderr, "warning: the answer is cut off, as the context of %ld tokens is full; %s\n",
                   decoder_.context(), kMoreContext);
    }
    if (!flags_.quiet) {
      std::fprintf(stderr, "prefill: %ld tokens, %.1f tokens/s; decode: %ld tokens, %.1f tokens/s\n", prefill_.tokens,
                   prefill_.per_second, decode_.tokens, decode_.per_second);
    }
    return std::move(result.text);
  }

 private:
  static constexpr const char* kMoreContext = "give the GGUF file a larger --context";

  struct Answer {
    std::string text;
    bool is_cut_off = false;
  };

  Answer continue_from(const text::Tokens& prompt, bool shows) {
    const int64_t unread = std::ssize(prompt) - decoder_.reusable(prompt);
    Clock::time_point start = Clock::now();
    std::span<const float> logits = decoder_.prefill(prompt);
    prefill_.keep_best(unread, start);

    start = Clock::now();
    Answer result;
    std::string pending;
    int64_t steps = 0;
    for (;; ++steps) {
      const int64_t token = sampler_.pick(logits, decoder_.tokens());
      if (!flags_.ignore_end && tokenizer_.ends_text(token)) break;
      pending += tokenizer_.decode(token);
      if (steps == 0 && flags_.chat && tokenizer_.adds_space() && pending.starts_with(' ')) pending.erase(0, 1);
      const std::string whole = text::take_whole_characters(pending);
      result.text += whole;
      if (shows) std::cout << whole << std::flush;
      if (steps + 1 == flags_.max_tokens) break;
      result.is_cut_off = decoder_.room() == 0;
      if (result.is_cut_off) break;
      logits = decoder_.decode(token);
    }
    decode_.keep_best(steps, start);
    return result;
  }

  const TextFlags& flags_;
  const text::Tokenizer& tokenizer_;
  text::Sampling sampling_;
  text::Sampler sampler_;
  Decoder decoder_;
  Pace prefill_, decode_;
};

bool read_turn(std::string& line) {
  do {
    if (isatty(STDIN_FILENO) != 0) std::fputs("> ", stderr);
    if (!std::getline(std::cin, line)) return false;
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
  } while (line.empty());
  return true;
}

/// The text is a JSON string, so that it is one line and its white space shows.
void log_prompt(std::string_view prompt, const text::Tokens& tokens) {
  std::string lines = "prompt: \"";
  for (const char byte : prompt) {
    char escape[8] = {'\\', byte == '\n' ? 'n' : byte};
    const bool is_control = static_cast<uint8_t>(byte) < ' ';
    if (is_control && byte != '\n') std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<uint8_t>(byte));
    is_control || byte == '"' || byte == '\\' ? lines += escape : lines += byte;
  }
  lines += "\"\nids:";
  for (const int64_t token : tokens) lines += " " + std::to_string(token);
  std::fprintf(stderr, "%s\n", lines.c_str());
}

text::Tokens turn_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags, text::Chat& chat,
                         const std::string& question) {
  const text::QuotedText prompt = chat.ask(question);
  text::Tokens tokens = tokenizer.encode(prompt);
  if (flags.verbose) log_prompt(prompt.bytes, tokens);
  return tokens;
}

}  // namespace

text::Tokens prompt_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags) {
  const std::string prompt = flags.prompt.value_or("");
  if (flags.chat) {
    text::Chat chat(tokenizer, flags.system);
    return turn_tokens(tokenizer, flags, chat, prompt);
  }
  text::Tokens tokens = flags.raw ? tokenizer.encode(prompt, false) : tokenizer.framed(tokenizer.encode(prompt, true));
  if (flags.verbose) log_prompt(prompt, tokens);
  return tokens;
}

void generate_text(Model& model, const TextFlags& flags) {
  const List<char> vocabulary = model.vocabulary();
  if (vocabulary.count == 0) throw Error(Status::invalid, "this model has no tokenizer, so it cannot write text");
  const text::Tokenizer tokenizer({vocabulary.begin(), vocabulary.end()});
  Writer writer(model, flags, tokenizer);
  if (flags.prompt) {
    writer.answer(prompt_tokens(tokenizer, flags));
    return;
  }
  text::Chat chat(tokenizer, flags.system);
  for (std::string line; read_turn(line);) chat.record_answer(writer.answer(turn_tokens(tokenizer, flags, chat, line)));
}

}  // namespace ingot::cpu

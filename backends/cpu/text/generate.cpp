#include "backends/cpu/text/generate.h"

#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <utility>

#include "backends/cpu/text/text_api.h"
#include "core/base/error.h"
#include "core/text/json.h"

namespace ingot::cpu {
namespace {

bool read_line(std::string& line, const char* invitation) {
  if (isatty(STDIN_FILENO) != 0) std::fputs(invitation, stderr);
  if (!std::getline(std::cin, line)) return false;
  if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (line.ends_with('\r')) line.pop_back();
  return true;
}

/// A message is one line, or goes on after a backslash, or stands between two lines of three quotes.
bool read_message(std::string& message) {
  constexpr std::string_view kFence = R"(""")";
  do {
    if (!read_line(message, "> ")) return false;
  } while (message.empty());
  std::string line;
  if (message == kFence) {
    message.clear();
    for (const char* between = ""; read_line(line, ". ") && line != kFence; between = "\n") message += between + line;
    return true;
  }
  for (line = message; line.ends_with('\\') && read_line(line, ". "); message += line) message.back() = '\n';
  return true;
}

void log_prompt(std::string_view prompt, const text::Tokens& tokens) {
  std::string lines = "prompt: " + text::in_quotes(prompt) + "\nids:";
  for (const int64_t token : tokens) lines += " " + std::to_string(token);
  std::fprintf(stderr, "%s\n", lines.c_str());
}

text::Chat new_chat(const text::Tokenizer& tokenizer, const TextFlags& flags) {
  text::Chat chat(tokenizer);
  if (flags.system) chat.add({"system", *flags.system});
  if (flags.prompt) chat.add({"user", *flags.prompt});
  return chat;
}

text::Tokens chat_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags, const text::Chat& chat) {
  const text::QuotedText prompt = chat.prompt();
  text::Tokens tokens = tokenizer.encode(prompt);
  if (flags.verbose) log_prompt(prompt.bytes, tokens);
  return tokens;
}

bool print_piece(const std::string& piece) { return static_cast<bool>(std::cout << piece << std::flush); }

void report(const Answer& answer, const TextFlags& flags, const Writer& writer) {
  std::puts("");
  std::fflush(stdout);
  if (answer.dropped_turns > 0) {
    std::fprintf(stderr, "warning: the context of %ld tokens was full, so the chat has dropped its oldest %s\n",
                 writer.context(),
                 answer.dropped_turns == 1 ? "turn" : (std::to_string(answer.dropped_turns) + " turns").c_str());
  }
  if (answer.is_cut_off && flags.schema) throw Error(Status::check_failed, why_cut_off(flags, writer.context()));
  if (answer.is_cut_off) std::fprintf(stderr, "warning: %s\n", why_cut_off(flags, writer.context()).c_str());
  if (flags.quiet) return;
  const auto speed = [](Pace pace) { return static_cast<double>(pace.tokens) / pace.seconds; };
  std::fprintf(stderr, "prefill: %ld tokens, %.1f tokens/s; decode: %ld tokens, %.1f tokens/s\n", answer.prefill.tokens,
               speed(answer.prefill), answer.decode.tokens, speed(answer.decode));
}

/// With the best speeds of all rounds.
Answer answer_prompt(Writer& writer, const text::Tokenizer& tokenizer, const TextFlags& flags) {
  const text::Tokens prompt = prompt_tokens(tokenizer, flags);
  Answer best;
  for (int64_t round = 1; round <= flags.repeat; ++round) {
    if (round > 1) {
      writer.clear_cache();
      writer.reset_sampler();
    }
    const Listener listener = [&](const std::string& piece) { return round < flags.repeat || print_piece(piece); };
    std::optional<text::Chat> chat = flags.chat ? std::optional(new_chat(tokenizer, flags)) : std::nullopt;
    Answer answer = chat ? writer.reply(*chat, listener) : writer.complete(prompt, listener);
    for (Pace Answer::*const stage : {&Answer::prefill, &Answer::decode}) {
      const auto [tokens, seconds] = answer.*stage;
      if (static_cast<double>((best.*stage).tokens) * seconds > static_cast<double>(tokens) * (best.*stage).seconds)
        answer.*stage = best.*stage;
    }
    best = answer;
  }
  return best;
}

void write_answers(Model& model, const text::Tokenizer& tokenizer, const TextFlags& flags) {
  Writer writer(model, tokenizer, flags);
  if (flags.verbose && !flags.sampling.seed && writer.sampling().temperature > 0)
    std::fprintf(stderr, "seed: %lu\n", writer.sampling().seed);
  if (flags.prompt) return report(answer_prompt(writer, tokenizer, flags), flags, writer);
  text::Chat chat = new_chat(tokenizer, flags);
  for (std::string message; read_message(message);) {
    chat.add({"user", message});
    if (flags.verbose) chat_tokens(tokenizer, flags, chat);
    report(writer.reply(chat, print_piece), flags, writer);
  }
}

void print_embeddings(Model& model, const text::Tokenizer& tokenizer, TextFlags flags) {
  Embedder embedder(model, static_cast<int>(flags.threads));
  const auto print = [&] {
    const char* before = "[";
    for (const float value : embedder.embed(prompt_tokens(tokenizer, flags), flags))
      std::printf("%s%.9g", std::exchange(before, ", "), value);
    std::puts("]");
    std::fflush(stdout);
  };
  if (flags.prompt) return print();
  for (int64_t line = 1; read_line(flags.prompt.emplace(), "> "); ++line)
    in_context("line " + std::to_string(line), print);
}

}  // namespace

text::Tokens prompt_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags) {
  if (flags.chat) return chat_tokens(tokenizer, flags, new_chat(tokenizer, flags));
  const std::string prompt = flags.prompt.value_or("");
  text::Tokens tokens = plain_tokens(tokenizer, prompt, flags);
  if (flags.verbose) log_prompt(prompt, tokens);
  return tokens;
}

void run_text_command(Model& model, const TextFlags& flags) {
  const text::Tokenizer tokenizer = tokenizer_of(model);
  flags.command == TextCommand::embed ? print_embeddings(model, tokenizer, flags)
                                      : write_answers(model, tokenizer, flags);
}

}  // namespace ingot::cpu

#include "backends/cpu/text/writer.h"

#include <chrono>

#include "core/base/error.h"
#include "core/text/answer_text.h"

namespace ingot::cpu {
namespace {

double now_in_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Writer::Writer(Model& model, const text::Tokenizer& tokenizer, const TextFlags& flags)
    : tokenizer_(tokenizer),
      flags_(flags),
      sampling_(tokenizer.metadata(), flags.sampling),
      sampler_(sampling_),
      decoder_(model, tokenizer.metadata(), static_cast<int>(flags.threads)) {}

void Writer::reset_sampler() {
  sampler_ = text::Sampler(sampling_ = text::Sampling(tokenizer_.metadata(), flags_.sampling));
}

Answer Writer::reply(text::Chat& chat, const Listener& listener) {
  Answer answer = write(tokenizer_.encode(chat.prompt()), &chat, listener);
  chat.add({"assistant", answer.text});
  return answer;
}

int64_t Writer::make_room(text::Chat* chat, text::Tokens& prompt, int64_t more) const {
  // Each drop means reading the whole chat again, so it had better last.
  int64_t dropped = 0;
  for (; chat != nullptr && std::ssize(prompt) + more > context() * 3 / 4 && chat->drop_oldest_turn(); ++dropped)
    prompt = tokenizer_.encode(chat->prompt());
  return dropped;
}

std::span<const float> Writer::read(const text::Tokens& prompt, const text::Tokens& written, Pace& pace) {
  text::Tokens all = prompt;
  all.insert(all.end(), written.begin(), written.end());
  if (all.empty()) throw Error(Status::invalid, "the prompt is empty, and the model has no start token");
  if (std::ssize(all) > context()) {
    throw Error(Status::invalid, "the prompt has " + std::to_string(all.size()) +
                                     " tokens, and the context has room for " + std::to_string(context()) + "; " +
                                     kMoreContext);
  }
  pace.tokens += std::ssize(all) - decoder_.reusable(all);
  const double start = now_in_seconds();
  const std::span<const float> logits = decoder_.prefill(all);
  pace.seconds += now_in_seconds() - start;
  return logits;
}

int64_t Writer::pick(std::span<const float> logits, const std::optional<text::Constraint>& constraint, int64_t left) {
  // To test one token is far cheaper than to test all, and most pass.
  const int64_t token = sampler_.pick(logits, decoder_.tokens());
  if (!constraint || constraint->allows(token, left)) return token;
  const int64_t allowed = sampler_.pick(constraint->masked(logits, left), decoder_.tokens());
  if (!constraint->allows(allowed, left)) throw Error(Status::invalid, "the model has no token that the schema allows");
  return allowed;
}

Answer Writer::write(text::Tokens prompt, text::Chat* chat, const Listener& listener) {
  const double start = now_in_seconds();
  Answer answer;
  std::optional<text::Constraint> constraint;
  if (flags_.schema) {
    while (std::ssize(pieces_) < tokenizer_.size()) pieces_.push_back(tokenizer_.decode(std::ssize(pieces_)));
    constraint.emplace(flags_.schema->start(), tokenizer_, pieces_);
  }
  // Under a schema, the room is made first, since the answer must know where to end.
  if (std::ssize(prompt) >= context() || constraint) answer.dropped_turns += make_room(chat, prompt, 0);
  text::Tokens written;
  text::AnswerText shown(flags_.stops);
  const auto pass_on = [&](const std::string& piece) { return piece.empty() || listener(piece); };
  bool is_wanted = true;
  for (std::span<const float> logits = read(prompt, written, answer.prefill);;) {
    const int64_t most = flags_.max_tokens > 0 ? flags_.max_tokens - std::ssize(written) - 1 : INT64_MAX;
    const int64_t token = pick(logits, constraint, std::min(most, decoder_.room()));
    if (!flags_.ignore_end && tokenizer_.ends_text(token)) break;
    std::string bytes = tokenizer_.decode(token);
    if (written.empty() && chat != nullptr && tokenizer_.adds_space() && bytes.starts_with(' ')) bytes.erase(0, 1);
    written.push_back(token);
    if (constraint) constraint->take(token);
    is_wanted = pass_on(shown.add(bytes));
    if (!is_wanted || shown.is_stopped() || most == 0 || (constraint && !constraint->can_go_on())) break;
    if (decoder_.room() > 0) {
      logits = decoder_.decode(token);
      ++answer.decode.tokens;
      continue;
    }
    answer.dropped_turns += make_room(chat, prompt, std::ssize(written));
    answer.is_cut_off = std::ssize(prompt) + std::ssize(written) > context();
    if (answer.is_cut_off) break;
    logits = read(prompt, written, answer.prefill);
  }
  if (is_wanted) pass_on(shown.finish());
  if (constraint) answer.is_cut_off = is_wanted && !constraint->is_met();
  answer.text = shown.text();
  answer.decode.seconds = now_in_seconds() - start - answer.prefill.seconds;
  return answer;
}

}  // namespace ingot::cpu

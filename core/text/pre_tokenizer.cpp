#include "core/text/pre_tokenizer.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::text {
namespace {

using Chars = std::span<const Char>;

bool is_letter(const Char& c) { return c.is_letter(); }
bool is_number(const Char& c) { return c.kind == CharClass::number; }
bool is_space(const Char& c) { return c.kind == CharClass::space; }
bool is_other(const Char& c) { return !is_letter(c) && !is_number(c) && !is_space(c); }
bool is_newline(const Char& c) { return c.code == '\r' || c.code == '\n'; }
bool may_lead_word(const Char& c) { return !is_newline(c) && !is_letter(c) && !is_number(c); }

/// Where the run of characters that pass `test` ends.
template <class Test>
size_t skip(Chars text, size_t at, Test test, size_t limit = SIZE_MAX) {
  while (at < std::min(text.size(), limit) && test(text[at])) ++at;
  return at;
}

/// Such a run after an optional space.
template <class Test>
size_t spaced_run(Chars text, Test test) {
  const size_t start = text[0].code == ' ' ? 1 : 0;
  const size_t end = skip(text, start, test);
  return end > start ? end : 0;
}

size_t contraction(Chars text, bool any_case) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    const auto same = [&](char wanted, const Char& c) {
      return c.code == static_cast<char32_t>(wanted) ||
             (any_case && wanted != '\'' && c.code == static_cast<char32_t>(wanted - 'a' + 'A'));
    };
    if (text.size() >= ending.size() && std::equal(ending.begin(), ending.end(), text.begin(), same))
      return ending.size();
  }
  return 0;
}

/// Leaves the last of several spaces to the word that follows.
size_t spaces(Chars text) {
  const size_t end = skip(text, 0, is_space);
  return end > 1 && end < text.size() ? end - 1 : end;
}

size_t gpt2_word(Chars text) {
  if (const size_t length = contraction(text, false)) return length;
  for (const auto test : {is_letter, is_number, is_other}) {
    if (const size_t length = spaced_run(text, test)) return length;
  }
  return spaces(text);
}

/// What is not letters, in the expressions since GPT-4's.
size_t digits_signs_or_spaces(Chars text, size_t most_digits, bool slash_trails) {
  if (const size_t length = skip(text, 0, is_number, most_digits)) return length;
  if (const size_t length = spaced_run(text, is_other)) {
    return skip(text, length, [&](const Char& c) { return is_newline(c) || (slash_trails && c.code == '/'); });
  }
  size_t end = skip(text, 0, is_space);
  while (end > 0 && !is_newline(text[end - 1])) --end;
  return end > 0 ? end : spaces(text);
}

template <size_t MostDigits>
size_t gpt4_word(Chars text) {
  if (const size_t length = contraction(text, true)) return length;
  const size_t start = may_lead_word(text[0]) ? 1 : 0;
  const size_t end = skip(text, start, is_letter);
  return end > start ? end : digits_signs_or_spaces(text, MostDigits, false);
}

/// Capitals, then small letters. Marks and letters without case count as either.
size_t cased_letters(Chars text, size_t start) {
  const auto is_either = [](const Char& c) { return c.kind == CharClass::caseless || c.kind == CharClass::mark; };
  const size_t capitals = skip(text, start, [&](const Char& c) { return c.kind == CharClass::upper || is_either(c); });
  for (size_t at = capitals + 1; at-- > start;) {
    const size_t end = skip(text, at, [&](const Char& c) { return c.kind == CharClass::lower || is_either(c); });
    if (end > at) return end;
  }
  return capitals > start ? capitals : 0;
}

template <size_t MostDigits, bool KeepsContractions>
size_t cased_word(Chars text) {
  size_t length = may_lead_word(text[0]) ? cased_letters(text, 1) : 0;
  if (length == 0) length = cased_letters(text, 0);
  if (length == 0) return digits_signs_or_spaces(text, MostDigits, true);
  return length + (KeepsContractions ? contraction(text.subspan(length), true) : 0);
}

template <size_t Most>
size_t digits(Chars text) {
  return skip(text, 0, is_number, Most);
}

size_t three_digits(Chars text) {
  return skip(
             text, 0, [](const Char& c) { return c.code >= '0' && c.code <= '9'; }, 3) == 3
             ? 3
             : 0;
}

size_t punctuation(Chars text) {
  return skip(text, 0, [](const Char& c) {
    return c.kind == CharClass::punctuation ||
           std::u32string_view(U"$+<=>^~|").find(c.code) != std::u32string_view::npos;
  });
}

/// What lies between matches is a piece too.
void cut(Chars text, PreTokenizer::Matcher match, std::vector<Chars>& pieces) {
  for (size_t at = 0; !text.empty();) {
    const size_t length = at < text.size() ? match(text.subspan(at)) : 0;
    if (length == 0 && at++ < text.size()) continue;
    at = std::min(at, text.size());
    if (at > 0) pieces.push_back(text.first(at));
    if (length > 0) pieces.push_back(text.subspan(at, length));
    text = text.subspan(at + length);
    at = 0;
  }
}

}  // namespace

PreTokenizer PreTokenizer::named(std::string_view name) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (is_any({"gpt-2", "phi-2", "mpt", "olmo"})) return {{gpt2_word}};
  if (is_any({"smollm", "starcoder", "refact", "command-r"})) return {{digits<1>, gpt2_word}};
  if (is_any({"llama3", "llama-v3", "llama-bpe", "falcon3"})) return {{gpt4_word<3>}, true, true};
  if (is_any({"smaug-bpe", "dbrx"})) return {{gpt4_word<3>}};
  if (is_any({"qwen2", "deepseek-r1-qwen", "stablelm2"})) return {{gpt4_word<1>}};
  if (name == "gpt-4o") return {{cased_word<3, true>}};
  if (name == "tekken") return {{cased_word<1, false>}, true, true};
  if (name == "default") return {{punctuation, gpt2_word, digits<SIZE_MAX>, three_digits}};
  throw Error(Status::unsupported, "the pre-tokenizer " + std::string(name) + " (tokenizer.ggml.pre) is not supported");
}

std::vector<std::string_view> PreTokenizer::split(Chars text) const {
  std::vector<Chars> pieces{text};
  for (const Matcher match : stages) {
    std::vector<Chars> finer;
    for (const Chars piece : pieces) cut(piece, match, finer);
    pieces = std::move(finer);
  }
  std::vector<std::string_view> words;
  for (const Chars piece : pieces) words.emplace_back(piece.front().bytes.begin(), piece.back().bytes.end());
  return words;
}

}  // namespace ingot::text

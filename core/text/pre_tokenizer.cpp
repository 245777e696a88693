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

bool is_letter_or_mark(const Char& c) { return is_letter(c) || c.kind == CharClass::mark; }
bool is_punctuation(const Char& c) { return c.kind == CharClass::punctuation; }

bool is_within(const Char& c, std::initializer_list<std::pair<char32_t, char32_t>> ranges) {
  return std::ranges::any_of(ranges,
                             [&](const auto& range) { return c.code >= range.first && c.code <= range.second; });
}

// The classes that DeepSeek's expressions list range by range.
bool is_asian(const Char& c) { return is_within(c, {{0x0800, 0x9FA5}, {0xAC00, 0xD7FF}}); }
bool is_japanese(const Char& c) { return is_within(c, {{0x3040, 0x30FF}, {0x4E00, 0x9FA5}}); }
bool is_listed_sign(const Char& c) {
  return is_within(c, {{'!', '/'}, {':', '~'}, {0x2018, 0x201F}, {0x3000, 0x3002}, {0xFF01, 0xFF0F}, {0xFF1A, 0xFF5E}});
}
bool is_listed_cased(const Char& c) {
  return (c.kind == CharClass::upper || c.kind == CharClass::lower) && !is_within(c, {{0x0560, 0x0588},
                                                                                      {0x10C7, 0x10FF},
                                                                                      {0x1C80, 0x1C8F},
                                                                                      {0x2D00, 0x2D2D},
                                                                                      {0xA790, 0xAB6F},
                                                                                      {0x10570, 0x105BF},
                                                                                      {0x10D50, 0x10D8F},
                                                                                      {0x16E40, 0x1DFFF}});
}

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
size_t digits_signs_or_spaces(Chars text, size_t most_digits, bool slash_trails,
                              bool (*is_sign)(const Char&) = is_other) {
  if (const size_t length = skip(text, 0, is_number, most_digits)) return length;
  if (const size_t length = spaced_run(text, is_sign)) {
    return skip(text, length, [&](const Char& c) { return is_newline(c) || (slash_trails && c.code == '/'); });
  }
  size_t end = skip(text, 0, is_space);
  while (end > 0 && !is_newline(text[end - 1])) --end;
  return end > 0 ? end : spaces(text);
}

/// A run of what passes `test`, after one character that may lead it.
template <class Lead, class Test>
size_t led_run(Chars text, Lead may_lead, Test test) {
  const size_t end = may_lead(text[0]) ? skip(text, 1, test) : 0;
  return end > 1 ? end : skip(text, 0, test);
}

template <size_t MostDigits>
size_t gpt4_word(Chars text) {
  if (const size_t length = contraction(text, true)) return length;
  if (const size_t length = led_run(text, may_lead_word, is_letter)) return length;
  return digits_signs_or_spaces(text, MostDigits, false);
}

size_t qwen35_word(Chars text) {
  if (const size_t length = contraction(text, true)) return length;
  if (const size_t length = led_run(text, may_lead_word, is_letter_or_mark)) return length;
  return digits_signs_or_spaces(text, 1, false, [](const Char& c) { return is_other(c) && !is_letter_or_mark(c); });
}

size_t deepseek3_word(Chars text) {
  const auto is_sign = [](const Char& c) { return is_punctuation(c) || c.kind == CharClass::symbol; };
  const auto is_ascii_letter = [](const Char& c) { return c.code < 0x80 && is_letter(c); };
  if (const size_t end = skip(text, 1, is_ascii_letter); end > 1 && text[0].code < 0x80 && is_sign(text[0])) return end;
  const auto may_lead = [&](const Char& c) { return !is_newline(c) && !is_letter(c) && !is_sign(c); };
  if (const size_t length = led_run(text, may_lead, is_letter_or_mark)) return length;
  return digits_signs_or_spaces(text, 0, false, is_sign);
}

template <bool (*Test)(const Char&)>
size_t run_after_a_space(Chars text) {
  return led_run(text, is_space, Test);
}

template <bool (*Test)(const Char&)>
size_t run_of(Chars text) {
  return skip(text, 0, Test);
}

size_t one_newline(Chars text) { return is_newline(text[0]) ? 1 : 0; }
size_t trailing_spaces(Chars text) { return skip(text, 0, is_space) == text.size() ? text.size() : 0; }
size_t line_or_breaks(Chars text) {
  return skip(text, 0, [&](const Char& c) { return (c.code == '\n') == (text[0].code == '\n'); });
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

template <bool WithBacktick>
size_t punctuation(Chars text) {
  return skip(text, 0, [](const Char& c) {
    return is_punctuation(c) || (WithBacktick && c.code == '`') ||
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
  if (is_any({"gpt-2", "phi-2", "mpt", "olmo", "gpt-neox", "modern-bert", "granite-docling"})) return {{gpt2_word}};
  if (is_any({"smollm", "starcoder", "refact", "command-r"})) return {{digits<1>, gpt2_word}};
  if (is_any({"llama3", "llama-v3", "llama-bpe", "falcon3", "lfm2"})) return {{gpt4_word<3>}, true, true};
  if (is_any({"smaug-bpe", "dbrx"})) return {{gpt4_word<3>}};
  if (is_any({"qwen2", "deepseek-r1-qwen", "stablelm2"})) return {{gpt4_word<1>}};
  if (name == "gpt-4o") return {{cased_word<3, true>}};
  if (name == "tekken") return {{cased_word<1, false>}, true, true};
  if (name == "default") return {{punctuation<false>, gpt2_word, digits<SIZE_MAX>, three_digits}};
  if (name == "falcon") return {{punctuation<true>, gpt2_word, three_digits}};
  if (name == "qwen35") return {{qwen35_word}};
  if (name == "gemma4") return {.stages = {line_or_breaks}, .adds_start = true, .keeps_characters = true};
  if (name == "deepseek-v3") return {{digits<3>, run_of<is_japanese>, deepseek3_word}};
  if (name == "deepseek-coder")
    return {
        {one_newline, run_after_a_space<is_letter>, run_after_a_space<is_punctuation>, run_of<is_asian>, digits<1>}};
  if (name == "deepseek-llm")
    return {{one_newline, run_after_a_space<is_listed_cased>, run_after_a_space<is_listed_sign>, trailing_spaces,
             run_of<is_asian>, digits<SIZE_MAX>}};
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

#include "core/text/jinja_text.h"

#include <algorithm>

namespace ingot::text::jinja {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

size_t previous_character(std::string_view bytes, size_t at) {
  do --at;
  while (at > 0 && is_continuation(bytes[at]));
  return at;
}

/// Where the run of characters that are all white space, or all not, ends.
size_t end_of_run(std::string_view bytes, size_t at, bool white) {
  for (; at < bytes.size() && is_white(code_at(bytes, at)) == white; at = next_character(bytes, at)) spend(1);
  return at;
}

size_t start_of_run(std::string_view bytes, size_t at, bool white) {
  for (; at > 0 && is_white(code_at(bytes, previous_character(bytes, at))) == white; spend(1))
    at = previous_character(bytes, at);
  return at;
}

Texts split_words(const Text& text, int64_t most, bool from_right) {
  const std::string_view bytes = text.bytes();
  Texts words;
  if (from_right) {
    for (size_t end = trimmed_size(bytes); end > 0;) {
      const size_t begin = std::ssize(words) == most ? 0 : start_of_run(bytes, end, false);
      words.push_back(text.part(begin, end));
      end = start_of_run(bytes, begin, true);
    }
    std::ranges::reverse(words);
    return words;
  }
  for (size_t begin = skip_white(bytes, 0); begin < bytes.size();) {
    const size_t end = std::ssize(words) == most ? bytes.size() : end_of_run(bytes, begin, false);
    words.push_back(text.part(begin, end));
    begin = skip_white(bytes, end);
  }
  return words;
}

bool ends_line(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

const Unicode& tables() {
  const Unicode& unicode = Rendering::current().unicode;
  if (!unicode.has_cases()) refuse("in an artifact this old (compile it again), this use of text beyond ASCII");
  return unicode;
}

bool is_cased(char32_t code) { return class_of(code) == CharClass::upper || class_of(code) == CharClass::lower; }

/// A sigma has another small form at the end of a word.
bool is_final(std::string_view bytes, size_t at) {
  const auto is_skipped = [&](size_t place) {
    spend(1);
    const char32_t code = code_at(bytes, place);
    return class_of(code) == CharClass::mark || std::u32string_view(U"'.:^`·‘’").find(code) != kNowhere;
  };
  size_t after = next_character(bytes, at);
  while (after < bytes.size() && is_skipped(after)) after = next_character(bytes, after);
  while (at > 0 && is_skipped(previous_character(bytes, at))) at = previous_character(bytes, at);
  return at > 0 && is_cased(code_at(bytes, previous_character(bytes, at))) &&
         (after == bytes.size() || !is_cased(code_at(bytes, after)));
}

std::string in_case(std::string_view bytes, size_t at, Case wanted) {
  const char32_t code = code_at(bytes, at);
  if (code < 0x80) {
    const bool changes = class_of(code) == (wanted == Case::lower ? CharClass::upper : CharClass::lower);
    return to_utf8(changes ? code ^ 0x20 : code);
  }
  if (code == U'ß' && wanted != Case::lower) return wanted == Case::upper ? "SS" : "Ss";
  if (code == U'İ') return wanted == Case::lower ? "i\u0307" : "İ";
  if (code == U'Σ' && wanted == Case::lower && is_final(bytes, at)) return "ς";
  const char32_t other = tables().in_case(code, wanted);
  if (other == 0) refuse("the capital of " + to_utf8(code));
  return other == code ? std::string(bytes.substr(at, next_character(bytes, at) - at)) : to_utf8(other);
}

}  // namespace

void Text::grow(size_t bytes) const {
  if (size() + bytes > kMaxTextBytes) exceed(kMaxTextBytes, "bytes of text");
  spend_on_bytes(bytes);
}

Text& Text::append(std::string_view bytes, bool is_quoted) {
  grow(bytes.size());
  text_.bytes += bytes;
  text_.quoted.append(bytes.size(), static_cast<char>(is_quoted));
  return *this;
}

Text& Text::append(const Text& other, size_t begin, size_t end) {
  const size_t count = std::max(std::min(end, other.size()), begin) - begin;
  grow(count);
  text_.bytes.append(other.text_.bytes, begin, count);
  text_.quoted.append(other.text_.quoted, begin, count);
  return *this;
}

Text Text::part(size_t begin, size_t end) const {
  spend_on_bytes(sizeof(Text));
  Text result;
  result.append(*this, begin, end);
  return result;
}

size_t next_character(std::string_view bytes, size_t at) {
  do ++at;
  while (at < bytes.size() && is_continuation(bytes[at]));
  return at;
}

char32_t code_at(std::string_view bytes, size_t at) {
  return static_cast<uint8_t>(bytes[at]) < 0x80 ? bytes[at] : first_character(bytes.substr(at)).code;
}

int64_t count_characters(std::string_view bytes) {
  return bytes.empty() ? 0 : std::ssize(bytes) - std::count_if(bytes.begin() + 1, bytes.end(), is_continuation);
}

size_t find_first(std::string_view bytes, std::string_view wanted, size_t from) {
  if (wanted.empty()) return from;
  const size_t first = from;
  for (; (from = bytes.find(wanted[0], from)) != kNowhere; ++from) {
    const auto same = std::ranges::mismatch(wanted, bytes.substr(from)).in1 - wanted.begin();
    spend_on_bytes(same);
    if (same == std::ssize(wanted)) break;
  }
  spend((std::min(from, bytes.size()) - first) / 256);
  return from;
}

size_t find_last(std::string_view bytes, std::string_view wanted) {
  if (wanted.empty()) return bytes.size();
  size_t last = kNowhere;
  for (size_t at = 0; (at = find_first(bytes, wanted, at)) != kNowhere; ++at) last = at;
  return last;
}

bool is_white(char32_t code) {
  return ends_line(code) || code == '\t' || code == 0x1F || code == ' ' || code == 0xA0 || code == 0x1680 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x202F || code == 0x205F || code == 0x3000;
}

size_t skip_white(std::string_view bytes, size_t at) { return end_of_run(bytes, at, true); }
size_t trimmed_size(std::string_view bytes) { return start_of_run(bytes, bytes.size(), true); }

Text stripped(const Text& text, Sides sides, std::optional<std::string_view> characters) {
  const std::string_view bytes = text.bytes();
  const auto goes = [&](size_t at) {
    spend(1);
    return characters ? find_first(*characters, bytes.substr(at, next_character(bytes, at) - at)) != kNowhere
                      : is_white(code_at(bytes, at));
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (sides != Sides::right && begin < end && goes(begin)) begin = next_character(bytes, begin);
  while (sides != Sides::left && begin < end && goes(previous_character(bytes, end)))
    end = previous_character(bytes, end);
  return text.part(begin, end);
}

Texts split(const Text& text, std::optional<std::string_view> separator, int64_t most, bool from_right) {
  if (!separator) return split_words(text, most, from_right);
  if (separator->empty()) fail("the separator is empty");
  Texts parts;
  size_t begin = 0;
  size_t end = text.size();
  while (std::ssize(parts) != most) {
    const std::string_view bytes = text.bytes().substr(0, end);
    const size_t at = from_right ? find_last(bytes, *separator) : find_first(bytes, *separator, begin);
    if (at == kNowhere) break;
    parts.push_back(from_right ? text.part(at + separator->size(), end) : text.part(begin, at));
    from_right ? end = at : begin = at + separator->size();
  }
  parts.push_back(text.part(begin, end));
  if (from_right) std::ranges::reverse(parts);
  return parts;
}

Texts split_lines(const Text& text, bool keeps_ends) {
  const std::string_view bytes = text.bytes();
  spend(bytes.size() / 4);
  Texts lines;
  for (size_t begin = 0, end = 0; begin < bytes.size(); begin = end) {
    size_t at = begin;
    while (at < bytes.size() && !ends_line(code_at(bytes, at))) at = next_character(bytes, at);
    end = bytes.substr(at, 2) == "\r\n" ? at + 2 : next_character(bytes, at);
    lines.push_back(text.part(begin, keeps_ends ? end : at));
  }
  return lines;
}

Text replaced(const Text& text, std::string_view old, const Text& replacement, int64_t most) {
  Text result;
  size_t done = 0;
  for (int64_t count = 0; count != most; ++count) {
    // The empty string is found before each character, and at the end.
    const size_t at =
        old.empty() && count > 0 ? next_character(text.bytes(), done) : find_first(text.bytes(), old, done);
    if (at > text.size()) break;
    result.append(text, done, at).append(replacement);
    done = at + old.size();
  }
  return result.append(text, done);
}

Text repeated(const Text& text, int64_t count) {
  Text result;
  for (; count > 0 && !text.empty(); --count) result.append(text);
  return result;
}

Text padded(const Text& text, int64_t width, Sides sides, const Text& fill) {
  if (count_characters(fill.bytes()) != 1) fail("the fill must be one character");
  const int64_t length = count_characters(text.bytes());
  const int64_t missing = std::max(width, length) - length;
  const int64_t left = sides == Sides::both ? missing / 2 + (missing & width & 1) : sides == Sides::left ? missing : 0;
  return repeated(fill, left).append(text).append(repeated(fill, missing - left));
}

Text html_escaped(const Text& text) {
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text result;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t index = kSpecial.find(text.bytes()[at]);
    result.append(index == kNowhere ? text.bytes().substr(at, 1) : kEntities[index], text.is_quoted(at));
  }
  return result;
}

CharClass class_of(char32_t code) {
  if (code >= 0x80) return tables().class_of(code);
  if (code >= 'a' && code <= 'z') return CharClass::lower;
  if (code >= 'A' && code <= 'Z') return CharClass::upper;
  if (code >= '0' && code <= '9') return CharClass::number;
  return code == ' ' ? CharClass::space : code < ' ' || code == 0x7F ? CharClass::control : CharClass::symbol;
}

Text recased(const Text& text, Casing casing) {
  const std::string_view bytes = text.bytes();
  Text result;
  bool starts_word = casing != Casing::lower;
  for (size_t at = 0; at < bytes.size(); at = next_character(bytes, at)) {
    const Case wanted = casing == Casing::upper ? Case::upper : starts_word ? Case::title : Case::lower;
    result.append(in_case(bytes, at, wanted), text.is_quoted(at));
    starts_word = casing == Casing::title && !is_cased(code_at(bytes, at));
  }
  return result;
}

}  // namespace ingot::text::jinja

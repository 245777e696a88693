#include "core/text/jinja_lexer.h"

#include <algorithm>
#include <charconv>

#include "core/text/jinja_text.h"

namespace ingot::text::jinja {
namespace {

/// Each line ends in \n, and the last in nothing.
std::string with_plain_line_ends(std::string_view source) {
  std::string plain;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at, 2) != "\r\n") plain += source[at] == '\r' ? '\n' : source[at];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

/// Takes what follows a backslash off `rest`.
std::string unescape(std::string_view& rest) {
  const char letter = rest[0];
  const bool is_octal = letter >= '0' && letter <= '7';
  if (letter == 'N' || static_cast<uint8_t>(letter) >= 0x80) refuse("the escape \\" + to_utf8(code_at(rest, 0)));
  if (!is_octal) rest.remove_prefix(1);
  if (const size_t index = std::string_view("abfnrtv\\'\"").find(letter); index != kNowhere)
    return {"\a\b\f\n\r\t\v\\'\""[index]};
  const size_t most = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (most == 0) return letter == '\n' ? "" : std::string{'\\', letter};
  uint32_t code = 0;
  const size_t digits =
      std::from_chars(rest.data(), rest.data() + std::min(most, rest.size()), code, is_octal ? 8 : 16).ptr -
      rest.data();
  if ((!is_octal && digits != most) || code > 0x10FFFF) fail("an escape in a string is malformed");
  if (code >= 0xD800 && code <= 0xDFFF) refuse("a surrogate in a string");
  rest.remove_prefix(digits);
  return to_utf8(code);
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    while (at_ < source_.size()) {
      size_t open = at_;
      while ((open = source_.find('{', open)) != kNowhere && !is_one_of(open + 1, "{%#")) ++open;
      data_before(std::min(open, source_.size()));
      if (open == kNowhere) break;
      const char kind = source_[open + 1];
      move_to(inside(open));
      if (kind == '#') {
        comment();
      } else if (kind == '{' || !raw_block()) {
        code(kind == '{');
      }
    }
    add(Lexeme::end, "");
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] bool is_one_of(size_t at, std::string_view bytes) const {
    return at < source_.size() && bytes.find(source_[at]) != kNowhere;
  }
  [[nodiscard]] bool has_at(size_t at, std::string_view text) const { return source_.substr(at).starts_with(text); }
  [[nodiscard]] size_t inside(size_t open) const { return open + (is_one_of(open + 2, "+-") ? 3 : 2); }

  void add(Lexeme kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), Rendering::current().line});
  }

  void move_to(size_t place) {
    Rendering::current().line += static_cast<int>(std::ranges::count(source_.substr(at_, place - at_), '\n'));
    at_ = place;
  }

  void data_before(size_t open) {
    std::string_view data = source_.substr(at_, open - at_);
    if (is_one_of(open + 2, "-")) {
      data = data.substr(0, trimmed_size(data));
    } else if (is_one_of(open + 1, "%#") && !is_one_of(open + 2, "+")) {
      const size_t line = data.rfind('\n') + 1;
      if ((line > 0 || at_ == 0 || source_[at_ - 1] == '\n') && skip_white(data, line) == data.size())
        data = data.substr(0, line);
    }
    if (!data.empty()) add(Lexeme::data, data);
    move_to(open);
  }

  /// If `closer` stands at `at`, with or without a sign: where the data after it starts.
  [[nodiscard]] size_t after_closer(size_t at, std::string_view closer) const {
    const bool is_tag = closer != "}}";
    if (is_one_of(at, "-") && has_at(at + 1, closer)) return skip_white(source_, at + 3);
    if (is_tag && is_one_of(at, "+") && has_at(at + 1, closer)) return at + 3;
    if (!has_at(at, closer)) return kNowhere;
    return at + (is_tag && is_one_of(at + 2, "\n") ? 3 : 2);
  }

  /// If `word` stands at `at`, between white space or not: where that ends.
  [[nodiscard]] size_t after_word(size_t at, std::string_view word) const {
    at = skip_white(source_, at);
    return has_at(at, word) ? skip_white(source_, at + word.size()) : source_.size();
  }

  void comment() {
    for (size_t at = at_; at < source_.size(); ++at) {
      if (const size_t end = after_closer(at, "#}"); end != kNowhere) return move_to(end);
    }
    fail("a comment has no end");
  }

  bool raw_block() {
    const size_t closer = after_word(at_, "raw");
    if (!has_at(closer, "%}") && !has_at(closer, "-%}")) return false;
    move_to(has_at(closer, "%}") ? closer + 2 : after_closer(closer, "%}"));
    for (size_t open = at_; (open = source_.find("{%", open)) != kNowhere; ++open) {
      if (const size_t end = after_closer(after_word(inside(open), "endraw"), "%}"); end != kNowhere) {
        data_before(open);
        move_to(end);
        return true;
      }
    }
    fail("raw has no endraw");
  }

  void code(bool prints) {
    add(prints ? Lexeme::open_print : Lexeme::open_tag, "");
    for (int brackets = 0;;) {
      move_to(skip_white(source_, at_));
      if (at_ == source_.size()) fail("a tag is not closed");
      if (const size_t end = brackets > 0 ? kNowhere : after_closer(at_, prints ? "}}" : "%}"); end != kNowhere) {
        add(Lexeme::close, prints ? "}}" : "%}");
        return move_to(end);
      }
      if (is_one_of(at_, kDigits)) {
        number();
      } else if (is_one_of(at_, "'\"")) {
        string();
      } else if (is_in_name(at_)) {
        name();
      } else {
        brackets += is_one_of(at_, "([{") ? 1 : is_one_of(at_, ")]}") ? -1 : 0;
        sign();
      }
    }
  }

  [[nodiscard]] bool is_in_name(size_t at) const {
    const char32_t code = code_at(source_, at);
    return code == '_' || (class_of(code) >= CharClass::upper && class_of(code) <= CharClass::number);
  }

  void take(Lexeme kind, size_t end) {
    add(kind, source_.substr(at_, end - at_));
    move_to(end);
  }

  void name() {
    size_t end = at_;
    while (end < source_.size() && is_in_name(end)) end = next_character(source_, end);
    if (end - at_ > kMaxNameBytes) exceed(kMaxNameBytes, "bytes in a name");
    take(Lexeme::name, end);
  }

  void sign() {
    if (!is_one_of(at_, "+-*/%~[](){}<>=!.:|,")) fail("unexpected character " + to_utf8(code_at(source_, at_)));
    const bool is_double =
        has_at(at_, "//") || has_at(at_, "**") || (is_one_of(at_, "=!<>") && is_one_of(at_ + 1, "="));
    take(Lexeme::sign, at_ + (is_double ? 2 : 1));
  }

  [[nodiscard]] size_t after_digits(size_t at, std::string_view digits = kDigits) const {
    while (is_one_of(at, digits) || (is_one_of(at, "_") && is_one_of(at + 1, digits))) ++at;
    return at;
  }

  void number() {
    const bool has_base = is_one_of(at_, "0") && is_one_of(at_ + 1, "xXoObB");
    const size_t whole = has_base ? after_digits(at_ + 2, "0123456789abcdefABCDEF") : after_digits(at_);
    size_t end = whole;
    if (!has_base && source_[at_ - 1] != '.') {  // x.0.1 is two indices
      if (is_one_of(end, ".") && is_one_of(end + 1, kDigits)) end = after_digits(end + 1);
      const size_t exponent = end + (is_one_of(end + 1, "+-") ? 2 : 1);
      if (is_one_of(end, "eE") && is_one_of(exponent, kDigits)) end = after_digits(exponent);
    }
    take(end == whole ? Lexeme::integer : Lexeme::real, end);
    std::erase(tokens_.back().text, '_');
  }

  void string() {
    size_t end = at_ + 1;
    while (end < source_.size() && source_[end] != source_[at_]) end += source_[end] == '\\' ? 2 : 1;
    if (end >= source_.size()) fail("a string has no end");
    std::string text;
    for (std::string_view rest = source_.substr(at_ + 1, end - at_ - 1); !rest.empty();) {
      const char byte = rest[0];
      rest.remove_prefix(1);
      byte == '\\' ? text += unescape(rest) : text += byte;
    }
    add(Lexeme::string, text);
    move_to(end + 1);
  }

  static constexpr std::string_view kDigits = "0123456789";
  static constexpr size_t kMaxNameBytes = 256;

  std::string_view source_;
  size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  if (source.size() > kMaxSourceBytes) exceed(kMaxSourceBytes, "bytes of source");
  const std::string plain = with_plain_line_ends(source);
  return Lexer(plain).run();
}

}  // namespace ingot::text::jinja

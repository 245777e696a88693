// Python's strings, in UTF-8. Whatever is done to one, each byte keeps whether it is quoted from a message.
#pragma once

#include "core/text/jinja_rendering.h"
#include "core/text/quoted_text.h"

namespace ingot::text::jinja {

inline constexpr size_t kNowhere = std::string_view::npos;

/// Positions count bytes.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, bool is_quoted = false) { append(bytes, is_quoted); }

  [[nodiscard]] std::string_view bytes() const { return text_.bytes; }
  [[nodiscard]] size_t size() const { return text_.bytes.size(); }
  [[nodiscard]] bool empty() const { return text_.bytes.empty(); }
  [[nodiscard]] bool is_quoted(size_t at) const { return text_.quoted[at] != 0; }
  [[nodiscard]] const QuotedText& whole() const { return text_; }
  [[nodiscard]] Text part(size_t begin, size_t end = kNowhere) const;

  Text& append(std::string_view bytes, bool is_quoted = false);
  Text& append(const Text& other, size_t begin = 0, size_t end = kNowhere);

 private:
  void grow(size_t bytes) const;

  QuotedText text_;
};

using Texts = std::vector<Text>;

/// Where the character after the one at `at` starts.
size_t next_character(std::string_view bytes, size_t at);
char32_t code_at(std::string_view bytes, size_t at);
int64_t count_characters(std::string_view bytes);
size_t find_first(std::string_view bytes, std::string_view wanted, size_t from = 0);
size_t find_last(std::string_view bytes, std::string_view wanted);

bool is_white(char32_t code);
/// The first position from `at` on that holds no white space.
size_t skip_white(std::string_view bytes, size_t at);
/// The size without the white space at the end.
size_t trimmed_size(std::string_view bytes);

enum class Sides { left, right, both };
/// Without `characters`, of white space.
Text stripped(const Text& text, Sides sides, std::optional<std::string_view> characters = {});
/// Without a separator, at runs of white space. A negative `most` is no limit.
Texts split(const Text& text, std::optional<std::string_view> separator, int64_t most, bool from_right);
Texts split_lines(const Text& text, bool keeps_ends);
Text replaced(const Text& text, std::string_view old, const Text& replacement, int64_t most = -1);
Text repeated(const Text& text, int64_t count);
/// Fills the `sides` up to `width` characters.
Text padded(const Text& text, int64_t width, Sides sides, const Text& fill);
Text html_escaped(const Text& text);

CharClass class_of(char32_t code);
enum class Casing { lower, upper, capitalized, title };
Text recased(const Text& text, Casing casing);

}  // namespace ingot::text::jinja

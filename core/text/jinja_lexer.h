#pragma once

#include <string>
#include <vector>

namespace ingot::text::jinja {

enum class Lexeme { data, name, string, integer, real, sign, open_print, open_tag, close, end };

struct Token {
  Lexeme kind;
  /// A string's is without quotes and escapes, and a number's without underscores.
  std::string text;
  int line;
};

/// Drops comments, and the white space that `-`, `trim_blocks` and `lstrip_blocks` remove. The last token is `end`.
std::vector<Token> tokenize(std::string_view source);

}  // namespace ingot::text::jinja

#pragma once

#include "core/text/jinja_lexer.h"
#include "core/text/jinja_syntax.h"

namespace ingot::text::jinja {

/// Reads tokens, and the expressions that they make.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const Token& peek(size_t ahead = 0) const;
  const Token& take();
  /// Whether the next token is one of these names or signs, which stand between spaces.
  [[nodiscard]] bool sees(std::string_view words, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  const std::string& expect(Lexeme kind, std::string_view what);

  Expression expression();
  /// One expression, or a tuple without brackets. Where `if` has another meaning, it takes no conditionals.
  Expression expressions(bool takes_conditionals);
  /// What `set` and `for` assign to.
  Expression target();
  /// `name(arguments)`, applied to `input`.
  Expression filter(Expression input);

  /// How many times the variables `varargs` and `kwargs` were read so far.
  int varargs_seen = 0, kwargs_seen = 0;

 private:
  [[noreturn]] void unexpected(std::string_view wanted) const;
  Expression binary(int level);
  Expression comparison();
  Expression unary(bool takes_filters);
  Expression primary();
  Expression number();
  Expression bracketed(Form form, std::string_view closer);
  Expression postfix(Expression owner);
  Expression subscript(Expression owner);
  Expression test(Expression input);
  Expression with_arguments(Expression call);

  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace ingot::text::jinja

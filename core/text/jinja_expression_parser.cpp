#include "core/text/jinja_expression_parser.h"

#include <algorithm>
#include <charconv>

#include "core/text/jinja_builtins.h"

namespace ingot::text::jinja {
namespace {

/// The binary operators, loosest first. `not` and comparisons come between `and` and `+`.
constexpr std::pair<Form, std::string_view> kLevels[] = {{Form::logical, "or"},          {Form::logical, "and"},
                                                         {Form::arithmetic, "+ -"},      {Form::concatenation, "~"},
                                                         {Form::arithmetic, "* / // %"}, {Form::arithmetic, "**"}};
constexpr int kSumLevel = 2;

void add_operand(Expression& to, Expression operand) {
  to.height = std::max(to.height, operand.height + 1);
  check_nesting(to.height);
  to.operands.push_back(std::move(operand));
}

Expression around(Expression first, Form form, std::string_view name = "") {
  Expression result{form, std::string(name)};
  add_operand(result, std::move(first));
  return result;
}

Expression literal(Value value) { return {.constant = std::move(value)}; }

}  // namespace

const Token& ExpressionParser::peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& ExpressionParser::take() {
  const Token& token = peek();
  Rendering::current().line = token.line;
  ++next_;
  return token;
}

bool ExpressionParser::sees(std::string_view words, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Lexeme::name || token.kind == Lexeme::sign) && is_among(token.text, words);
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) return false;
  take();
  return true;
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  fail("expected " + std::string(wanted) + ", found " + (peek().kind == Lexeme::end ? "the end" : peek().text));
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) unexpected(word);
}

const std::string& ExpressionParser::expect(Lexeme kind, std::string_view what) {
  if (peek().kind != kind) unexpected(what);
  return take().text;
}

Expression ExpressionParser::expression() {
  const Nested nested;
  Expression value = binary(0);
  while (accept("if")) {
    Expression choice = around(binary(0), Form::conditional);
    add_operand(choice, std::move(value));
    add_operand(choice, accept("else") ? expression() : literal(Value::undefined("value of an if without else")));
    value = std::move(choice);
  }
  return value;
}

Expression ExpressionParser::expressions(bool takes_conditionals) {
  Expression first = takes_conditionals ? expression() : binary(0);
  if (!sees(",")) return first;
  Expression tuple = around(std::move(first), Form::tuple);
  while (accept(",") && peek().kind != Lexeme::close && !sees(")"))
    add_operand(tuple, takes_conditionals ? expression() : binary(0));
  return tuple;
}

Expression ExpressionParser::target() {
  const Nested nested;
  Expression tuple{Form::tuple};
  for (;;) {
    Expression one;
    if (accept("(")) {
      one = target();
      expect(")");
    } else {
      one = {Form::variable, expect(Lexeme::name, "a variable")};
      if (accept(".")) one = around(std::move(one), Form::attribute, expect(Lexeme::name, "a name"));
    }
    if (tuple.operands.empty() && !sees(",")) return one;
    add_operand(tuple, std::move(one));
    if (!accept(",") || sees(") in =")) return tuple;
  }
}

Expression ExpressionParser::binary(int level) {
  const Nested nested;
  const auto operand = [&] {
    return level + 1 == kSumLevel ? comparison() : level + 1 == std::ssize(kLevels) ? unary(true) : binary(level + 1);
  };
  const auto [form, signs] = kLevels[level];
  Expression value = operand();
  for (bool is_first = true; sees(signs); is_first = false) {
    const std::string& sign = take().text;
    if (is_first || form != Form::concatenation) value = around(std::move(value), form, sign);
    add_operand(value, operand());
  }
  return value;
}

Expression ExpressionParser::comparison() {
  const Nested nested;
  if (accept("not")) return around(comparison(), Form::negation);
  Expression chain = around(binary(kSumLevel), Form::comparison);
  while (sees("== != < <= > >= in") || (sees("not") && sees("in", 1))) {
    const std::string prefix = accept("not") ? "not " : "";
    chain.labels.push_back(prefix + take().text);
    add_operand(chain, binary(kSumLevel));
  }
  return std::move(chain.labels.empty() ? chain.operands[0] : chain);
}

Expression ExpressionParser::unary(bool takes_filters) {
  const Nested nested;
  const std::string sign = sees("+ -") ? take().text : "";
  Expression value = postfix(sign.empty() ? primary() : around(unary(false), Form::sign, sign));
  while (takes_filters && sees("| is (")) {
    value = accept("|")    ? filter(std::move(value))
            : accept("is") ? test(std::move(value))
                           : with_arguments(around(std::move(value), Form::call));
  }
  return value;
}

Expression ExpressionParser::primary() {
  if (accept("[")) return bracketed(Form::list, "]");
  if (accept("{")) return bracketed(Form::dict, "}");
  if (accept("(")) {
    Expression inner = sees(")") ? Expression{Form::tuple} : expressions(true);
    expect(")");
    return inner;
  }
  if (peek().kind == Lexeme::integer || peek().kind == Lexeme::real) return number();
  if (peek().kind == Lexeme::string) {
    Text text;
    while (peek().kind == Lexeme::string) text.append(take().text);
    return literal(Value::of_text(std::move(text)));
  }
  const std::string& name = expect(Lexeme::name, "an expression");
  if (is_among(name, "true True false False")) return literal(Value::of_bool(name[1] == 'r'));
  if (is_among(name, "none None")) return literal({});
  varargs_seen += name == "varargs" ? 1 : 0;
  kwargs_seen += name == "kwargs" ? 1 : 0;
  return {Form::variable, name};
}

Expression ExpressionParser::number() {
  const Token& token = take();
  const char* begin = token.text.data();
  const char* end = begin + token.text.size();
  const char letter = static_cast<char>(begin[1] | 0x20);
  const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
  double real = 0;
  int64_t integer = 0;
  const auto [stop, error] = token.kind == Lexeme::real
                                 ? std::from_chars(begin, end, real)
                                 : std::from_chars(begin + (base == 10 ? 0 : 2), end, integer, base);
  if (error != std::errc() || stop != end) refuse("the number " + token.text);
  return literal(token.kind == Lexeme::real ? Value::of_real(real) : Value::of_integer(integer));
}

Expression ExpressionParser::bracketed(Form form, std::string_view closer) {
  Expression result{form};
  while (!sees(closer)) {
    add_operand(result, expression());
    if (form == Form::dict) {
      expect(":");
      add_operand(result, expression());
    }
    if (!accept(",")) break;
  }
  expect(closer);
  return result;
}

Expression ExpressionParser::postfix(Expression owner) {
  while (sees(". [ (")) {
    if (sees("(")) {
      owner = with_arguments(around(std::move(owner), Form::call));
    } else if (take().text == "[") {
      owner = subscript(std::move(owner));
    } else if (peek().kind == Lexeme::integer) {
      owner = around(std::move(owner), Form::item);
      add_operand(owner, number());
    } else {
      owner = around(std::move(owner), Form::attribute, expect(Lexeme::name, "a name"));
    }
  }
  return owner;
}

Expression ExpressionParser::subscript(Expression owner) {
  Expression result = around(std::move(owner), Form::item);
  add_operand(result, sees(":") ? literal({}) : expressions(true));
  if (sees(":")) {
    result.form = Form::slice;
    while (result.operands.size() < 4) add_operand(result, accept(":") && !sees(": ]") ? expression() : literal({}));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::filter(Expression input) {
  Expression result = around(std::move(input), Form::filter, expect(Lexeme::name, "a filter"));
  if (sees("(")) return with_arguments(std::move(result));
  return result;
}

Expression ExpressionParser::test(Expression input) {
  const bool is_negated = accept("not");
  Expression result = around(std::move(input), Form::test, expect(Lexeme::name, "a test"));
  if (sees("(")) {
    result = with_arguments(std::move(result));
  } else if (sees("[ {") || (peek().kind >= Lexeme::name && peek().kind <= Lexeme::real && !sees("else or and"))) {
    result.labels.emplace_back();
    add_operand(result, postfix(primary()));
  }
  if (is_negated) return around(std::move(result), Form::negation);
  return result;
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  while (!sees(")")) {
    const bool is_named = peek().kind == Lexeme::name && sees("=", 1);
    call.labels.push_back(is_named || sees("* **") ? take().text : "");
    if (is_named) take();
    add_operand(call, expression());
    if (!accept(",")) break;
  }
  expect(")");
  return call;
}

}  // namespace ingot::text::jinja

// The tags of a template.
#include <utility>

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_expression_parser.h"

namespace ingot::text::jinja {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : in_(tokenize(source)) {}

  /// Up to the name of one of the tags `ends`; or without any, to the end.
  Block block(std::string_view ends) {
    const Nested nested;
    Block result;
    while (in_.peek().kind != Lexeme::end) {
      const Token& token = in_.take();
      if (token.kind == Lexeme::open_tag && in_.sees(ends)) return result;
      Statement& statement = result.statements.emplace_back(Statement{Tag::print, token.line});
      if (token.kind == Lexeme::data) {
        statement.values.push_back({.constant = Value::of_text(token.text)});
        continue;
      }
      token.kind == Lexeme::open_print ? statement.values.push_back(in_.expressions(true)) : tag(statement);
      in_.expect(Lexeme::close, "the end of the tag");
    }
    if (!ends.empty()) fail("the tag " + std::string(ends.substr(ends.rfind(' ') + 1)) + " is missing");
    return result;
  }

 private:
  /// Reads a block into the statement, and returns the name of the tag that ends it.
  const std::string& body(Statement& to, std::string_view ends) {
    in_.accept(":");
    in_.expect(Lexeme::close, "the end of the tag");
    to.blocks.push_back(block(ends));
    return in_.take().text;
  }

  void tag(Statement& to) {
    const std::string& name = in_.expect(Lexeme::name, "a tag");
    if (name == "if") return branch(to);
    if (name == "for") return loop(to);
    if (name == "set") return set(to);
    if (name == "with") return with(to);
    if (name == "macro" || name == "call") return macro(to, name == "call");
    if (name == "print") return to.values.push_back(in_.expression());
    if (name == "filter") {
      to.tag = Tag::filter;
      to.values.push_back(filters(in_.filter({Form::captured})));
      captured_body(to, "endfilter");
    } else if (name == "generation") {  // it only marks text for training, and has a scope
      to.tag = Tag::with;
      captured_body(to, "endgeneration");
    } else if (name == "break" || name == "continue") {
      if (!is_in_loop_) refuse(name + " outside the plain body of a loop");
      to.tag = name == "break" ? Tag::leave : Tag::next_turn;
    } else if (name.starts_with("end") || is_among(name, "else elif")) {
      fail("unexpected tag " + name);
    } else {
      refuse("the tag " + name);
    }
  }

  /// One that `break` cannot leave.
  void captured_body(Statement& to, std::string_view end) {
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    body(to, end);
    is_in_loop_ = was_in_loop;
  }

  void branch(Statement& to) {
    to.tag = Tag::branch;
    std::string_view end;
    do {
      to.values.push_back(in_.expressions(false));
      end = body(to, "elif else endif");
    } while (end == "elif");
    if (end == "else") body(to, "endif");
  }

  void loop(Statement& to) {
    to.tag = Tag::loop;
    to.targets.push_back(in_.target());
    in_.expect("in");
    to.values.push_back(in_.expressions(false));
    if (in_.accept("if")) to.values.push_back(in_.expression());
    to.is_recursive = in_.accept("recursive");
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    const bool has_else = body(to, "else endfor") == "else";
    is_in_loop_ = was_in_loop && !to.is_recursive;
    if (has_else) body(to, "endfor");
    is_in_loop_ = was_in_loop;
  }

  Expression filters(Expression input) {
    while (in_.accept("|")) input = in_.filter(std::move(input));
    return input;
  }

  void set(Statement& to) {
    to.tag = Tag::set;
    to.targets.push_back(in_.target());
    if (in_.accept("=")) return to.values.push_back(in_.expressions(true));
    to.values.push_back(filters({Form::captured}));
    captured_body(to, "endset");
  }

  void with(Statement& to) {
    to.tag = Tag::with;
    while (in_.peek().kind != Lexeme::close) {
      if (!to.targets.empty()) in_.expect(",");
      to.targets.push_back(in_.target());
      in_.expect("=");
      to.values.push_back(in_.expression());
    }
    body(to, "endwith");
  }

  void parameters(Statement& to) {
    in_.expect("(");
    while (!in_.accept(")")) {
      if (!to.targets.empty()) in_.expect(",");
      to.targets.push_back({Form::variable, in_.expect(Lexeme::name, "a parameter")});
      if (!to.values.empty() && !in_.sees("=")) fail("a parameter without a default follows one with");
      if (in_.accept("=")) to.values.push_back(in_.expression());
    }
  }

  void macro(Statement& to, bool is_caller) {
    to.tag = is_caller ? Tag::call : Tag::macro;
    to.name = is_caller ? "caller" : in_.expect(Lexeme::name, "a name");
    if (!is_caller || in_.sees("(")) parameters(to);
    if (is_caller && to.values.emplace_back(in_.expression()).form != Form::call) fail("expected a call");
    const int varargs_before = in_.varargs_seen;
    const int kwargs_before = in_.kwargs_seen;
    captured_body(to, is_caller ? "endcall" : "endmacro");
    to.takes_varargs = in_.varargs_seen > varargs_before;
    to.takes_kwargs = in_.kwargs_seen > kwargs_before;
    for (const Expression& parameter : to.targets) {
      to.takes_varargs &= parameter.name != "varargs";
      to.takes_kwargs &= parameter.name != "kwargs";
    }
  }

  ExpressionParser in_;
  bool is_in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  Block root = Parser(source).block("");
  find_hidden_variables(root);
  return root;
}

}  // namespace ingot::text::jinja

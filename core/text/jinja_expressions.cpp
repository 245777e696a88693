// Evaluates expressions.
#include "core/text/jinja_evaluator.h"
#include "core/text/jinja_operators.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {

Value Evaluator::evaluate(const Expression& expression, const ScopePtr& scope) {
  const Nested nested;
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.form) {
    case Form::constant: return expression.constant;
    case Form::captured: return captured_;
    case Form::variable: return look_up(expression.name, scope.get());
    case Form::attribute:
    case Form::item: return look_into(expression, scope);
    case Form::call:
    case Form::filter:
    case Form::test: return apply(expression, scope);
    case Form::comparison: return compare_chain(expression, scope);
    case Form::negation: return Value::of_bool(!operand(0).is_true());
    case Form::conditional: return operand(operand(0).is_true() ? 1 : 2);
    case Form::logical: {
      Value left = operand(0);
      if (left.is_true() == (expression.name == "or")) return left;
      return operand(1);
    }
    case Form::arithmetic: {
      const Value left = operand(0);
      return calculate(expression.name, left, operand(1));
    }
    case Form::sign: {
      const Value number = operand(0);
      if (!number.is_number()) fail_to_be("a number", number);
      return calculate("*", number, Value::of_integer(expression.name == "-" ? -1 : 1));
    }
    default: return collect(expression, scope);
  }
}

Value Evaluator::look_up(std::string_view name, const Scope* scope) {
  for (; scope != nullptr; scope = scope->outer.get(), spend(1)) {
    if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
  }
  if (name == "self") refuse("the variable self");
  return is_function(name) ? Value::function(name) : Value::undefined(name);
}

Value Evaluator::look_into(const Expression& expression, const ScopePtr& scope) {
  const Value owner = evaluate(expression.operands[0], scope);
  if (expression.form == Form::attribute)
    return owner.is(Kind::loop) ? loop_attribute(owner, expression.name) : attribute_of(owner, expression.name);
  const Value key = evaluate(expression.operands[1], scope);
  return owner.is(Kind::loop) && key.is(Kind::string) ? loop_attribute(owner, key.bytes()) : item_of(owner, key);
}

/// The forms that need all of their operands.
Value Evaluator::collect(const Expression& expression, const ScopePtr& scope) {
  Values values;
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand, scope));
  if (expression.form == Form::slice) return slice_of(values[0], values[1], values[2], values[3]);
  if (expression.form == Form::concatenation) {
    Text text;
    for (const Value& value : values) value.is(Kind::string) ? text.append(value.text()) : text.append(to_text(value));
    return Value::of_text(std::move(text));
  }
  if (expression.form == Form::dict) {
    Collection dict;
    for (size_t i = 0; i < values.size(); i += 2) dict.set(values[i], values[i + 1]);
    return Value::of_collection(Kind::dict, std::move(dict));
  }
  return Value::of_items(expression.form == Form::list ? Kind::list : Kind::tuple, std::move(values));
}

Value Evaluator::compare_chain(const Expression& expression, const ScopePtr& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (size_t i = 0; i < expression.labels.size(); ++i) {
    Value right = evaluate(expression.operands[i + 1], scope);
    if (!compare(expression.labels[i], left, right)) return Value::of_bool(false);
    left = std::move(right);
  }
  return Value::of_bool(true);
}

Value Evaluator::apply(const Expression& expression, const ScopePtr& scope) {
  const Value first = evaluate(expression.operands[0], scope);
  const Arguments arguments = arguments_of(expression, scope);
  if (expression.form == Form::filter) return call_filter(expression.name, first, arguments);
  if (expression.form == Form::test) return Value::of_bool(call_test(expression.name, first, arguments));
  return call(first, arguments);
}

Arguments Evaluator::arguments_of(const Expression& call, const ScopePtr& scope) {
  Arguments arguments;
  for (size_t i = 0; i < call.labels.size(); ++i) {
    const std::string& label = call.labels[i];
    const Value value = evaluate(call.operands[i + 1], scope);
    if (label.empty()) {
      arguments.positional.push_back(value);
    } else if (label == "*") {
      for (const Value& each : value.elements()) arguments.positional.push_back(each);
    } else if (label == "**") {
      for (const Value& pair : pairs_of(value)) arguments.named.set(pair.items()[0], pair.items()[1]);
    } else {
      arguments.named.set(Value::of_text(label), value);
    }
  }
  return arguments;
}

Value Evaluator::call(const Value& callee, const Arguments& arguments) {
  switch (callee.kind()) {
    case Kind::macro: return call_macro(callee, arguments);
    case Kind::method:
      if (callee.items()[0].is(Kind::loop)) return call_loop_method(callee, arguments);
      return call_method(callee.name(), callee.items()[0], arguments);
    case Kind::function: {
      Value result = call_function(callee.name(), arguments);
      if (result.is(Kind::name_space)) namespaces_.push_back(result);
      return result;
    }
    case Kind::loop: {
      const Loop& loop = loop_of(callee);
      if (!loop.statement.is_recursive) fail("the loop is not recursive");
      Text text;
      run_loop(loop.statement, Bound("loop", "iterable", arguments)[0], loop.depth + 1, loop.scope, text);
      return Value::of_text(std::move(text));
    }
    default: fail_to_be("something to call", callee);
  }
}

}  // namespace ingot::text::jinja

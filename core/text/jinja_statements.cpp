// Runs tags: blocks, assignments, loops and macros.
#include "core/text/jinja_evaluator.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {

Evaluator::~Evaluator() {
  for (const Value& each : namespaces_) each.collection() = {};
}

Text Evaluator::render(const Block& root, Variables globals) {
  Text out;
  run(root, enter(root, std::make_shared<Scope>(Scope{nullptr, std::move(globals)})), out);
  return out;
}

Evaluator::ScopePtr Evaluator::enter(const Block& block, const ScopePtr& outer) {
  spend(4);
  ScopePtr scope = std::make_shared<Scope>(Scope{outer});
  for (const std::string& name : block.hidden) scope->variables[name] = Value::undefined(name);
  return scope;
}

Evaluator::Flow Evaluator::run(const Block& block, const ScopePtr& scope, Text& out) {
  const Nested nested;
  for (const Statement& statement : block.statements) {
    spend(1);
    Rendering::current().line = statement.line;
    if (const Flow flow = run(statement, scope, out); flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Evaluator::Flow Evaluator::run(const Statement& statement, const ScopePtr& scope, Text& out) {
  const std::vector<Expression>& values = statement.values;
  const std::vector<Block>& blocks = statement.blocks;
  switch (statement.tag) {
    case Tag::print: out.append(to_text(evaluate(values[0], scope))); break;
    case Tag::branch:
      for (size_t i = 0; i < blocks.size(); ++i) {
        if (i == values.size() || evaluate(values[i], scope).is_true()) return run(blocks[i], scope, out);
      }
      break;
    case Tag::loop: return run_loop(statement, evaluate(values[0], scope), 0, scope, out);
    case Tag::set:
      assign(statement.targets[0], blocks.empty() ? evaluate(values[0], scope) : captured(statement, scope), scope);
      break;
    case Tag::filter: out.append(captured(statement, scope).text()); break;
    case Tag::with: {
      const ScopePtr inner = enter(blocks[0], scope);
      for (size_t i = 0; i < values.size(); ++i) assign(statement.targets[i], evaluate(values[i], scope), inner);
      return run(blocks[0], inner, out);
    }
    case Tag::macro: scope->variables[statement.name] = define(statement, scope); break;
    case Tag::call: {
      const Value callee = evaluate(values.back().operands[0], scope);
      Arguments arguments = arguments_of(values.back(), scope);
      arguments.named.set(Value::of_text("caller"), define(statement, scope));
      out.append(call(callee, arguments).text());
      break;
    }
    case Tag::leave: return Flow::leave;
    case Tag::next_turn: return Flow::next_turn;
  }
  return Flow::onward;
}

Value Evaluator::captured(const Statement& statement, const ScopePtr& scope) {
  const ScopePtr inner = enter(statement.blocks[0], scope);
  Text text;
  run(statement.blocks[0], inner, text);
  captured_ = Value::of_text(std::move(text));
  return evaluate(statement.values[0], inner);
}

void Evaluator::assign(const Expression& target, const Value& value, const ScopePtr& scope) {
  const Nested nested;
  if (target.form == Form::variable) {
    scope->variables[target.name] = value;
  } else if (target.form == Form::attribute) {
    const Value owner = evaluate(target.operands[0], scope);
    if (!owner.is(Kind::name_space)) fail_to_be("a namespace", owner);
    owner.collection().set(Value::of_text(target.name), value);
  } else {
    const Values parts = value.elements();
    if (parts.size() != target.operands.size())
      fail("cannot unpack " + std::to_string(parts.size()) + " values into " + std::to_string(target.operands.size()));
    for (size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i], scope);
  }
}

Evaluator::Flow Evaluator::run_loop(const Statement& statement, const Value& sequence, int64_t depth,
                                    const ScopePtr& scope, Text& out) {
  Loop loop{statement, scope, depth, sequence.elements()};
  const Value handle = Value::handle(Kind::loop, std::ssize(loops_));
  loops_.push_back(&loop);
  bool has_finished_a_turn = false;  // which is what Jinja's `else` asks
  for (Flow flow = Flow::onward; flow != Flow::leave && has_item(loop, loop.index); ++loop.index) {
    const ScopePtr inner = enter(statement.blocks[0], scope);
    inner->variables["loop"] = handle;
    assign(statement.targets[0], Value(loop.items[loop.index]), inner);
    flow = run(statement.blocks[0], inner, out);
    has_finished_a_turn |= flow == Flow::onward;
  }
  loops_[handle.number()] = nullptr;
  if (sequence.is(Kind::generator)) sequence.collection().position -= loop.candidates.size() - loop.tried;
  if (has_finished_a_turn || statement.blocks.size() == 1) return Flow::onward;
  return run(statement.blocks[1], enter(statement.blocks[1], scope), out);
}

bool Evaluator::has_item(Loop& loop, int64_t index) {
  while (index >= std::ssize(loop.items) && loop.tried < loop.candidates.size()) {
    const Value& candidate = loop.candidates[loop.tried++];
    if (loop.statement.values.size() > 1) {
      const ScopePtr inner = enter({}, loop.scope);
      assign(loop.statement.targets[0], candidate, inner);
      if (!evaluate(loop.statement.values[1], inner).is_true()) continue;
    }
    loop.items.push_back(candidate);
  }
  return index >= 0 && index < std::ssize(loop.items);
}

Evaluator::Loop& Evaluator::loop_of(const Value& handle) {
  if (loops_[handle.number()] == nullptr) refuse("using `loop` after its end");
  return *loops_[handle.number()];
}

Value Evaluator::loop_attribute(const Value& handle, std::string_view name) {
  Loop& loop = loop_of(handle);
  const int64_t base = name.ends_with('0') ? 0 : 1;
  if (is_among(name, "index index0")) return Value::of_integer(loop.index + base);
  if (is_among(name, "depth depth0")) return Value::of_integer(loop.depth + base);
  if (name == "first") return Value::of_bool(loop.index == 0);
  if (name == "last") return Value::of_bool(!has_item(loop, loop.index + 1));
  if (is_among(name, "previtem nextitem")) {
    const int64_t index = loop.index + (name == "previtem" ? -1 : 1);
    return has_item(loop, index) ? loop.items[index] : Value::undefined(name);
  }
  if (is_among(name, "length revindex revindex0")) {
    has_item(loop, INT64_MAX);
    return Value::of_integer(std::ssize(loop.items) - (name == "length" ? 0 : loop.index + 1 - base));
  }
  return is_among(name, "cycle changed") ? Value::method(name, handle) : Value::undefined(name);
}

Value Evaluator::call_loop_method(const Value& method, const Arguments& arguments) {
  Loop& loop = loop_of(method.items()[0]);
  if (method.name() == "cycle") {
    if (arguments.positional.empty()) fail("cycle needs an argument");
    return arguments.positional[loop.index % arguments.positional.size()];
  }
  const Value seen = Value::of_items(Kind::tuple, arguments.positional);
  const bool has_changed = !loop.last_seen || !equal(*loop.last_seen, seen);
  loop.last_seen = seen;
  return Value::of_bool(has_changed);
}

Value Evaluator::define(const Statement& macro, const ScopePtr& scope) {
  spend_on_bytes(sizeof(Macro) + sizeof(Scope));
  macros_.push_back({&macro, scope});
  return Value::handle(Kind::macro, std::ssize(macros_) - 1);
}

Value Evaluator::call_macro(const Value& handle, const Arguments& arguments) {
  const Statement& macro = *macros_[handle.number()].definition;
  const ScopePtr home = macros_[handle.number()].scope.lock();
  if (!home) refuse("calling a macro outside the block that defines it");
  const ScopePtr scope = enter(macro.blocks[0], home);
  Variables& variables = scope->variables;
  const std::vector<Expression>& parameters = macro.targets;
  spend(parameters.size());

  Values extra;
  for (size_t i = 0; i < arguments.positional.size(); ++i) {
    (i < parameters.size() ? variables[parameters[i].name] : extra.emplace_back()) = arguments.positional[i];
  }
  Collection extra_named;
  std::vector<bool> is_named(parameters.size());
  for (size_t k = 0; k < arguments.named.keys.size(); ++k) {
    const Value& name = arguments.named.keys[k];
    size_t i = arguments.positional.size();
    for (; i < parameters.size() && parameters[i].name != name.bytes(); spend(1)) ++i;
    if (i < parameters.size()) {
      variables[parameters[i].name] = arguments.named.items[k];
      is_named[i] = true;
    } else if (name.bytes() == "caller") {
      variables["caller"] = arguments.named.items[k];
    } else {
      extra_named.set(name, arguments.named.items[k]);
    }
  }
  if (!extra.empty() && !macro.takes_varargs) fail("the macro " + macro.name + " has too many arguments");
  if (!extra_named.keys.empty() && !macro.takes_kwargs)
    fail("the macro " + macro.name + " takes no argument " + std::string(extra_named.keys[0].bytes()));
  if (macro.takes_varargs) variables["varargs"] = Value::of_items(Kind::tuple, std::move(extra));
  if (macro.takes_kwargs) variables["kwargs"] = Value::of_collection(Kind::dict, std::move(extra_named));

  // A default sees the other parameters.
  const size_t first_default = parameters.size() - (macro.values.size() - (macro.tag == Tag::call ? 1 : 0));
  for (size_t i = arguments.positional.size(); i < parameters.size(); ++i) {
    if (!is_named[i]) variables[parameters[i].name] = Value::undefined(parameters[i].name);
  }
  for (size_t i = std::max(arguments.positional.size(), first_default); i < parameters.size(); ++i) {
    if (!is_named[i]) variables[parameters[i].name] = evaluate(macro.values[i - first_default], scope);
  }
  const int line = Rendering::current().line;
  Text text;
  run(macro.blocks[0], scope, text);
  Rendering::current().line = line;
  return Value::of_text(std::move(text));
}

}  // namespace ingot::text::jinja

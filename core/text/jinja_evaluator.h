#pragma once

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_syntax.h"

namespace ingot::text::jinja {

using Variables = std::map<std::string_view, Value>;

/// Runs a parsed template once. jinja_statements.cpp has its tags, and jinja_expressions.cpp the rest.
class Evaluator {
 public:
  Evaluator() = default;
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  Text render(const Block& root, Variables globals);

 private:
  struct Scope;
  using ScopePtr = std::shared_ptr<Scope>;
  struct Scope {
    ScopePtr outer;
    Variables variables;
  };
  /// A scope holds its macros, so they must not hold it.
  struct Macro {
    const Statement* definition;
    std::weak_ptr<Scope> scope;
  };
  /// Its filter runs only as far ahead as the body looks, since it may read what the body sets.
  struct Loop {
    const Statement& statement;
    const ScopePtr& scope;
    int64_t depth;
    Values candidates;
    size_t tried = 0;
    Values items;
    int64_t index = 0;
    std::optional<Value> last_seen;
  };
  enum class Flow { onward, leave, next_turn };

  static ScopePtr enter(const Block& block, const ScopePtr& outer);
  Flow run(const Block& block, const ScopePtr& scope, Text& out);
  Flow run(const Statement& statement, const ScopePtr& scope, Text& out);
  Value captured(const Statement& statement, const ScopePtr& scope);
  void assign(const Expression& target, const Value& value, const ScopePtr& scope);

  Flow run_loop(const Statement& statement, const Value& sequence, int64_t depth, const ScopePtr& scope, Text& out);
  bool has_item(Loop& loop, int64_t index);
  Loop& loop_of(const Value& handle);
  Value loop_attribute(const Value& handle, std::string_view name);
  Value call_loop_method(const Value& method, const Arguments& arguments);

  Value define(const Statement& macro, const ScopePtr& scope);
  Value call_macro(const Value& handle, const Arguments& arguments);

  Value evaluate(const Expression& expression, const ScopePtr& scope);
  Value look_up(std::string_view name, const Scope* scope);
  Value look_into(const Expression& expression, const ScopePtr& scope);
  Value collect(const Expression& expression, const ScopePtr& scope);
  Value compare_chain(const Expression& expression, const ScopePtr& scope);
  Value apply(const Expression& expression, const ScopePtr& scope);
  Arguments arguments_of(const Expression& call, const ScopePtr& scope);
  Value call(const Value& callee, const Arguments& arguments);

  std::vector<Macro> macros_;
  /// By number; null once a loop has ended.
  std::vector<Loop*> loops_;
  /// They may hold each other, so they are emptied at the end.
  Values namespaces_;
  Value captured_;
};

}  // namespace ingot::text::jinja

// What a template can call: filters, tests, methods and functions.
#pragma once

#include "core/text/jinja_value.h"

namespace ingot::text::jinja {

struct Arguments {
  Values positional;
  /// Its keys are their names.
  Collection named;
};

/// Arguments in the order of a builtin's parameters.
class Bound {
 public:
  /// `parameters` are names between spaces. One that ends in `?` may be left out, and `*` alone takes anything.
  Bound(std::string_view callee, std::string_view parameters, const Arguments& arguments);

  /// None if it is left out.
  const Value& operator[](size_t index) const { return given_[index] != nullptr ? *given_[index] : none_; }
  [[nodiscard]] bool is_given(size_t index) const { return given_[index] != nullptr; }
  /// Given, and not none.
  [[nodiscard]] bool has(size_t index) const { return !(*this)[index].is(Kind::none); }
  [[nodiscard]] int64_t integer(size_t index, int64_t fallback) const;
  [[nodiscard]] std::optional<std::string_view> bytes(size_t index) const;
  [[nodiscard]] const Arguments& all() const { return arguments_; }

 private:
  const Arguments& arguments_;
  std::vector<const Value*> given_;
  Value none_;
};

struct Builtin {
  /// Between spaces.
  std::string_view names;
  std::string_view parameters;
  Value (*call)(const Value& self, const Bound& arguments);
};

/// Whether `word` is among `words`, which stand between spaces.
bool is_among(std::string_view word, std::string_view words);
/// Calls the one of `table` that has this name, or refuses it as a `sort` of builtin.
Value call_builtin(std::span<const Builtin> table, std::string_view sort, std::string_view name, const Value& self,
                   const Arguments& arguments);

Value call_filter(std::string_view name, const Value& self, const Arguments& arguments);
bool call_test(std::string_view name, const Value& self, const Arguments& arguments);
Value call_method(std::string_view name, const Value& self, const Arguments& arguments);
Value call_function(std::string_view name, const Arguments& arguments);

/// What Python finds by this name on the value itself, and not among its items.
std::optional<Value> own_attribute(const Value& self, std::string_view name);
bool is_function(std::string_view name);

/// Python's `pattern % values` and `pattern.format(...)`.
Text format_by_percent(const Text& pattern, const Value& values);
Text format_by_braces(const Text& pattern, const Arguments& arguments);

}  // namespace ingot::text::jinja

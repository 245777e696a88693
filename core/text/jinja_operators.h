// Python's operators, and the sandbox's way of looking into a value.
#pragma once

#include "core/text/jinja_value.h"

namespace ingot::text::jinja {

/// `sign` is one of + - * / // % **.
Value calculate(std::string_view sign, const Value& a, const Value& b);
/// `sign` is one of == != < <= > >=, `in` and `not in`.
bool compare(std::string_view sign, const Value& a, const Value& b);

/// `self.name` prefers a method to an item, and `self[key]` an item to a method.
Value attribute_of(const Value& self, std::string_view name);
Value item_of(const Value& self, const Value& key);
/// A bound that is left out is none.
Value slice_of(const Value& self, const Value& start, const Value& stop, const Value& step);

}  // namespace ingot::text::jinja

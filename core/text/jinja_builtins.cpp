#include "core/text/jinja_builtins.h"

#include <algorithm>

namespace ingot::text::jinja {
namespace {

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

}  // namespace

Bound::Bound(std::string_view callee, std::string_view parameters, const Arguments& arguments) : arguments_(arguments) {
  if (parameters == "*") return;
  size_t used = 0;
  while (!parameters.empty()) {
    const std::string_view word = take_word(parameters);
    const std::string_view name = word.substr(0, word.find('?'));
    const Value* value = given_.size() < arguments.positional.size() ? &arguments.positional[given_.size()]
                         : arguments.named.keys.empty()              ? nullptr
                                                                     : arguments.named.find(Value::of_text(name));
    if (value == nullptr && name == word) fail(std::string(callee) + " needs the argument " + std::string(name));
    used += value != nullptr ? 1 : 0;
    given_.push_back(value);
  }
  if (used != arguments.positional.size() + arguments.named.keys.size())
    refuse(std::string(callee) + " with these arguments");
}

int64_t Bound::integer(size_t index, int64_t fallback) const {
  return has(index) ? (*this)[index].integer() : fallback;
}

std::optional<std::string_view> Bound::bytes(size_t index) const {
  return has(index) ? std::optional((*this)[index].bytes()) : std::nullopt;
}

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_word(words) == word) return true;
  }
  return false;
}

Value call_builtin(std::span<const Builtin> table, std::string_view sort, std::string_view name, const Value& self,
                   const Arguments& arguments) {
  const Nested nested;
  spend(table.size() / 4);
  for (const Builtin& builtin : table) {
    if (is_among(name, builtin.names)) return builtin.call(self, Bound(name, builtin.parameters, arguments));
  }
  refuse("the " + std::string(sort) + " " + std::string(name));
}

}  // namespace ingot::text::jinja

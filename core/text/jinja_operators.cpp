#include "core/text/jinja_operators.h"

#include <algorithm>
#include <cmath>

#include "core/text/jinja_builtins.h"

namespace ingot::text::jinja {
namespace {

Value calculate_integers(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (sign == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (sign == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (sign == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (sign == "**") {
    for (; b > 0 && !overflows; --b, spend(1)) overflows = __builtin_mul_overflow(result, a, &result);
  } else if (a == INT64_MIN) {
    overflows = true;
  } else {
    const int64_t rounds_down = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = sign == "%" ? a % b + rounds_down * b : a / b - rounds_down;
  }
  if (overflows) refuse("an integer of more than 64 bits");
  return Value::of_integer(result);
}

double calculate_reals(std::string_view sign, double a, double b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "/") return a / b;
  if (sign == "**") {
    if (!std::isfinite(std::pow(a, b))) refuse("a power that is not a finite real number");
    return std::pow(a, b);
  }
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return sign == "%" ? std::copysign(rest, b) : std::copysign(std::round((a - rest) / b), a / b);
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is(Kind::tuple); }

Value joined_strings(const Value& a, const Value& b) {
  const bool is_markup = a.is_markup() || b.is_markup();
  Text text;
  for (const Value* part : {&a, &b})
    is_markup && !part->is_markup() ? text.append(html_escaped(part->text())) : text.append(part->text());
  return Value::of_text(std::move(text), is_markup);
}

void extend(Values& items, const Value& more) {
  spend_on_bytes(more.items().size() * sizeof(Value));
  items.insert(items.end(), more.items().begin(), more.items().end());
}

Value multiple(const Value& sequence, int64_t count) {
  if (sequence.is(Kind::string)) return Value::of_text(repeated(sequence.text(), count), sequence.is_markup());
  Values items;
  for (; count > 0; --count) extend(items, sequence);
  return Value::of_items(sequence.kind(), std::move(items));
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(Kind::string)) return find_first(whole.bytes(), part.bytes()) != kNowhere;
  if (whole.is(Kind::dict) && (part.is(Kind::list) || part.is(Kind::dict))) fail_to_be("a key", part);
  const Values items = whole.elements();
  const auto found = std::ranges::find_if(items, [&](const Value& item) { return equal(item, part); });
  if (found == items.end()) return false;
  if (whole.is(Kind::generator)) whole.collection().position -= items.end() - found - 1;
  return true;
}

/// `count` elements, from `first` on.
Value every(const Value& self, int64_t first, int64_t step, int64_t count) {
  if (!self.is(Kind::string)) {
    Values items;
    for (int64_t i = 0; i < count; ++i) items.push_back(self.items()[first + i * step]);
    return Value::of_items(self.kind(), std::move(items));
  }
  const std::string_view bytes = self.bytes();
  std::vector<uint32_t> starts;  // stays empty where each character is a byte
  if (self.length() != std::ssize(bytes)) {
    spend_on_bytes(bytes.size());
    for (size_t at = 0; at <= bytes.size(); at = next_character(bytes, at)) starts.push_back(at);
  }
  const auto start = [&](int64_t index) { return starts.empty() ? static_cast<size_t>(index) : starts[index]; };
  Text text;
  if (step == 1) text.append(self.text(), start(first), start(first + count));
  for (int64_t i = 0; step != 1 && i < count; ++i)
    text.append(self.text(), start(first + i * step), start(first + i * step + 1));
  return Value::of_text(std::move(text), self.is_markup());
}

void require_defined(const Value& value) {
  if (value.is(Kind::undefined)) fail(std::string(value.name()) + " is undefined");
}

}  // namespace

Value calculate(std::string_view sign, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) {
    if ((sign[0] == '/' || sign == "%") && !b.is_true()) fail("division by zero");
    if (a.is_integral() && b.is_integral() && sign != "/" && (sign != "**" || b.integer() >= 0))
      return calculate_integers(sign, a.integer(), b.integer());
    return Value::of_real(calculate_reals(sign, a.real(), b.real()));
  }
  if (sign == "+" && a.is(Kind::string) && b.is(Kind::string)) return joined_strings(a, b);
  if (sign == "+" && is_list_or_tuple(a) && a.kind() == b.kind()) {
    Values items = a.elements();
    extend(items, b);
    return Value::of_items(a.kind(), std::move(items));
  }
  if (sign == "*" && (a.is(Kind::string) || is_list_or_tuple(a)) && b.is_integral()) return multiple(a, b.integer());
  if (sign == "*" && (b.is(Kind::string) || is_list_or_tuple(b)) && a.is_integral()) return multiple(b, a.integer());
  if (sign == "%" && a.is(Kind::string)) {
    if (a.is_markup()) refuse("formatting a safe string");
    return Value::of_text(format_by_percent(a.text(), b));
  }
  fail("cannot apply " + std::string(sign) + " to " + a.description() + " and " + b.description());
}

bool compare(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return equal(a, b) == (sign == "==");
  if (sign == "in" || sign == "not in") return contains(b, a) == (sign == "in");
  return (sign[0] == '<' ? less(a, b) : less(b, a)) || (sign.size() == 2 && equal(a, b));
}

Value attribute_of(const Value& self, std::string_view name) {
  require_defined(self);
  if (std::optional<Value> own = own_attribute(self, name)) return std::move(*own);
  const Value* item = self.is(Kind::dict) ? self.collection().find(Value::of_text(name)) : nullptr;
  return item != nullptr ? *item : Value::undefined(name);
}

Value item_of(const Value& self, const Value& key) {
  require_defined(self);
  if (const Value* item = self.is(Kind::dict) ? self.collection().find(key) : nullptr) return *item;
  if (self.is_indexed() && key.is_integral()) {
    const int64_t index = key.integer() + (key.integer() < 0 ? self.length() : 0);
    if (index >= 0 && index < self.length())
      return self.is(Kind::string) ? every(self, index, 1, 1) : self.items()[index];
  }
  if (key.is(Kind::string)) return attribute_of(self, key.bytes());
  return Value::undefined(key.is_integral() ? "item " + std::to_string(key.integer()) : "item");
}

Value slice_of(const Value& self, const Value& start, const Value& stop, const Value& step) {
  if (!self.is_indexed()) fail_to_be("something to slice", self);
  const int64_t length = self.length();
  const int64_t stride = step.is(Kind::none) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fail("the step of a slice is zero");
  const int64_t lowest = stride < 0 ? -1 : 0;
  const auto place = [&](const Value& bound, bool is_start) {
    if (bound.is(Kind::none)) return lowest + (is_start == (stride > 0) ? 0 : length);
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, lowest + length);
  };
  const int64_t first = place(start, true);
  const int64_t count = (place(stop, false) - first + stride + (stride < 0 ? 1 : -1)) / stride;
  return every(self, first, stride, std::max<int64_t>(count, 0));
}

}  // namespace ingot::text::jinja

// Python's two ways of formatting a string.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_operators.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {
namespace {

struct Field {
  char fill = ' ', align = 0, type = 0;
  bool shows_plus = false, pads_with_zeros = false;
  int width = 0, precision = -1;
};

char take_one_of(std::string_view& rest, std::string_view choices) {
  if (rest.empty() || choices.find(rest[0]) == kNowhere) return 0;
  const char taken = rest[0];
  rest.remove_prefix(1);
  return taken;
}

int take_count(std::string_view& rest) {
  constexpr int kMost = 10'000;
  int count = 0;
  while (const char digit = take_one_of(rest, "0123456789")) {
    if ((count = count * 10 + digit - '0') > kMost) exceed(kMost, "characters in a field");
  }
  return count;
}

void take_sizes(std::string_view& rest, Field& field) {
  field.width = take_count(rest);
  if (take_one_of(rest, ".") != 0) field.precision = take_count(rest);
}

std::string digits_of(const Value& number, const Field& field) {
  const bool is_real = std::string_view("feg").find(field.type) != kNowhere;
  if (is_real ? !std::isfinite(number.real()) : field.precision >= 0) refuse("this format of a number");
  std::string digits(std::max(field.precision, 0) + 400, '\0');
  if (is_real) {
    const char format[] = {'%', '.', '*', field.type, 0};
    digits.resize(std::snprintf(digits.data(), digits.size(), format, field.precision, std::abs(number.real())));
  } else {
    const char format[] = {'%', 'l', 'l', field.type == 'd' ? 'u' : field.type, 0};
    const auto bits = static_cast<unsigned long long>(number.integer());
    digits.resize(std::snprintf(digits.data(), digits.size(), format, number.integer() < 0 ? -bits : bits));
  }
  const std::string sign = std::signbit(number.real()) ? "-" : field.shows_plus ? "+" : "";
  const int64_t zeros = field.pads_with_zeros ? field.width - std::ssize(digits) - std::ssize(sign) : 0;
  return sign + std::string(std::max<int64_t>(zeros, 0), '0') + digits;
}

Text formatted(const Value& value, const Field& field) {
  Text text = field.type == 's' ? to_text(value) : Text(digits_of(value, field));
  if (field.type == 's' && field.precision >= 0)
    text = slice_of(Value::of_text(text), {}, Value::of_integer(field.precision), {}).text();
  const Text fill(std::string_view(&field.fill, 1));
  if (field.align != '^') return padded(text, field.width, field.align == '<' ? Sides::right : Sides::left, fill);
  const int64_t half = (field.width - count_characters(text.bytes())) / 2;
  return padded(repeated(fill, half).append(text), field.width, Sides::right, fill);
}

/// By what follows the colon between braces.
Text formatted(const Value& value, std::string_view specification) {
  if (specification.empty()) return to_text(value);
  std::string_view rest = specification;
  Field field;
  if (rest.size() > 1 && std::string_view("<>^").find(rest[1]) != kNowhere) field.fill = take_one_of(rest, rest);
  field.align = take_one_of(rest, "<>^");
  if (value.is_number()) field.shows_plus = take_one_of(rest, "+") != 0;
  if (value.is_number() && field.align == 0) field.pads_with_zeros = take_one_of(rest, "0") != 0;
  const bool has_stray_zero = rest.starts_with('0');
  take_sizes(rest, field);
  field.type = take_one_of(rest, value.is_number() ? "dxXofeg" : "s");
  if (field.type == 0) field.type = value.is(Kind::string) ? 's' : value.is_integral() ? 'd' : 0;
  if (!rest.empty() || has_stray_zero || field.type == 0 || !(value.is_number() || value.is(Kind::string)))
    refuse("the format " + std::string(specification) + " for " + value.description());
  if (field.align == 0 && field.type == 's') field.align = '<';
  return formatted(value, field);
}

const Value& argument_named(std::string_view name, const Arguments& arguments, size_t& next) {
  if (name.find_first_of(".[{") != kNowhere) refuse("the field {" + std::string(name) + "}");
  if (name.find_first_not_of("0123456789") != kNowhere) {
    if (const Value* value = arguments.named.find(Value::of_text(name))) return *value;
    fail("format has no argument " + std::string(name));
  }
  const size_t index = name.empty() ? next++ : take_count(name);
  if (index >= arguments.positional.size()) fail("format has too few arguments");
  return arguments.positional[index];
}

}  // namespace

Text format_by_percent(const Text& pattern, const Value& values) {
  spend_on_bytes(pattern.size());
  const Values items = values.is(Kind::tuple) ? values.elements() : Values{values};
  size_t next = 0;
  Text result;
  size_t done = 0;
  for (size_t at = 0; (at = pattern.bytes().find('%', done)) != kNowhere;) {
    result.append(pattern, done, at);
    std::string_view rest = pattern.bytes().substr(at + 1);
    if (take_one_of(rest, "%") != 0) {
      result.append(pattern, at, at + 1);
      done = at + 2;
      continue;
    }
    const Value* given = next < items.size() ? &items[next] : nullptr;
    ++next;
    if (const size_t end = rest.starts_with('(') ? rest.find(')') : kNowhere; end != kNowhere) {
      given = values.is(Kind::dict) ? values.collection().find(Value::of_text(rest.substr(1, end - 1))) : nullptr;
      rest.remove_prefix(end + 1);
    }
    if (given == nullptr) fail("the format lacks an argument");
    Field field;
    for (char flag = 0; (flag = take_one_of(rest, "-+0")) != 0; spend(1)) {
      if (flag == '-') field.align = '<';
      field.shows_plus |= flag == '+';
      field.pads_with_zeros = (field.pads_with_zeros || flag == '0') && field.align == 0;
    }
    take_sizes(rest, field);
    const char type = take_one_of(rest, "srdixXofeg");
    if (type == 0) refuse("the format %" + std::string(rest.substr(0, 1)));
    field.type = type == 'r' ? 's' : type == 'i' ? 'd' : type;
    result.append(formatted(type == 'r'                                  ? Value::of_text(to_repr(*given))
                            : field.type == 'd' && given->is(Kind::real) ? call_filter("int", *given, {})
                                                                         : *given,
                            field));
    done = pattern.size() - rest.size();
  }
  if (next < items.size() && !values.is(Kind::dict)) fail("the format has too many arguments");
  return result.append(pattern, done);
}

Text format_by_braces(const Text& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.bytes();
  size_t next = 0;
  Text result;
  size_t done = 0;
  for (size_t at = 0; (at = bytes.find_first_of("{}", done)) != kNowhere;) {
    const bool is_doubled = at + 1 < bytes.size() && bytes[at + 1] == bytes[at];
    result.append(pattern, done, is_doubled ? at + 1 : at);
    done = at + 2;
    if (is_doubled) continue;
    const size_t end = bytes.find('}', at);
    if (end == at || end == kNowhere) fail("the format has a single brace");
    spend_on_bytes(end - at);
    const std::string_view field = bytes.substr(at + 1, end - at - 1);
    const std::string_view head = field.substr(0, field.find(':'));
    const std::string_view name = head.substr(0, head.find('!'));
    const std::string_view conversion = head.substr(name.size());
    Value value = argument_named(name, arguments, next);
    if (!conversion.empty() && !is_among(conversion, "!r !s")) refuse("the conversion " + std::string(conversion));
    if (!conversion.empty()) value = Value::of_text(conversion == "!r" ? to_repr(value) : to_text(value));
    result.append(formatted(value, field.substr(std::min(head.size() + 1, field.size()))));
    done = end + 1;
  }
  return result.append(pattern, done);
}

}  // namespace ingot::text::jinja

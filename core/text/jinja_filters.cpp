// What may follow `|`.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_operators.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {
namespace {

// Strings

Value as_string(const Value& value) { return value.is(Kind::string) ? value : Value::of_text(to_text(value)); }

/// A width, or the text itself.
Text indentation(const Value& width) {
  return width.is(Kind::string) ? width.text() : repeated(Text(" "), width.integer());
}

Value indent_filter(const Value& self, const Bound& a) {
  const Text indent = a.is_given(0) ? indentation(a[0]) : Text("    ");
  const Texts lines = split_lines(self.text().part(0).append("\n"), false);
  Text text;
  for (const Text& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) text.append("\n");
    if (is_first ? a[1].is_true() : a[2].is_true() || !line.empty()) text.append(indent);
    text.append(line);
  }
  return Value::of_text(std::move(text), self.is_markup());
}

/// Its words start elsewhere than those of Python's title().
Value title_filter(const Value& self, const Bound& /*a*/) {
  const Text text = to_text(self);
  const auto parts_words = [&](size_t at) {
    return is_white(code_at(text.bytes(), at)) || std::string_view("-({[<").find(text.bytes()[at]) != kNowhere;
  };
  Text result;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    const size_t second = end = next_character(text.bytes(), at);
    while (!parts_words(at) && end < text.size() && !parts_words(end)) end = next_character(text.bytes(), end);
    result.append(recased(text.part(at, second), Casing::upper)).append(recased(text.part(second, end), Casing::lower));
  }
  return Value::of_text(std::move(result));
}

Value truncate_filter(const Value& self, const Bound& a) {
  const Value end = a.has(2) ? a[2] : Value::of_text("...");
  const int64_t length = a.integer(0, 255);
  if (length < end.length() || a.integer(3, 5) < 0) fail("truncate has too little room");
  if (self.length() - length <= a.integer(3, 5)) return self;
  const Value kept = slice_of(self, {}, Value::of_integer(length - end.length()), {});
  return calculate("+", a[1].is_true() ? kept : Value::of_text(split(kept.text(), " ", 1, true)[0], self.is_markup()),
                   end);
}

Value format_filter(const Value& self, const Bound& a) {
  const auto& [positional, named] = a.all();
  if (!positional.empty() && !named.keys.empty()) fail("format takes named arguments or others, not both");
  return calculate(
      "%", as_string(self),
      named.keys.empty() ? Value::of_items(Kind::tuple, positional) : Value::of_collection(Kind::dict, named));
}

Value json_filter(const Value& self, const Bound& a) {
  JsonStyle style{a[0].is_true(), a[3].is_true(), {}, Text(a.has(1) ? "," : ", "), Text(": ")};
  if (a.has(1)) style.indent = indentation(a[1]);
  if (a.has(2)) {
    const Values separators = a[2].elements();
    if (separators.size() != 2) fail_to_be("two separators", a[2]);
    style.between_items = separators[0].text();
    style.after_key = separators[1].text();
  }
  return Value::of_text(to_json(self, style));
}

// Numbers

/// As Python's int() or float() reads a string.
template <class Number>
std::optional<Number> parse_number(const Text& text) {
  const Text trimmed = stripped(text, Sides::both);
  const std::string_view bytes = trimmed.bytes();
  const auto is_digit = [&](size_t at) { return at < bytes.size() && bytes[at] >= '0' && bytes[at] <= '9'; };
  std::string plain;
  for (size_t at = 0; at < bytes.size(); at = next_character(bytes, at), spend(1)) {
    const char32_t code = code_at(bytes, at);
    if (code >= 0x80 && class_of(code) == CharClass::number) refuse("reading the digit " + to_utf8(code));
    const bool is_ornament =
        (code == '_' && is_digit(at - 1) && is_digit(at + 1)) || (code == '+' && at == 0 && !bytes.starts_with("+-"));
    if (!is_ornament) plain += bytes[at];
  }
  Number number{};
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  if (error == std::errc::invalid_argument || end != plain.data() + plain.size() || plain.ends_with(')')) return {};
  if (error != std::errc()) refuse("a number of this size");
  return number;
}

std::optional<double> real_from(const Value& value) {
  if (value.is(Kind::string)) return parse_number<double>(value.text());
  return value.is_number() || value.is(Kind::undefined) ? std::optional(value.real()) : std::nullopt;
}

Value int_filter(const Value& self, const Bound& a) {
  if (self.is_integral()) return Value::of_integer(self.integer());
  if (const auto whole = self.is(Kind::string) ? parse_number<int64_t>(self.text()) : std::nullopt)
    return Value::of_integer(*whole);
  const std::optional<double> real = real_from(self);
  if (!real || std::isnan(*real)) return a.is_given(0) ? a[0] : Value::of_integer(0);
  if (std::abs(*real) >= 0x1p63) refuse("an integer of more than 64 bits");
  return Value::of_integer(static_cast<int64_t>(*real));
}

Value float_filter(const Value& self, const Bound& a) {
  const std::optional<double> real = real_from(self);
  return !real && a.is_given(0) ? a[0] : Value::of_real(real.value_or(0));
}

Value round_filter(const Value& self, const Bound& a) {
  const int64_t digits = a.integer(0, 0);
  const std::string_view method = a.bytes(1).value_or("common");
  if (digits < 0 || digits > 15 || !is_among(method, "common ceil floor")) refuse("round with these arguments");
  if (method == "common") {
    if (self.is_integral()) return Value::of_integer(self.integer());
    // Decimal digits round the exact value; multiplying first would round twice.
    const Text rounded = format_by_percent(Text("%." + std::to_string(digits) + "f"), Value::of_real(self.real()));
    return call_filter("float", Value::of_text(rounded), {});
  }
  const double scale = std::pow(10.0, static_cast<double>(digits));
  const double whole = method == "ceil" ? std::ceil(self.real() * scale) : std::floor(self.real() * scale);
  return Value::of_real(whole == 0 ? 0 : whole / scale);
}

// Sequences

/// `path` is an index, or names and indices between dots; or none, for the item itself.
Value follow(Value item, const Value& path, const Value& fallback = {}) {
  if (path.is(Kind::none)) return item;
  const Value dot = Value::of_text(".");
  for (const Value& part : path.is(Kind::string) ? call_method("split", path, {{dot}}).elements() : Values{path}) {
    const bool is_index = part.is(Kind::string) && call_method("isdigit", part, {}).is_true();
    item = item_of(item, is_index ? call_filter("int", part, {}) : part);
    if (item.is(Kind::undefined) && !fallback.is(Kind::none)) item = fallback;
  }
  return item;
}

Values keys_of(const Values& items, const Value& path, const Value& is_case_sensitive) {
  Values keys;
  for (const Value& item : items) {
    Value& key = keys.emplace_back(follow(item, path));
    if (key.is(Kind::string) && !is_case_sensitive.is_true()) key = Value::of_text(recased(key.text(), Casing::lower));
  }
  return keys;
}

Value sort_filter(const Value& self, const Bound& a) {
  Values items = self.elements();
  const Value comma = Value::of_text(",");
  const Values paths = a[2].is(Kind::string) ? call_method("split", a[2], {{comma}}).elements() : Values{a[2]};
  Values keys;
  for (const Value& item : items) {
    Values parts;
    for (const Value& path : paths) parts.push_back(keys_of({item}, path, a[1])[0]);
    keys.push_back(Value::of_items(Kind::list, std::move(parts)));
  }
  sort(items, keys, a[0].is_true());
  return Value::of_items(Kind::list, std::move(items));
}

Value dictsort_filter(const Value& self, const Bound& a) {
  const std::string_view by = a.bytes(1).value_or("key");
  if (!is_among(by, "key value")) fail("dictsort sorts by key or by value");
  Values pairs = pairs_of(self);
  sort(pairs, keys_of(pairs, Value::of_integer(by == "key" ? 0 : 1), a[0]), a[2].is_true());
  return Value::of_items(Kind::list, std::move(pairs));
}

Value unique_filter(const Value& self, const Bound& a) {
  const Values items = self.elements();
  const Values keys = keys_of(items, a[1], a[0]);
  Collection firsts;
  for (size_t i = 0; i < items.size(); ++i) {
    if (firsts.find(keys[i]) == nullptr) firsts.set(keys[i], items[i]);
  }
  return Value::of_items(Kind::generator, std::move(firsts.items));
}

template <bool Greatest>
Value extreme_filter(const Value& self, const Bound& a) {
  const Values items = self.elements();
  const Values keys = keys_of(items, a[1], a[0]);
  if (items.empty()) return Value::undefined("item of an empty sequence");
  return items[(Greatest ? std::ranges::max_element(keys, less) : std::ranges::min_element(keys, less)) - keys.begin()];
}

Value sum_filter(const Value& self, const Bound& a) {
  Value sum = a.is_given(1) ? a[1] : Value::of_integer(0);
  for (const Value& item : self.elements()) sum = calculate("+", sum, follow(item, a[0]));
  return sum;
}

Value join_filter(const Value& self, const Bound& a) {
  const Text separator = a.is_given(0) ? to_text(a[0]) : Text();
  const Values items = self.elements();
  Text text;
  for (const Value& item : items)
    (&item == items.data() ? text : text.append(separator)).append(to_text(follow(item, a[1])));
  return Value::of_text(std::move(text));
}

Value first_filter(const Value& self, const Bound& /*a*/) {
  const Values items = self.elements();
  if (items.empty()) return Value::undefined("first item of an empty sequence");
  if (self.is(Kind::generator)) self.collection().position -= items.size() - 1;
  return items[0];
}

Value last_filter(const Value& self, const Bound& /*a*/) {
  if (self.length() == 0) return Value::undefined("last item of an empty sequence");
  return self.is_indexed() ? item_of(self, Value::of_integer(-1)) : self.elements().back();
}

Value reverse_filter(const Value& self, const Bound& /*a*/) {
  if (self.is(Kind::string)) return slice_of(self, {}, {}, Value::of_integer(-1));
  Values items = self.elements();
  std::ranges::reverse(items);
  return Value::of_items(self.is(Kind::generator) ? Kind::list : Kind::generator, std::move(items));
}

Value batch_filter(const Value& self, const Bound& a) {
  const Values items = self.elements();
  const int64_t size = a[0].integer();
  if (size < 1) refuse("an empty batch");
  Values batches;
  for (auto next = items.begin(); next != items.end();) {
    Values batch;
    for (; std::ssize(batch) < size && (next != items.end() || a.has(1)); spend_on_bytes(sizeof(Value)))
      batch.push_back(next != items.end() ? *next++ : a[1]);
    batches.push_back(Value::of_items(Kind::list, std::move(batch)));
  }
  return Value::of_items(Kind::generator, std::move(batches));
}

Arguments without_first(Arguments arguments, int count) {
  if (std::ssize(arguments.positional) < count) fail("the filter lacks an argument");
  arguments.positional.erase(arguments.positional.begin(), arguments.positional.begin() + count);
  return arguments;
}

Value map_filter(const Value& self, const Bound& a) {
  Values items = self.is_true() ? self.elements() : Values();
  for (Value& item : items) {
    if (a.all().positional.empty()) {
      const Bound named("map", "attribute default?", a.all());
      item = follow(item, named[0], named[1]);
    } else {
      item = call_filter(a.all().positional[0].bytes(), item, without_first(a.all(), 1));
    }
  }
  return Value::of_items(Kind::generator, std::move(items));
}

Value selected(const Value& self, const Arguments& arguments, bool by_attribute, bool keeps) {
  const Arguments test = without_first(arguments, by_attribute ? 1 : 0);
  Values kept;
  for (const Value& item : self.is_true() ? self.elements() : Values()) {
    const Value tested = by_attribute ? follow(item, arguments.positional[0]) : item;
    const bool passes = test.positional.empty() ? tested.is_true()
                                                : call_test(test.positional[0].bytes(), tested, without_first(test, 1));
    if (passes == keeps) kept.push_back(item);
  }
  return Value::of_items(Kind::generator, std::move(kept));
}

constexpr Builtin kFilters[] = {
    {"length count", "", [](const Value& x, const Bound&) { return Value::of_integer(x.length()); }},
    {"default d", "default_value? boolean?",
     [](const Value& x, const Bound& a) {
       const bool is_missing = x.is(Kind::undefined) || (a[1].is_true() && !x.is_true());
       return !is_missing ? x : a.is_given(0) ? a[0] : Value::of_text("");
     }},
    {"attr", "name",
     [](const Value& x, const Bound& a) {
       if (x.is(Kind::undefined)) fail_to_be("something with attributes", x);
       return own_attribute(x, a[0].bytes()).value_or(Value::undefined(a[0].bytes()));
     }},

    {"string", "", [](const Value& x, const Bound&) { return as_string(x); }},
    {"trim", "chars?", [](const Value& x, const Bound& a) { return call_method("strip", as_string(x), a.all()); }},
    {"lower", "", [](const Value& x, const Bound&) { return call_method("lower", as_string(x), {}); }},
    {"upper", "", [](const Value& x, const Bound&) { return call_method("upper", as_string(x), {}); }},
    {"capitalize", "", [](const Value& x, const Bound&) { return call_method("capitalize", as_string(x), {}); }},
    {"title", "", title_filter},
    {"replace", "old new count?",
     [](const Value& x, const Bound& a) {
       return Value::of_text(replaced(to_text(x), to_text(a[0]).bytes(), to_text(a[1]), a.integer(2, -1)));
     }},
    {"center", "width?",
     [](const Value& x, const Bound& a) {
       return Value::of_text(padded(to_text(x), a.integer(0, 80), Sides::both, Text(" ")), x.is_markup());
     }},
    {"indent", "width? first? blank?", indent_filter},
    {"truncate", "length? killwords? end? leeway?", truncate_filter},
    {"format", "*", format_filter},
    {"tojson", "ensure_ascii? indent? separators? sort_keys?", json_filter},
    {"safe", "", [](const Value& x, const Bound&) { return Value::of_text(to_text(x), true); }},
    {"escape e", "",
     [](const Value& x, const Bound&) { return x.is_markup() ? x : Value::of_text(html_escaped(to_text(x)), true); }},
    {"forceescape", "", [](const Value& x, const Bound&) { return Value::of_text(html_escaped(to_text(x)), true); }},

    {"int", "default?", int_filter},
    {"float", "default?", float_filter},
    {"round", "precision? method?", round_filter},
    {"abs", "",
     [](const Value& x, const Bound&) {
       return calculate("*", x, Value::of_integer(std::signbit(x.real()) ? -1 : 1));
     }},

    {"list", "", [](const Value& x, const Bound&) { return Value::of_items(Kind::list, x.elements()); }},
    {"items", "",
     [](const Value& x, const Bound&) {
       return Value::of_items(Kind::generator, x.is(Kind::undefined) ? Values() : pairs_of(x));
     }},
    {"first", "", first_filter},
    {"last", "", last_filter},
    {"join", "d? attribute?", join_filter},
    {"map", "*", map_filter},
    {"select", "*", [](const Value& x, const Bound& a) { return selected(x, a.all(), false, true); }},
    {"reject", "*", [](const Value& x, const Bound& a) { return selected(x, a.all(), false, false); }},
    {"selectattr", "*", [](const Value& x, const Bound& a) { return selected(x, a.all(), true, true); }},
    {"rejectattr", "*", [](const Value& x, const Bound& a) { return selected(x, a.all(), true, false); }},
    {"sort", "reverse? case_sensitive? attribute?", sort_filter},
    {"dictsort", "case_sensitive? by? reverse?", dictsort_filter},
    {"unique", "case_sensitive? attribute?", unique_filter},
    {"min", "case_sensitive? attribute?", extreme_filter<false>},
    {"max", "case_sensitive? attribute?", extreme_filter<true>},
    {"sum", "attribute? start?", sum_filter},
    {"reverse", "", reverse_filter},
    {"batch", "linecount fill_with?", batch_filter}};

}  // namespace

Value call_filter(std::string_view name, const Value& self, const Arguments& arguments) {
  return call_builtin(kFilters, "filter", name, self, arguments);
}

}  // namespace ingot::text::jinja

// The methods of Python's strings, lists and dicts.
#include <algorithm>

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_operators.h"

namespace ingot::text::jinja {
namespace {

/// A safe string's methods give safe strings.
Value like(const Value& self, Text text) { return Value::of_text(std::move(text), self.is_markup()); }

Value pieces(const Value& self, Texts texts, Kind kind = Kind::list) {
  Values items;
  for (Text& text : texts) items.push_back(like(self, std::move(text)));
  return Value::of_items(kind, std::move(items));
}

const Text& unmarked(const Value& self) {
  if (self.is_markup()) refuse("putting text into a safe string");
  return self.text();
}

template <Sides Which>
Value strip_method(const Value& self, const Bound& a) {
  return like(self, stripped(self.text(), Which, a.bytes(0)));
}

template <Casing Which>
Value case_method(const Value& self, const Bound& /*a*/) {
  return like(self, recased(self.text(), Which));
}

template <Sides Which>
Value pad_method(const Value& self, const Bound& a) {
  return Value::of_text(padded(unmarked(self), a[0].integer(), Which, a.has(1) ? a[1].text() : Text(" ")));
}

Value zero_filled(const Value& self, const Bound& a) {
  const int sign = self.bytes().starts_with('-') || self.bytes().starts_with('+') ? 1 : 0;
  const int64_t width = std::max<int64_t>(a[0].integer(), 0) - sign;
  return like(self, self.text().part(0, sign).append(padded(self.text().part(sign), width, Sides::left, Text("0"))));
}

/// The part that the arguments `start` and `end` choose, and how many characters are before it.
struct Window {
  Window(const Value& self, const Bound& a)
      : part(a.has(1) || a.has(2) ? slice_of(self, a[1], a[2], {}) : self), offset(a.integer(1, 0)) {
    const int64_t end = a.integer(2, self.length());
    if (offset < 0) offset = std::max<int64_t>(offset + self.length(), 0);
    exists = offset <= std::clamp<int64_t>(end < 0 ? end + self.length() : end, 0, self.length());
  }

  Value part;
  int64_t offset;
  bool exists;
};

template <bool AtEnd>
Value has_affix(const Value& self, const Bound& a) {
  const Window window(self, a);
  for (const Value& affix : a[0].is(Kind::tuple) ? a[0].elements() : Values{a[0]}) {
    spend_on_bytes(affix.bytes().size());
    if (AtEnd ? window.part.bytes().ends_with(affix.bytes()) : window.part.bytes().starts_with(affix.bytes()))
      return Value::of_bool(window.exists);
  }
  return Value::of_bool(false);
}

template <bool Last, bool MustExist>
Value position_in(const Value& self, const Bound& a) {
  const Window window(self, a);
  const std::string_view bytes = window.part.bytes();
  const size_t at = !window.exists ? kNowhere : Last ? find_last(bytes, a[0].bytes()) : find_first(bytes, a[0].bytes());
  if (at == kNowhere && MustExist) fail("the substring is not found");
  spend_on_bytes(std::min(at, bytes.size()));
  return Value::of_integer(at == kNowhere ? -1 : window.offset + count_characters(bytes.substr(0, at)));
}

Value count_in(const Value& self, const Bound& a) {
  const Window window(self, a);
  if (a[0].bytes().empty()) return Value::of_integer(window.exists ? window.part.length() + 1 : 0);
  return Value::of_integer(std::ssize(split(window.part.text(), a[0].bytes(), -1, false)) - 1);
}

template <bool Last>
Value partitioned(const Value& self, const Bound& a) {
  const Text& text = self.text();
  if (a[0].bytes().empty()) fail("the separator is empty");
  const size_t at = Last ? find_last(text.bytes(), a[0].bytes()) : find_first(text.bytes(), a[0].bytes());
  const size_t begin = at != kNowhere ? at : Last ? 0 : text.size();
  const size_t end = at != kNowhere ? at + a[0].bytes().size() : begin;
  return pieces(self, {text.part(0, begin), text.part(begin, end), text.part(end)}, Kind::tuple);
}

Value join_method(const Value& self, const Bound& a) {
  const Values items = a[0].elements();
  Text text;
  for (const Value& item : items) (&item == items.data() ? text : text.append(unmarked(self))).append(item.text());
  return Value::of_text(std::move(text));
}

bool has_any(const Value& self, bool (*test)(char32_t)) {
  const std::string_view bytes = self.bytes();
  for (size_t at = 0; at < bytes.size(); at = next_character(bytes, at), spend(1)) {
    if (test(code_at(bytes, at))) return true;
  }
  return false;
}

Value has_no(const Value& self, bool (*test)(char32_t)) {
  return Value::of_bool(self.is_true() && !has_any(self, test));
}
bool is_small(char32_t code) { return class_of(code) == CharClass::lower; }
bool is_capital(char32_t code) { return class_of(code) == CharClass::upper; }
bool is_no_letter(char32_t code) { return !Char{code, class_of(code)}.is_letter(); }

bool is_no_digit(char32_t code) {
  if (code >= 0x80 && class_of(code) == CharClass::number) refuse("asking whether " + to_utf8(code) + " is a digit");
  return class_of(code) != CharClass::number;
}

constexpr Builtin kStringMethods[] = {
    {"strip", "chars?", strip_method<Sides::both>},
    {"lstrip", "chars?", strip_method<Sides::left>},
    {"rstrip", "chars?", strip_method<Sides::right>},
    {"split", "sep? maxsplit?",
     [](const Value& x, const Bound& a) { return pieces(x, split(x.text(), a.bytes(0), a.integer(1, -1), false)); }},
    {"rsplit", "sep? maxsplit?",
     [](const Value& x, const Bound& a) { return pieces(x, split(x.text(), a.bytes(0), a.integer(1, -1), true)); }},
    {"splitlines", "keepends?",
     [](const Value& x, const Bound& a) { return pieces(x, split_lines(x.text(), a[0].is_true())); }},
    {"partition", "sep", partitioned<false>},
    {"rpartition", "sep", partitioned<true>},
    {"startswith", "prefix start? end?", has_affix<false>},
    {"endswith", "suffix start? end?", has_affix<true>},
    {"removeprefix", "prefix",
     [](const Value& x, const Bound& a) {
       return x.bytes().starts_with(a[0].bytes()) ? like(x, x.text().part(a[0].bytes().size())) : x;
     }},
    {"removesuffix", "suffix",
     [](const Value& x, const Bound& a) {
       return x.bytes().ends_with(a[0].bytes()) ? like(x, x.text().part(0, x.bytes().size() - a[0].bytes().size())) : x;
     }},
    {"find", "sub start? end?", position_in<false, false>},
    {"rfind", "sub start? end?", position_in<true, false>},
    {"index", "sub start? end?", position_in<false, true>},
    {"rindex", "sub start? end?", position_in<true, true>},
    {"count", "sub start? end?", count_in},
    {"replace", "old new count?",
     [](const Value& x, const Bound& a) {
       return Value::of_text(replaced(unmarked(x), a[0].bytes(), a[1].text(), a.integer(2, -1)));
     }},
    {"join", "iterable", join_method},
    {"format", "*",
     [](const Value& x, const Bound& a) { return Value::of_text(format_by_braces(unmarked(x), a.all())); }},
    {"lower", "", case_method<Casing::lower>},
    {"upper", "", case_method<Casing::upper>},
    {"capitalize", "", case_method<Casing::capitalized>},
    {"title", "", case_method<Casing::title>},
    {"ljust", "width fillchar?", pad_method<Sides::right>},
    {"rjust", "width fillchar?", pad_method<Sides::left>},
    {"center", "width fillchar?", pad_method<Sides::both>},
    {"zfill", "width", zero_filled},
    {"isspace", "", [](const Value& x, const Bound&) { return has_no(x, [](char32_t c) { return !is_white(c); }); }},
    {"isalpha", "", [](const Value& x, const Bound&) { return has_no(x, is_no_letter); }},
    {"isdigit isdecimal isnumeric", "", [](const Value& x, const Bound&) { return has_no(x, is_no_digit); }},
    {"isalnum", "",
     [](const Value& x, const Bound&) {
       return has_no(x, [](char32_t c) { return is_no_letter(c) && class_of(c) != CharClass::number; });
     }},
    {"isascii", "",
     [](const Value& x, const Bound&) { return Value::of_bool(!has_any(x, [](char32_t c) { return c >= 0x80; })); }},
    {"islower", "",
     [](const Value& x, const Bound&) { return Value::of_bool(has_any(x, is_small) && !has_any(x, is_capital)); }},
    {"isupper", "",
     [](const Value& x, const Bound&) { return Value::of_bool(has_any(x, is_capital) && !has_any(x, is_small)); }}};

constexpr Builtin kDictMethods[] = {
    {"get", "key default?",
     [](const Value& x, const Bound& a) {
       const Value* found = x.collection().find(a[0]);
       return found != nullptr ? *found : a[1];
     }},
    {"items", "", [](const Value& x, const Bound&) { return Value::of_items(Kind::view, pairs_of(x)); }},
    {"keys", "", [](const Value& x, const Bound&) { return Value::of_items(Kind::view, x.elements()); }},
    {"values", "", [](const Value& x, const Bound&) { return Value::of_items(Kind::view, x.items()); }},
    {"copy", "", [](const Value& x, const Bound&) { return Value::of_collection(Kind::dict, x.collection()); }}};

constexpr Builtin kListMethods[] = {
    {"count", "value",
     [](const Value& x, const Bound& a) {
       return Value::of_integer(std::ranges::count_if(x.items(), [&](const Value& item) { return equal(item, a[0]); }));
     }},
    {"index", "value",
     [](const Value& x, const Bound& a) {
       for (int64_t i = 0; i < x.length(); ++i) {
         if (equal(x.items()[i], a[0])) return Value::of_integer(i);
       }
       fail("the value is not in the list");
     }},
    {"copy", "", [](const Value& x, const Bound&) { return Value::of_items(Kind::list, x.items()); }}};

/// All that Python has, so that one which Ingot lacks is refused and not taken for undefined.
std::string_view methods_of(Kind kind) {
  switch (kind) {
    case Kind::string:
      return "capitalize casefold center count encode endswith expandtabs find format format_map index isalnum isalpha "
             "isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust "
             "lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit "
             "rstrip split splitlines startswith strip swapcase title translate upper zfill";
    case Kind::dict: return "copy fromkeys get items keys values";
    case Kind::list: return "copy count index";
    case Kind::tuple:
    case Kind::range: return "count index";
    default: return "";
  }
}

bool has_unknown_attribute(const Value& self, std::string_view name) {
  if (self.is_number()) {
    return is_among(
        name,
        "as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex imag is_integer "
        "numerator real to_bytes");
  }
  if (self.is(Kind::range)) return is_among(name, "start stop step");
  return self.is(Kind::view) || self.is(Kind::generator) || self.kind() >= Kind::method;
}

}  // namespace

std::optional<Value> own_attribute(const Value& self, std::string_view name) {
  spend(methods_of(self.kind()).size() / 32);
  if (is_among(name, methods_of(self.kind()))) return Value::method(name, self);
  if ((self.is(Kind::list) && is_among(name, "append clear extend insert pop remove reverse sort")) ||
      (self.is(Kind::dict) && is_among(name, "clear pop popitem setdefault update")))
    return Value::undefined(std::string(name) + " (the sandbox lets no list or dict change)");
  if (const Value* item = self.is(Kind::name_space) ? self.collection().find(Value::of_text(name)) : nullptr)
    return *item;
  if (has_unknown_attribute(self, name)) refuse("the attribute " + std::string(name) + " of " + self.description());
  return std::nullopt;
}

Value call_method(std::string_view name, const Value& self, const Arguments& arguments) {
  if (self.is(Kind::string)) return call_builtin(kStringMethods, "method", name, self, arguments);
  if (self.is(Kind::dict)) return call_builtin(kDictMethods, "method", name, self, arguments);
  return call_builtin(kListMethods, "method", name, self, arguments);
}

}  // namespace ingot::text::jinja

// What may follow `is`.
#include "core/text/jinja_builtins.h"
#include "core/text/jinja_operators.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {
namespace {

template <Kind... Kinds>
Value is_of_kind(const Value& self, const Bound& /*a*/) {
  return Value::of_bool((self.is(Kinds) || ...));
}

Value leaves(const Value& self, const Value& divisor, int64_t rest) {
  return Value::of_bool(equal(calculate("%", self, divisor), Value::of_integer(rest)));
}

Value is_same(const Value& self, const Bound& a) {
  if (self.kind() != a[0].kind()) return Value::of_bool(false);
  if (self.is(Kind::none) || self.is(Kind::boolean)) return Value::of_bool(equal(self, a[0]));
  if (self.is(Kind::list) || self.is(Kind::dict) || self.is(Kind::name_space))
    return Value::of_bool(&self.collection() == &a[0].collection());
  // Whether two equal strings or numbers are one object is up to Python.
  if (equal(self, a[0])) refuse("sameas for " + self.description());
  return Value::of_bool(false);
}

constexpr Builtin kTests[] = {
    {"defined", "", [](const Value& x, const Bound&) { return Value::of_bool(!x.is(Kind::undefined)); }},
    {"undefined", "", is_of_kind<Kind::undefined>},
    {"none", "", is_of_kind<Kind::none>},
    {"string", "", is_of_kind<Kind::string>},
    {"mapping", "", is_of_kind<Kind::dict>},
    {"iterable", "",
     is_of_kind<Kind::undefined, Kind::string, Kind::list, Kind::tuple, Kind::range, Kind::view, Kind::generator,
                Kind::dict, Kind::loop>},
    {"sequence", "", is_of_kind<Kind::undefined, Kind::string, Kind::list, Kind::tuple, Kind::range, Kind::dict>},
    {"callable", "", is_of_kind<Kind::undefined, Kind::method, Kind::function, Kind::macro, Kind::loop>},
    {"boolean", "", is_of_kind<Kind::boolean>},
    {"integer", "", is_of_kind<Kind::integer>},
    {"float", "", is_of_kind<Kind::real>},
    {"number", "", is_of_kind<Kind::boolean, Kind::integer, Kind::real>},
    {"true", "", [](const Value& x, const Bound&) { return Value::of_bool(x.is(Kind::boolean) && x.is_true()); }},
    {"false", "", [](const Value& x, const Bound&) { return Value::of_bool(x.is(Kind::boolean) && !x.is_true()); }},
    {"escaped", "", [](const Value& x, const Bound&) { return Value::of_bool(x.is_markup()); }},
    {"odd", "", [](const Value& x, const Bound&) { return leaves(x, Value::of_integer(2), 1); }},
    {"even", "", [](const Value& x, const Bound&) { return leaves(x, Value::of_integer(2), 0); }},
    {"divisibleby", "num", [](const Value& x, const Bound& a) { return leaves(x, a[0], 0); }},
    {"lower", "", [](const Value& x, const Bound&) { return call_method("islower", Value::of_text(to_text(x)), {}); }},
    {"upper", "", [](const Value& x, const Bound&) { return call_method("isupper", Value::of_text(to_text(x)), {}); }},
    {"sameas", "other", is_same}};

/// The first name of each is its operator.
constexpr std::string_view kComparisons[] = {"== eq equalto", "!= ne", "< lt lessthan", "<= le", "> gt greaterthan",
                                             ">= ge",         "in"};

}  // namespace

bool call_test(std::string_view name, const Value& self, const Arguments& arguments) {
  for (const std::string_view names : kComparisons) {
    if (is_among(name, names)) return compare(names.substr(0, names.find(' ')), self, Bound(name, "seq", arguments)[0]);
  }
  return call_builtin(kTests, "test", name, self, arguments).is_true();
}

}  // namespace ingot::text::jinja

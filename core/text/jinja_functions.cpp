// The global functions: Jinja's, and those that transformers adds.
#include <chrono>
#include <ctime>

#include "core/text/jinja_builtins.h"
#include "core/text/jinja_print.h"

namespace ingot::text::jinja {
namespace {

Value make_range(const Value& /*self*/, const Bound& a) {
  constexpr size_t kMostOfSandbox = 100'000;
  const int64_t stop = a[a.is_given(1) ? 1 : 0].integer();
  const int64_t step = a.integer(2, 1);
  if (step == 0) fail("the step of a range is zero");
  Values items;
  for (int64_t next = a.is_given(1) ? a[0].integer() : 0; step > 0 ? next < stop : next > stop;) {
    if (items.size() == kMostOfSandbox) exceed(kMostOfSandbox, "items in a range");
    items.push_back(Value::of_integer(next));
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return Value::of_items(Kind::range, std::move(items));
}

template <Kind Which>
Value make_mapping(const Value& /*self*/, const Bound& a) {
  const auto& [positional, named] = a.all();
  if (positional.size() > 1) fail("expected at most one dict or list of pairs");
  Collection mapping;
  for (const Value& given : positional) {
    if (given.is(Kind::undefined)) fail_to_be("a dict", given);
    for (const Value& pair : given.is(Kind::dict) ? pairs_of(given) : given.elements()) {
      const Values both = pair.elements();
      if (both.size() != 2) fail_to_be("a pair", pair);
      mapping.set(both[0], both[1]);
    }
  }
  for (size_t i = 0; i < named.keys.size(); ++i) mapping.set(named.keys[i], named.items[i]);
  return Value::of_collection(Which, std::move(mapping));
}

Value format_now(const Value& /*self*/, const Bound& a) {
  const auto now = std::chrono::system_clock::now();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  const Text& format = a[0].text();
  spend_on_bytes(format.size());
  Text result;
  size_t done = 0;
  for (size_t at = 0; (at = format.bytes().find('%', done)) != kNowhere;) {
    result.append(format, done, at);
    done = std::min(format.bytes().find_first_not_of("-_0^#", at + 1), format.size() - 1) + 1;
    const std::string directive(format.bytes().substr(at, done - at));
    char field[64];
    if (directive == "%f") {
      const auto microseconds = now.time_since_epoch() / std::chrono::microseconds(1) % 1'000'000;
      result.append(std::to_string(1'000'000 + microseconds).substr(1));
    } else if (std::string_view("aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyY%").find(directive.back()) != kNowhere) {
      result.append(std::string_view(field, std::strftime(field, sizeof field, directive.c_str(), &local)));
    } else if (directive != "%z" && directive != "%Z") {  // Python's now() has no zone
      refuse("the time format " + directive);
    }
  }
  return Value::of_text(result.append(format, done));
}

constexpr Builtin kFunctions[] = {{"range", "start stop? step?", make_range},
                                  {"dict", "*", make_mapping<Kind::dict>},
                                  {"namespace", "*", make_mapping<Kind::name_space>},
                                  {"strftime_now", "format", format_now},
                                  {"raise_exception", "message", [](const Value&, const Bound& a) -> Value {
                                     fail("it says: " + std::string(to_text(a[0]).bytes()));
                                   }}};

}  // namespace

bool is_function(std::string_view name) {
  return is_among(name, "range dict namespace strftime_now raise_exception cycler joiner lipsum");
}

Value call_function(std::string_view name, const Arguments& arguments) {
  return call_builtin(kFunctions, "function", name, {}, arguments);
}

}  // namespace ingot::text::jinja

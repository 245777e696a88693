#include "cli/options/values.h"

#include <algorithm>
#include <cmath>

#include "core/support/fail.h"
#include "core/support/numbers.h"

namespace ingot::cli {
namespace {

std::optional<int64_t> parse_size(std::string_view digits) {
  const std::optional<int64_t> number = parse_number<int64_t>(digits);
  return number && *number >= 0 && *number <= kMaxTensorElements ? number : std::nullopt;
}

template <class Value>
void store_named(const std::string& text, Value (*parse)(std::string_view), const char* form,
                 std::map<std::string, Value>& settings) {
  const size_t equals = text.rfind('=');
  const std::string name(trimmed(text.substr(0, equals)));
  std::optional<Value> value;
  try {
    if (equals != std::string::npos && equals > 0) value = parse(text.substr(equals + 1));
  } catch (const Error&) {
    value.reset();  // the message below shows the whole form
  }
  if (!value) invalid("expected {}, found {}", form, display(text));
  if (!settings.emplace(name, *value).second) invalid("it names {} twice", name);
}

ShapeBounds parse_shape_bounds(std::string_view text) {
  ShapeBounds shape;
  for (const std::string& part : text.empty() ? Strings() : split(text, "xX,"))
    shape.push_back(trimmed(part) == "?" ? kAnySize : parse_bounds(part));
  return shape;
}

/// `names` has one for each value of the enum.
template <class Enum, size_t kCount>
std::optional<Enum> enum_named(const char* const (&names)[kCount], std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  return found == std::end(names) ? std::nullopt : std::optional(static_cast<Enum>(found - names));
}

std::optional<Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const Range range{parse_number<double>(text.substr(0, dots)).value_or(NAN),
                    parse_number<double>(text.substr(dots + 2)).value_or(NAN)};
  return std::isfinite(range.high - range.low) && range.low < range.high ? std::optional(range) : std::nullopt;
}

}  // namespace

Interval parse_bounds(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> least = parse_size(text.substr(0, dots));
  const std::optional<int64_t> most = dots == std::string_view::npos ? least : parse_size(text.substr(dots + 2));
  if (!least || !most || *least > *most) invalid("expected N or MIN..MAX, found {}", display(text));
  return {*least, *most};
}

Ints parse_shape(std::string_view text) {
  Ints shape;
  for (const std::string& part : text.empty() ? Strings() : split(text, "xX,")) {
    const std::optional<int64_t> size = parse_size(part);
    if (!size) invalid("expected sizes such as 480x640, found {}", display(text));
    shape.push_back(*size);
  }
  return shape;
}

void store_dim(const std::string& text, std::map<std::string, Interval>& dims) {
  store_named(text, parse_bounds, "NAME=N or NAME=MIN..MAX", dims);
}

void store_shape(const std::string& text, std::map<std::string, ShapeBounds>& shapes) {
  store_named(text, parse_shape_bounds, "NAME=1x3x224x224, NAME=1..8x3x?x? or the like", shapes);
}

void store_op_precision(const std::string& text, compiler::OpPrecisions& precisions) {
  const Strings parts = split(lower_case(text), "=");
  const auto kind = enum_named<compiler::OpClass>(compiler::kOpClassNames, parts[0]);
  const auto precision = enum_named<compiler::Precision>(compiler::kPrecisionNames, parts.back());
  if (parts.size() != 2 || !kind || !precision)
    invalid("expected conv, depthwise or matmul, then = and f32, int8 or int4, found {}", display(text));
  precisions[*kind] = *precision;
}

void store_pass_switch(const std::string& text, compiler::PassChoices& passes) {
  const Strings parts = split(lower_case(text), "=");
  if (parts.size() != 2 || (parts[1] != "on" && parts[1] != "off"))
    invalid("expected NAME=on or NAME=off, found {}", display(text));
  passes.switches[parts[0]] = parts[1] == "on";
}

quant::Override parse_override(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::string value = equals == std::string::npos ? "" : lower_case(text.substr(equals + 1));
  quant::Override rule{.pattern = text.substr(0, equals),
                       .method = enum_named<quant::RangeMethod>(quant::kRangeMethodNames, value),
                       .range = parse_range(value),
                       .precise = value == "precise",
                       .widens_result = value == "int16" || value == "a16",
                       .widens_operands = value == "int16",
                       .is_on_host = value == "host"};
  if (value == "w4" || value == "w8") rule.weight_bits = value[1] - '0';
  if (rule.texts().empty())
    invalid("expected NODE= and then LOW..HIGH, minmax, percentile, mse, w4, w8, a16, int16, precise or host, found {}",
            display(text));
  return rule;
}

int64_t parse_bytes(const std::string& text) {
  const std::map<std::string, double> units{{"", 1},          {"b", 1},         {"k", 1e3},      {"kb", 1e3},
                                            {"m", 1e6},       {"mb", 1e6},      {"g", 1e9},      {"gb", 1e9},
                                            {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, digits));
  const auto unit = units.find(lower_case(text.substr(digits)));
  if (!number || unit == units.end()) invalid("expected a size such as 512kB or 8MiB, found {}", display(text));
  return std::llround(std::min(*number * unit->second, 1e18));
}

double parse_percentage(const std::string& text) {
  // A bare 0.05 could mean either.
  const std::optional<double> percent =
      text.ends_with('%') ? parse_number<double>(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent || !(*percent >= 0)) invalid("expected a percentage such as 5%, found {}", display(text));
  return *percent / 100;
}

}  // namespace ingot::cli

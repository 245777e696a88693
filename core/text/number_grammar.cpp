#include "core/text/number_grammar.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace ingot::text {
namespace {

constexpr int64_t kMostUnits = 999'999'999'999'999;
constexpr size_t kDecimals = 6;

/// The digit strings from `low` to `high`, which have one length. The last `decimals` follow a point, and trailing
/// zeros among those may be left out.
Grammar::Symbol digits_between(Grammar& grammar, const std::string& low, const std::string& high, size_t decimals) {
  // By whether the digits so far equal those of `low` (1) and of `high` (2).
  Grammar::Symbol rest[4];
  std::ranges::fill(rest, grammar.rule({{}}));
  const size_t point = low.size() - decimals;
  for (size_t at = low.size(); at-- > 0;) {
    Grammar::Symbol here[4];
    for (int ties = 0; ties < 4; ++ties) {
      const char first = (ties & 1) != 0 ? low[at] : '0';
      const char last = (ties & 2) != 0 ? high[at] : '9';
      here[ties] = grammar.rule();
      for (char digit = first; digit <= last; ++digit)
        grammar.add(here[ties],
                    {grammar.one_of({&digit, 1}), rest[ties & ((digit == first ? 1 : 0) | (digit == last ? 2 : 0))]});
      if (at == point) here[ties] = grammar.rule({{grammar.one_of("."), here[ties]}});
      if (at >= point && ((ties & 1) == 0 || low.find_first_not_of('0', at) == std::string::npos))
        grammar.add(here[ties], {});
    }
    std::ranges::copy(here, rest);
  }
  return rest[3];
}

/// The ends count units of the last decimal, and are not negative.
Grammar::Symbol magnitudes_between(Grammar& grammar, int64_t low, int64_t high, size_t decimals) {
  const auto spelled = [&](int64_t units) {
    const std::string digits = std::to_string(units);
    return std::string(std::max(digits.size(), decimals + 1) - digits.size(), '0') + digits;
  };
  const Grammar::Symbol any = grammar.rule();
  while (low <= high) {
    const int64_t last = std::min<int64_t>(high, std::stoll(std::string(spelled(low).size(), '9')));
    grammar.add(any, {digits_between(grammar, spelled(low), spelled(last), decimals)});
    low = last + 1;
  }
  return any;
}

/// The fewest units that lie at or above a bound.
int64_t units_above(double bound, bool excludes, double per_one) {
  constexpr auto kMost = static_cast<double>(kMostUnits);
  const int64_t nearest = std::llround(std::clamp(bound * per_one, -kMost, kMost));
  const double value = static_cast<double>(nearest) / per_one;
  return value < bound || (excludes && value == bound) ? nearest + 1 : nearest;
}

}  // namespace

Grammar::Symbol number_in(Grammar& grammar, const NumberRange& range, bool is_integer) {
  const size_t decimals = is_integer ? 0 : kDecimals;
  const double per_one = std::pow(10, decimals);
  const int64_t low = units_above(range.low, range.excludes_low, per_one);
  const int64_t high = -units_above(-range.high, range.excludes_high, per_one);
  const Grammar::Symbol positive = magnitudes_between(grammar, std::max<int64_t>(low, 0), high, decimals);
  const Grammar::Symbol negative = magnitudes_between(grammar, std::max<int64_t>(-high, 1), -low, decimals);
  return grammar.rule({{positive}, {grammar.one_of("-"), negative}});
}

}  // namespace ingot::text

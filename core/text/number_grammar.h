#pragma once

#include "core/text/grammar.h"

namespace ingot::text {

struct NumberRange {
  double low = -1e300, high = 1e300;
  bool excludes_low = false, excludes_high = false;
};

/// The numbers in a range, written without an exponent: integers of up to 15 digits, or else numbers with up to 9
/// digits before the point and 6 after it. A double tells all of those apart.
Grammar::Symbol number_in(Grammar& grammar, const NumberRange& range, bool is_integer);

}  // namespace ingot::text

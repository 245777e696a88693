#pragma once

#include <algorithm>
#include <cmath>

namespace ingot {

/// The real numbers from `low` to `high`, both included.
struct Range {
  double low = 0, high = 0;

  bool operator==(const Range&) const = default;
  [[nodiscard]] double magnitude() const { return std::max(std::fabs(low), std::fabs(high)); }
  [[nodiscard]] bool holds(const Range& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] Range joined(const Range& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// Joining it with a range gives that range.
inline constexpr Range kEmptyRange{INFINITY, -INFINITY};

}  // namespace ingot

#include "core/support/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/support/text.h"

namespace ingot {
namespace {

constexpr size_t kMostListed = 12;
constexpr size_t kLongestCompared = 256;

/// Insertions, deletions, changes, and swaps of neighbours.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t k = 1; k <= b.size(); ++k) {
      row[k] = std::min({above[k] + 1, row[k - 1] + 1, above[k - 1] + (a[i - 1] == b[k - 1] ? 0 : 1)});
      if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
        row[k] = std::min(row[k], two_above[k - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view unknown, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(std::string(unknown.substr(0, kLongestCompared)));
  const std::string* nearest = nullptr;
  size_t least = wanted.size() / 3 + 2;
  for (const std::string& name : known) {
    const size_t distance = edit_distance(wanted, lower_case(name.substr(0, kLongestCompared)));
    if (distance >= least || distance >= std::max(wanted.size(), name.size())) continue;
    least = distance;
    nearest = &name;
  }
  if (nearest != nullptr) return "; did you mean " + display(*nearest) + "?";
  if (known.empty() || known.size() > kMostListed) return "";
  return "; expected one of " + display_all(known);
}

}  // namespace ingot

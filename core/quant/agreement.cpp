#include "core/quant/agreement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <vector>

namespace ingot::quant {
namespace {

using Classes = std::vector<double>;

constexpr size_t kLeastForBackground = 16;
/// A limit on length, since edit distance takes quadratic time.
constexpr size_t kLongestSequence = 4096;

bool agrees(const Choice& choice) { return choice.wanted == choice.found || choice.is_near_tie; }

/// The most common class, if it fills more than the fraction `share` of the positions.
std::optional<double> background_of(std::span<const Choice> choices, double share) {
  std::map<double, size_t> counts;
  for (const Choice& choice : choices) ++counts[std::isnan(choice.wanted) ? -INFINITY : choice.wanted];
  if (choices.size() < kLeastForBackground) return std::nullopt;
  const auto [commonest, count] = *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return static_cast<double>(count) > share * static_cast<double>(choices.size()) ? std::optional(commonest)
                                                                                  : std::nullopt;
}

template <class Pick>
Classes reading(std::span<const Choice> frames, double blank, Pick pick) {
  Classes read;
  for (const Choice& frame : frames) {
    if (read.empty() || read.back() != pick(frame)) read.push_back(pick(frame));
  }
  std::erase(read, blank);
  return read;
}

int64_t edit_distance(const Classes& a, const Classes& b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const double letter : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const int64_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

void Agreement::add_all(std::span<const Choice> sample) {
  choices += std::ssize(sample);
  disagreements += std::ssize(sample) - std::ranges::count_if(sample, agrees);
}

void Agreement::add(std::span<const Choice> sample) {
  const std::optional<double> background = background_of(sample, 1.0 / 2);
  const auto counts = [&](const Choice& choice) { return !agrees(choice) || choice.wanted != background; };
  choices += std::max<int64_t>(std::ranges::count_if(sample, counts), 1);
  disagreements += std::ssize(sample) - std::ranges::count_if(sample, agrees);
}

void Agreement::add_sequence(std::span<const Choice> frames) {
  const std::optional<double> blank = background_of(frames, 1.0 / 3);
  if (!blank || frames.size() > kLongestSequence) return add(frames);
  has_sequences = true;
  const Classes wanted = reading(frames, *blank, [](const Choice& each) { return each.wanted; });
  const Classes found = reading(frames, *blank, [](const Choice& each) { return each.found; });
  const Classes excused =
      reading(frames, *blank, [](const Choice& each) { return agrees(each) ? each.wanted : each.found; });
  const int64_t errors = std::min(edit_distance(wanted, found), edit_distance(wanted, excused));
  choices += std::max<int64_t>({std::ssize(wanted), errors, 1});
  disagreements += errors;
}

double Agreement::share() const {
  return choices == 0 ? 1 : 1 - static_cast<double>(disagreements) / static_cast<double>(choices);
}

bool Agreement::is_below(double least) const {
  return disagreements > std::llround((1 - least) * static_cast<double>(choices));
}

}  // namespace ingot::quant

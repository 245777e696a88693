#include "core/ops/interpolation.h"

#include <cmath>

#include "core/support/fail.h"

namespace ingot {
namespace {

Val cubic(Val d, double a) {
  const Val near = (d * (a + 2) - (a + 3)) * d * d + 1;
  const Val far = ((d * a - 5 * a) * d + 8 * a) * d - 4 * a;
  return select(less_equal(d, 1), near, select(less(d, 2), far, 0));
}

}  // namespace

Val filter_weight(Val distance, std::optional<double> cubic_coefficient) {
  return cubic_coefficient ? cubic(distance, *cubic_coefficient) : maximum(1 - distance, 0);
}

Taps filter_taps(Val position, std::optional<double> cubic_coefficient, Val compression, double least_compression) {
  constexpr double kMaxRadius = 1024;
  const double radius = std::ceil((cubic_coefficient ? 2 : 1) / least_compression);
  if (!(radius <= kMaxRadius))
    unsupported("an antialiasing filter of more than {} taps is not supported; fix the sizes with --dim or --const",
                2 * kMaxRadius);
  const Val base = floor(position);
  Taps taps;
  for (auto offset = static_cast<int64_t>(1 - radius); offset <= static_cast<int64_t>(radius); ++offset) {
    const Val index = base + static_cast<double>(offset);
    const Val distance = compression ? abs(index - position) * compression : abs(index - position);
    taps.push_back({index, filter_weight(distance, cubic_coefficient)});
  }
  return taps;
}

Val blend_along(Val x, int64_t axis, const Taps& taps) {
  Val sum;
  for (const Tap& tap : taps) {
    const Val weight = along_axis(cast(tap.weight, x.dtype()), axis, x.rank());
    const Val term = gather(x, tap.index, axis) * weight;
    sum = sum ? sum + term : term;
  }
  return sum;
}

Val is_inside(Val index, const Dim& size) {
  return less_equal(0, index) & less_equal(index, size_as(index.builder(), size - 1, index.dtype()));
}

Val clamped_index(Val index, const Dim& size) {
  return clamp(cast(index, DType::i64), 0, index.builder().dim(size - 1));
}

}  // namespace ingot

// Reading a tensor between its elements: the filters behind resizing and grid sampling.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

/// The weight of an element at `distance` from the position read, in elements. The filter is a triangle (linear
/// interpolation), or with `cubic_coefficient`, Keys's cubic.
Val filter_weight(Val distance, std::optional<double> cubic_coefficient);

/// One of the elements that an interpolated value is a weighted sum of. The index is a whole number, and may be out of
/// range.
struct Tap {
  Val index, weight;
  /// If given, the tap gives 0 where this is false.
  Val inside = {};
};
using Taps = std::vector<Tap>;

/// The taps around each position. A `compression` below 1 widens the filter by its inverse, for antialiasing.
/// `least_compression` is its lower bound, which decides the number of taps.
Taps filter_taps(Val position, std::optional<double> cubic_coefficient, Val compression = {},
                 double least_compression = 1);

/// The weighted sum of the taps along one axis of `x`. Their indices and weights are vectors as long as the result's
/// axis. The indices must be integers within range, and `inside` is not read.
Val blend_along(Val x, int64_t axis, const Taps& taps);

/// Whether a float index lies within an axis of this size.
Val is_inside(Val index, const Dim& size);
/// The nearest valid index, as i64.
Val clamped_index(Val index, const Dim& size);

}  // namespace ingot

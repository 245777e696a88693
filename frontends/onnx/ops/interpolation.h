#pragma once

#include "core/ops/ops.h"

namespace ingot::onnx_import {

/// One of the samples that an interpolated value blends. The index is a whole float, perhaps out of range.
struct Tap {
  Val index, weight;
  /// If given, the tap gives 0 where this is false.
  Val inside = {};
};
using Taps = std::vector<Tap>;

/// The taps around each position: a triangle, or with `cubic_coefficient`, Keys' cubic.
/// A `compression` below 1 widens the filter by its inverse; `least_compression` bounds it.
Taps filter_taps(Val position, std::optional<double> cubic_coefficient, Val compression = {},
                 double least_compression = 1);

/// Whether a float index lies within an axis of this size.
Val is_inside(Val index, const Dim& size);
Val clamped_index(Val index, const Dim& size);

}  // namespace ingot::onnx_import

// Resizing, one axis at a time. Positions and weights are computed in the graph, so sizes may be symbolic; where they
// are not, constant folding removes that work. The two methods use the same filters, from interpolation.h.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

struct ResizeFilter {
  enum class Kind { nearest, linear, cubic };
  Kind kind = Kind::linear;
  double cubic_coefficient = -0.5;
  /// Widens the filter when shrinking, which keeps fine patterns from aliasing.
  bool antialias = false;

  /// As filter_weight() takes it.
  [[nodiscard]] std::optional<double> coefficient() const {
    return kind == Kind::cubic ? std::optional(cubic_coefficient) : std::nullopt;
  }
};

// ---- resize.cpp: a gather for each tap. It takes any tensor, and any mapping of positions.

/// The options of ONNX's Resize, under its names.
struct ResizeOptions {
  enum class Coordinates {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  enum class Rounding { round_prefer_floor, round_prefer_ceil, floor, ceil, ceil_if_shrinking };

  ResizeFilter filter;
  Coordinates coordinates = Coordinates::half_pixel;
  /// How the nearest element is chosen. `ceil_if_shrinking` is `floor` on the other axes.
  Rounding rounding = Rounding::round_prefer_floor;
  /// Taps outside the tensor get no weight, instead of reading the element at the edge.
  bool exclude_outside = false;
  /// The result where a region of interest lies outside the tensor.
  double extrapolation_value = 0;
};

struct ResizedAxis {
  int64_t axis;
  Dim size;
  /// If empty, the scale is the exact ratio of the sizes.
  std::optional<double> scale = {};
  /// For tf_crop_and_resize: f64 scalars, as fractions of the axis.
  Val roi_start = {}, roi_end = {};
  /// In place of `scale`, an f64 scalar that is known only when the program runs.
  Val run_time_scale = {};
};

/// Unless the filter is `nearest`, `x` must be f32 or f64.
Val resize(Val x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options);

// ---- resize_image.cpp: a matrix product for each axis. It suits photos of any size, whose antialiasing filter may
// have hundreds of taps, and it rounds as Pillow does.

/// One axis of an image. Its `source` pixels are stretched to `resized`, and the result is `taken` of those, from
/// `offset` on. `taken` must be static. A negative offset is padding.
struct ImageSpan {
  Dim source, resized, offset, taken;
};

/// From u8[channels, height, width] to f32. Padding is set to `fill`, which is needed if there is any.
/// With antialiasing, the result is whole numbers.
Val resize_image(Val planes, const ImageSpan& rows, const ImageSpan& columns, const ResizeFilter& filter,
                 std::optional<double> fill);

}  // namespace ingot

// Windows over any number of spatial axes, as convolutions and pools describe them.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

struct WindowAxis {
  int64_t kernel = 1, stride = 1, dilation = 1;
  Dim before, after;

  [[nodiscard]] Dim reach() const { return Dim(kernel - 1) * dilation + 1; }
  [[nodiscard]] Dim output_size(const Dim& input) const {
    return floor_div(input + before + after - reach(), stride) + 1;
  }
};
using Geometry = std::vector<WindowAxis>;

/// Reads strides, dilations and pads.
Geometry read_geometry(Call& call, const Ints& kernel);
/// The same, with auto_pad applied to an input whose spatial sizes are these.
Geometry read_geometry(Call& call, const Ints& kernel, const Shape& sizes);
/// For two axes.
Window window_from(const Geometry& geometry);

/// What each tap of the window sees, in row-major order. The spatial axes start at `first_axis`.
Vals window_taps(Val x, int64_t first_axis, const Geometry& geometry, Operand fill);

using Conv2d = std::function<Val(Val x, Val weights, const Window&)>;
/// A channels-last convolution of any rank, by 2-D ones. Weights are [out, kernel..., in / groups].
Val conv_any_rank(Val x, Val weights, Geometry geometry, int64_t groups, Operand fill, const Conv2d& conv_2d);
/// An ONNX convolution, with its attributes and its channels-first operands. The result is channels-last.
Val import_convolution(Call& call, Val x, Val weights, Operand fill, const Conv2d& conv_2d);

}  // namespace ingot::onnx_import

// Windows over any number of spatial axes, as convolutions and pools describe them.
#pragma once

#include "core/ops/window_taps.h"
#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

using Geometry = std::vector<WindowAxis>;

/// Reads strides, dilations and pads.
Geometry read_geometry(Call& call, const Ints& kernel);
/// The same, with auto_pad applied to an input whose spatial sizes are these.
Geometry read_geometry(Call& call, const Ints& kernel, const Shape& sizes);
/// For two axes.
Window window_from(const Geometry& geometry);

using Conv2d = std::function<Val(Val x, Val weights, const Window&)>;
/// A channels-last convolution of any rank, by 2-D ones. Weights are [out, kernel..., in / groups].
Val conv_any_rank(Val x, Val weights, Geometry geometry, int64_t groups, Operand fill, const Conv2d& conv_2d);
/// An ONNX convolution, with its attributes and its channels-first operands. The result is channels-last.
Val import_convolution(Call& call, Val x, Val weights, Operand fill, const Conv2d& conv_2d);

}  // namespace ingot::onnx_import

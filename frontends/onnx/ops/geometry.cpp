#include "frontends/onnx/ops/geometry.h"

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {

Geometry read_geometry(Call& call, const Ints& kernel) {
  const size_t rank = kernel.size();
  const Ints strides = call.ints("strides", Ints(rank, 1));
  const Ints dilations = call.ints("dilations", Ints(rank, 1));
  const Ints pads = call.ints("pads", Ints(2 * rank, 0));
  if (rank == 0 || strides.size() != rank || dilations.size() != rank || pads.size() != 2 * rank) {
    invalid("its strides, dilations or pads do not match its {} spatial axes", rank);
  }
  Geometry geometry;
  for (size_t i = 0; i < rank; ++i) {
    check_window_axis(kernel[i], strides[i], dilations[i]);
    geometry.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return geometry;
}

Geometry read_geometry(Call& call, const Ints& kernel, const Shape& sizes) {
  if (kernel.size() != sizes.size())
    invalid("a kernel of {} does not fit the spatial sizes {}", to_text(kernel), to_text(sizes));
  Geometry geometry = read_geometry(call, kernel);
  const std::string mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t i = 0; mode != "NOTSET" && i < geometry.size(); ++i) {
    WindowAxis& axis = geometry[i];
    const Dim total =
        mode == "VALID" ? 0 : max((ceil_div(sizes[i], axis.stride) - 1) * axis.stride + axis.reach() - sizes[i], 0);
    axis.before = mode == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
    axis.after = total - axis.before;
  }
  return geometry;
}

Window window_from(const Geometry& geometry) {
  const WindowAxis& y = geometry[0];
  const WindowAxis& x = geometry[1];
  return {{y.stride, x.stride}, {y.dilation, x.dilation}, {y.before, y.after, x.before, x.after}};
}

Val conv_any_rank(Val x, Val weights, Geometry geometry, int64_t groups, Operand fill, const Conv2d& conv_2d) {
  if (geometry.size() == 2) return conv_2d(x, weights, window_from(geometry));
  if (geometry.size() == 1)
    return squeeze(conv_2d(unsqueeze(x, 1), unsqueeze(weights, 1), window_from({{}, geometry[0]})), 1);
  // Reduces the rank by one: the first spatial axis's taps become channels, and its output positions join the batch.
  const WindowAxis first = geometry[0];
  geometry.erase(geometry.begin());
  const Dim depth = first.output_size(x.dim(1));
  const Shape images = joined({x.dim(0) * depth}, part_of(x.shape(), 2, x.rank() - 1));
  Vals taps = window_taps(x, 1, {first}, fill);
  for (Val& tap : taps) tap = reshape(tap, joined(images, {groups, weights.dim(-1)}));
  const Val wide = reshape(concat(taps, -1), joined(images, {x.dim(-1) * first.kernel}));
  const Val moved = move_axis(weights, 1, -2);
  const Val result =
      conv_any_rank(wide, reshape(moved, part_of(moved.shape(), 0, moved.rank() - 2, {weights.dim(-1) * first.kernel})),
                    geometry, groups, fill, conv_2d);
  return reshape(result, joined({x.dim(0), depth}, part_of(result.shape(), 1)));
}

Val import_convolution(Call& call, Val x, Val weights, Operand fill, const Conv2d& conv_2d) {
  const Ints kernel = to_ints(part_of(weights.shape(), 2));
  if (call.ints("kernel_shape", kernel) != kernel)
    invalid("kernel_shape differs from the weights' {}", to_text(kernel));
  const Geometry geometry = read_geometry(call, kernel, part_of(x.shape(), 2));
  return conv_any_rank(channels_last(x), channels_last(weights), geometry, call.integer("group", 1), fill, conv_2d);
}

}  // namespace ingot::onnx_import

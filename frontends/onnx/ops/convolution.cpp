#include "frontends/onnx/ops/geometry.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Conv2d float_conv(Val bias, int64_t groups) {
  return [=](Val x, Val weights, const Window& window) { return conv(x, weights, bias, window, groups); };
}

Val import_conv(Call& c) {
  return channels_first(import_convolution(c, c[0], c[1], 0.0, float_conv(c.optional(2), c.integer("group", 1))));
}

/// Turns a kernel axis into [taps, phases]: output m × stride + phase takes tap j from input m - (taps - 1) + j.
Val split_into_phases(Val weights, int64_t axis, const WindowAxis& window) {
  const int64_t taps = ceil_div(window.reach(), window.stride).value();
  Shape shape = weights.shape();
  shape[axis] = window.kernel * window.dilation;
  const Val spread = reshape(pad_axis(unsqueeze(weights, axis + 1), axis + 1, 0, window.dilation - 1), shape);
  const Val whole = pad_axis(spread, axis, 0, taps * window.stride - shape[axis]);
  shape[axis] = window.stride;
  shape.insert(shape.begin() + axis, taps);
  return reverse(reshape(whole, shape), axis);
}

/// Every position that a transposed convolution reaches, by a plain one that makes each phase of the stride a channel.
Val transposed_conv_in_full(Val x, Val weights, const Geometry& geometry, int64_t groups) {
  const int64_t rank = std::ssize(geometry);
  const Dim inputs = floor_div(weights.dim(0), groups);
  const Dim outputs = weights.dim(1);
  weights = reshape(weights, joined({groups, inputs}, part_of(weights.shape(), 1)));
  Geometry plain;
  Shape strides;
  Shape kernel;
  Ints phase_axes;
  Ints tap_axes;
  Ints interleaved{0};
  for (int64_t i = 0; i < rank; ++i) {
    weights = split_into_phases(weights, 3 + 2 * i, geometry[i]);
    const int64_t taps = weights.dim(3 + 2 * i).value();
    plain.push_back({taps, 1, 1, taps - 1, taps - 1});
    kernel.emplace_back(taps);
    strides.emplace_back(geometry[i].stride);
    tap_axes.push_back(3 + 2 * i);
    phase_axes.push_back(4 + 2 * i);
    interleaved.insert(interleaved.end(), {1 + i, rank + 2 + i});
  }
  Ints order{0};
  for (const Ints& axes : {phase_axes, Ints{2}, tap_axes, Ints{1}}) order.insert(order.end(), axes.begin(), axes.end());
  weights = reshape(transpose(weights, order), joined({product(strides) * outputs * groups}, joined(kernel, {inputs})));
  const Val phases = conv_any_rank(x, weights, plain, groups, 0.0, float_conv({}, groups));

  Shape shape = part_of(phases.shape(), 0, rank + 1);
  const Val apart = reshape(phases, joined(joined(shape, {groups}), joined(strides, {outputs})));
  interleaved.insert(interleaved.end(), {rank + 1, 2 * rank + 2});
  for (int64_t i = 0; i < rank; ++i) shape[i + 1] *= strides[i];
  return reshape(transpose(apart, interleaved), joined(shape, {outputs * groups}));
}

Val conv_transpose(Call& c) {
  const Val x = c[0];
  const Ints kernel = to_ints(part_of(c.ranked(1, x.rank()).shape(), 2));
  c.attribute("kernel_shape");
  const Geometry geometry = read_geometry(c, kernel);
  const std::string mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Ints extra = c.ints("output_padding", Ints(kernel.size(), 0));
  const Ints wanted = c.ints("output_shape");
  if (extra.size() != kernel.size() || (!wanted.empty() && wanted.size() < kernel.size()))
    invalid("output_padding or output_shape has the wrong length");
  Val y = transposed_conv_in_full(channels_last(x), c[1], geometry, c.integer("group", 1));
  for (int64_t i = 0; i < std::ssize(geometry); ++i) {
    const WindowAxis& axis = geometry[i];
    const Dim full = (x.dim(i + 2) - 1) * axis.stride + axis.reach() + extra[i];
    Dim before = axis.before;
    Dim size = full - axis.before - axis.after;
    if (!wanted.empty() || mode.starts_with("SAME")) {
      size = wanted.empty() ? x.dim(i + 2) * axis.stride : wanted[wanted.size() - kernel.size() + i];
      before = mode == "SAME_UPPER" ? floor_div(max(full - size, 0), 2) : ceil_div(max(full - size, 0), 2);
    }
    y = pad_axis(y, i + 1, -before, before + size - y.dim(i + 1));
  }
  return channels_first(c.has(2) ? y + c[2] : y);
}

Items causal_conv(Call& c) {
  const Val x = c.ranked(0, 3);
  const int64_t kernel = c.ranked(1, 3).dim(2).value();
  const int64_t channels = x.dim(1).value();
  const Val padded = c.has(3) ? concat({c[3], x}, 2) : pad_axis(x, 2, kernel - 1, 0);
  Val y = conv_any_rank(channels_last(padded), channels_last(c[1]), {{kernel}}, channels, 0.0,
                        float_conv(c.optional(2), channels));
  if (c.choice("activation", {"none", "silu", "swish"}) != "none")
    y = cast(widened(y) * sigmoid(widened(y)), x.dtype());
  return {channels_first(y), slice(padded, 2, x.dim(2), kernel - 1)};
}

Val column_to_image(Call& c) {
  const Val x = c.ranked(0, 3);
  const Shape image = c.sizes(c[1]);
  const Geometry geometry = read_geometry(c, c.known_ints(2));
  if (image.size() != geometry.size()) invalid("the image and the block differ in rank");
  const Dim pixels = product(image);
  // Padding lands in one spare pixel at the end.
  const Val places = stack(window_taps(reshape(iota(c.builder, pixels), image), 0, geometry, c.builder.dim(pixels)), 0);
  const Dim channels = floor_div(x.dim(1), places.dim(0));
  const Val updates = transpose(reshape(x, {x.dim(0) * channels, places.count()}), {1, 0});
  const Val sums =
      scatter(filled(c.builder, x.dtype(), {pixels + 1, updates.dim(1)}, 0), flatten(places), updates, Combine::add);
  return reshape(transpose(slice(sums, 0, 0, pixels), {1, 0}), joined({x.dim(0), channels}, image));
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Conv", import_conv},
      {"ConvTranspose", conv_transpose},
      {"CausalConvWithState", causal_conv},
      {"Col2Im", column_to_image},
  };
}

}  // namespace ingot::onnx_import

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

/// Neighbouring phases that have the same taps, which are evenly spaced.
struct PhaseRun {
  int64_t first_phase, phases;
  Ints taps;
};

/// Groups the phases without the zero taps that split_into_phases() adds. Multiplying by those would spread a NaN or an
/// infinity to outputs that it should not affect.
std::vector<PhaseRun> phase_runs(const WindowAxis& window) {
  require_few_taps({window.kernel});
  const int64_t taps = ceil_div(window.reach(), window.stride).value();
  std::map<int64_t, Ints> taps_by_phase;
  for (int64_t k = window.kernel - 1; k >= 0; --k)
    taps_by_phase[k * window.dilation % window.stride].push_back(taps - 1 - k * window.dilation / window.stride);
  std::vector<PhaseRun> runs;
  int64_t next = 0;
  for (const auto& [phase, own] : taps_by_phase) {
    if (phase > next) runs.push_back({next, phase - next, {}});
    if (runs.empty() || runs.back().taps != own) runs.push_back({phase, 0, own});
    ++runs.back().phases;
    next = phase + 1;
  }
  if (next < window.stride) runs.push_back({next, window.stride - next, {}});
  return runs;
}

/// A plain convolution that makes each phase a channel. `weights` are [groups, inputs, outputs, taps, phases, taps, …],
/// and the result is [batch, places..., groups, phases..., outputs].
Val convolve_phases(Val x, Val weights, const Geometry& plain) {
  const int64_t rank = std::ssize(plain);
  const Dim groups = weights.dim(0);
  Ints order{0};
  Shape phases;
  Shape kernel;
  for (int64_t i = 0; i < rank; ++i) {
    order.push_back(4 + 2 * i);
    phases.push_back(weights.dim(4 + 2 * i));
    kernel.push_back(weights.dim(3 + 2 * i));
  }
  order.push_back(2);
  for (int64_t i = 0; i < rank; ++i) order.push_back(3 + 2 * i);
  order.push_back(1);
  const Val filters = reshape(transpose(weights, order),
                              joined({groups * product(phases) * weights.dim(2)}, joined(kernel, {weights.dim(1)})));
  const Val y = conv_any_rank(x, filters, plain, groups.value(), 0.0, float_conv({}, groups.value()));
  return reshape(y, joined(part_of(y.shape(), 0, rank + 1), joined(joined({groups}, phases), {weights.dim(2)})));
}

/// convolve_phases() on each run of phases in turn, along the axes that `plain` does not have yet.
Val convolve_runs(Val x, Val weights, const Geometry& geometry, const Geometry& plain) {
  const int64_t rank = std::ssize(geometry);
  const int64_t axis = std::ssize(plain);
  if (axis == rank) return convolve_phases(x, weights, plain);
  const int64_t taps = weights.dim(3 + 2 * axis).value();
  const std::vector<PhaseRun> runs = phase_runs(geometry[axis]);
  Vals parts;
  for (const PhaseRun& run : runs) {
    if (run.taps.empty()) {  // never the first run, as phase 0 has the kernel's first tap
      Shape shape = parts[0].shape();
      shape[rank + 2 + axis] = run.phases;
      parts.push_back(filled(x.builder(), x.dtype(), shape, 0));
      continue;
    }
    const int64_t count = std::ssize(run.taps);
    const int64_t step = count > 1 ? run.taps[1] - run.taps[0] : 1;
    Geometry longer = plain;
    longer.push_back({count, 1, step, taps - 1 - run.taps.front(), run.taps.back()});
    const Val own =
        slice(slice(weights, 3 + 2 * axis, run.taps[0], count, step), 4 + 2 * axis, run.first_phase, run.phases);
    parts.push_back(convolve_runs(x, own, geometry, longer));
  }
  return concat(parts, rank + 2 + axis);
}

/// The full result of a transposed convolution, before any padding is cropped.
Val transposed_conv_in_full(Val x, Val weights, const Geometry& geometry, int64_t groups) {
  const int64_t rank = std::ssize(geometry);
  const Dim outputs = weights.dim(1) * groups;
  weights = reshape(weights, joined({groups, floor_div(weights.dim(0), groups)}, part_of(weights.shape(), 1)));
  Ints interleaved{0};
  for (int64_t i = 0; i < rank; ++i) {
    weights = split_into_phases(weights, 3 + 2 * i, geometry[i]);
    interleaved.insert(interleaved.end(), {1 + i, rank + 2 + i});
  }
  interleaved.insert(interleaved.end(), {rank + 1, 2 * rank + 2});
  const Val phases = convolve_runs(x, weights, geometry, {});
  Shape shape = part_of(phases.shape(), 0, rank + 1);
  for (int64_t i = 0; i < rank; ++i) shape[i + 1] *= geometry[i].stride;
  return reshape(transpose(phases, interleaved), joined(shape, {outputs}));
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
  // Taps in the padding are sent to one extra pixel at the end, which is then dropped.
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

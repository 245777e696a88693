#include "core/ops/resize.h"

#include <algorithm>

#include "core/ir/symbols.h"
#include "core/ops/interpolation.h"

namespace ingot {
namespace {

using Coordinates = ResizeOptions::Coordinates;
using Rounding = ResizeOptions::Rounding;

/// As an f64 scalar, if it is stated.
Val stated_scale(Builder& builder, const ResizedAxis& each) {
  return each.scale ? builder.scalar(DType::f64, *each.scale) : each.run_time_scale;
}

/// For each index of the result along the axis, the f64 position that it reads among `extent` elements.
Val source_positions(Builder& builder, const ResizedAxis& each, const Dim& extent, Coordinates coordinates) {
  const auto number = [&](const Dim& size) { return size_as(builder, size, DType::f64); };
  const Val index = cast(iota(builder, each.size), DType::f64);
  const Val scale = stated_scale(builder, each);
  const Val length = scale ? number(extent) * scale : number(each.size);
  const Val last = number(extent - 1);
  // A stated scale is an f32, so 3 / 0.6 must come out as 5 does in f32.
  const auto unscaled = [&](Val x) {
    return scale ? cast(cast(x / scale, DType::f32), DType::f64) : x * number(extent) / length;
  };
  const Val several = less(1, length);
  if (coordinates == Coordinates::asymmetric) return unscaled(index);
  if (coordinates == Coordinates::tf_half_pixel_for_nn) return unscaled(index + 0.5);
  if (coordinates == Coordinates::align_corners) return select(several, index * last / (length - 1), 0);
  if (coordinates == Coordinates::tf_crop_and_resize) {
    return select(several, index * (each.roi_end - each.roi_start) * last / (length - 1) + each.roi_start * last,
                  (each.roi_start + each.roi_end) * last * 0.5);
  }
  const Val centred = unscaled(index + 0.5) - 0.5;
  if (coordinates == Coordinates::half_pixel) return centred;
  if (coordinates == Coordinates::pytorch_half_pixel) return select(several, centred, 0);
  return centred + number(extent) * 0.5 * (1 - number(each.size) / length);
}

Val nearest(Val position, const ResizedAxis& each, Rounding rounding) {
  if (rounding == Rounding::round_prefer_floor) return apply(op::ceil, position - 0.5);
  if (rounding == Rounding::round_prefer_ceil) return floor(position + 0.5);
  if (rounding == Rounding::ceil_if_shrinking && each.run_time_scale)
    return select(less(each.run_time_scale, 1), apply(op::ceil, position), floor(position));
  const bool rounds_up =
      rounding == Rounding::ceil || (rounding == Rounding::ceil_if_shrinking && each.scale.value_or(1) < 1);
  return apply(rounds_up ? op::ceil : op::floor, position);
}

Taps taps_around(Val position, const ResizedAxis& each, const Dim& extent, const ResizeFilter& filter) {
  if (!filter.antialias) return filter_taps(position, filter.coefficient());
  Builder& builder = position.builder();
  const double least = each.scale.value_or(static_cast<double>(std::max<int64_t>(each.size.bounds().min, 1)) /
                                           static_cast<double>(extent.bounds().max));
  const Val scale = each.scale ? builder.scalar(DType::f64, least)
                               : size_as(builder, each.size, DType::f64) / size_as(builder, extent, DType::f64);
  return filter_taps(position, filter.coefficient(), minimum(scale, 1), std::min(least, 1.0));
}

/// Antialiasing where nothing bounds the filter's width: a loop over its taps.
Val blend_in_a_loop(Val x, const ResizedAxis& each, Val position, const ResizeOptions& options) {
  Builder& builder = x.builder();
  const Dim extent = x.dim(each.axis);
  const std::optional<double> cubic = options.filter.coefficient();
  const Dim radius = max(ceil_div(extent, max(each.size, 1)), 1) * (cubic ? 2 : 1);
  const Val scale = each.run_time_scale
                        ? each.run_time_scale
                        : size_as(builder, each.size, DType::f64) / size_as(builder, extent, DType::f64);
  const Val first = floor(position) + size_as(builder, 1 - radius, DType::f64);
  Shape shape = x.shape();
  shape[each.axis] = each.size;
  const Vals zeros{filled(builder, x.dtype(), shape, 0), filled(builder, DType::f64, {each.size}, 0)};
  const Vals sums = repeat(builder, radius * 2, zeros, [&](Val turn, const Vals& so_far) {
    const Val index = first + cast(turn, DType::f64);
    Val weight = filter_weight(abs(index - position) * minimum(scale, 1), cubic);
    if (options.exclude_outside) weight = select(is_inside(index, extent), weight, 0);
    return Vals{so_far[0] + blend_along(x, each.axis, {{clamped_index(index, extent), weight}}), so_far[1] + weight};
  });
  return sums[0] / along_axis(cast(sums[1], x.dtype()), each.axis, x.rank());
}

Val interpolate(Val x, const ResizedAxis& each, Val position, const ResizeOptions& options) {
  const Dim extent = x.dim(each.axis);
  if (options.filter.kind == ResizeFilter::Kind::nearest)
    return gather(x, clamped_index(nearest(position, each, options.rounding), extent), each.axis);
  if (options.filter.antialias && !each.scale && (each.run_time_scale || is_unbounded(extent)))
    return blend_in_a_loop(x, each, position, options);
  Taps taps = taps_around(position, each, extent, options.filter);
  Val total;
  for (Tap& tap : taps) {
    if (options.exclude_outside) tap.weight = select(is_inside(tap.index, extent), tap.weight, 0);
    total = total ? total + tap.weight : tap.weight;
  }
  for (Tap& tap : taps) tap = {clamped_index(tap.index, extent), tap.weight / total};
  return blend_along(x, each.axis, taps);
}

}  // namespace

Val resize(Val x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options) {
  const bool crops = options.coordinates == Coordinates::tf_crop_and_resize;
  const bool shifts = crops || options.coordinates == Coordinates::tf_half_pixel_for_nn;
  Val inside;
  for (const ResizedAxis& each : axes) {
    const Dim extent = x.dim(each.axis);
    if (each.size == extent && each.scale.value_or(1) == 1 && !each.run_time_scale && !shifts) continue;
    const Val position = source_positions(x.builder(), each, extent, options.coordinates);
    x = interpolate(x, each, position, options);
    if (!crops) continue;
    const Val here = along_axis(is_inside(position, extent), each.axis, x.rank());
    inside = inside ? inside & here : here;
  }
  return inside ? select(inside, x, options.extrapolation_value) : x;
}

}  // namespace ingot

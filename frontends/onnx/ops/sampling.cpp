// Operators that read an image at positions which data decides.
#include <algorithm>

#include "core/ops/interpolation.h"
#include "frontends/onnx/ops/geometry.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

/// The weighted pixels that make up each sample, as [samples..., channels]. `image` is channels-last;
/// `which` picks the image of each sample; there is a list of taps for each spatial axis.
Vals weighted_pixels(Val image, Val which, const std::vector<Taps>& axes) {
  Builder& builder = image.builder();
  Ints counts;
  for (const Taps& taps : axes) counts.push_back(std::ssize(taps));
  require_few_taps(counts);
  Taps corners{{which, builder.scalar(image.dtype(), 1)}};
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    const Dim size = image.dim(axis + 1);
    Taps longer;
    for (const Tap& corner : corners) {
      for (const Tap& tap : axes[axis]) {
        const Val inside = corner.inside && tap.inside ? corner.inside & tap.inside : tap.inside;
        longer.push_back(
            {corner.index * builder.dim(size) + clamped_index(tap.index, size), corner.weight * tap.weight, inside});
      }
    }
    corners = longer;
  }
  const Val pixels = reshape(image, {product(image.shape(), 0, image.rank() - 1), image.dim(-1)});
  Vals terms;
  for (const Tap& corner : corners) {
    const Val term = gather(pixels, corner.index, 0) * unsqueeze(corner.weight, -1);
    // A weight of 0 would not do: a tap outside reads the nearest pixel, which may be NaN or infinite.
    terms.push_back(corner.inside ? select(unsqueeze(corner.inside, -1), term, 0) : term);
  }
  return terms;
}

Taps zero_outside(Taps taps, const Dim& size) {
  for (Tap& tap : taps) tap.inside = is_inside(tap.index, size);
  return taps;
}

Val reflected(Val position, const Dim& size, bool align_corners) {
  const double low = align_corners ? 0 : -0.5;
  const Val span = size_as(position.builder(), align_corners ? size - 1 : size, position.dtype());
  return span - abs(apply(op::rem, abs(position - low), maximum(span * 2, 1)) - span) + low;
}

Val grid_sample(Call& c) {
  const Val x = is_float(c[0].dtype()) ? widened(c[0]) : cast(c[0], DType::f32);
  const Val grid = cast(c.ranked(1, x.rank()), x.dtype());
  const std::string mode = c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool align_corners = c.flag("align_corners");
  std::vector<Taps> axes;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const Dim size = x.dim(axis);
    const Val shifted = pick(grid, -1, x.rank() - 1 - axis) + 1;
    const Val position = align_corners ? shifted / 2 * size_as(c.builder, size - 1, x.dtype())
                                       : (shifted * size_as(c.builder, size, x.dtype()) - 1) / 2;
    const auto bounded = [&](Val place) {
      if (padding == "reflection") return reflected(place, size, align_corners);
      return padding == "border" ? clamp(place, 0, size_as(c.builder, size - 1, x.dtype())) : place;
    };
    Taps taps = mode == "nearest"
                    ? Taps{{apply(op::round, position), c.builder.scalar(x.dtype(), 1)}}
                    : filter_taps(position, mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt);
    for (Tap& tap : taps) tap.index = bounded(tap.index);
    axes.push_back(padding == "zeros" ? zero_outside(taps, size) : taps);
  }
  const Val which = positions(c.builder, x.dim(0), 0, x.rank() - 1);
  return cast(channels_first(combined(op::add, weighted_pixels(channels_last(x), which, axes))), c[0].dtype());
}

Val affine_grid(Call& c) {
  const Val theta = widened(c.ranked(0, 3));
  const Shape space = part_of(c.sizes(c[1]), 2);
  const int64_t rank = std::ssize(space);
  Vals coordinates;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Val index = positions(c.builder, space[axis], axis, rank, theta.dtype());
    const Val size = size_as(c.builder, space[axis], theta.dtype());
    coordinates.push_back(
        broadcast(c.flag("align_corners") ? index * 2 / maximum(size - 1, 1) - 1 : (index * 2 + 1) / size - 1, space));
  }
  coordinates.push_back(filled(c.builder, theta.dtype(), space, 1));
  const Val points =
      matmul(reshape(stack(coordinates, -1), {1, product(space), rank + 1}), transpose(theta, {0, 2, 1}));
  return cast(reshape(points, joined({theta.dim(0)}, joined(space, {rank}))), c[0].dtype());
}

/// One region at a time: its grid of samples may have any size, and all regions' samples would be huge.
Val roi_align(Call& c) {
  const Val x = channels_last(widened(c.ranked(0, 4)));
  const Ints pooled{c.integer("output_height", 1), c.integer("output_width", 1)};
  const int64_t ratio = c.integer("sampling_ratio", 0);
  const bool average = c.choice("mode", {"avg", "max"}) == "avg";
  const bool half_pixel =
      c.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel" && c.opset >= 16;
  const Val boxes = widened(c.ranked(1, 2)) * c.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  const Val regions = repeat(c.builder, boxes.dim(0), {}, [&](Val roi, const Vals&) {
    const Val box = gather(boxes, roi, 0);
    std::vector<Taps> axes;
    Dim samples = 1;
    for (const int64_t axis : {0, 1}) {
      const Dim size = x.dim(axis + 1);
      const Val start = pick(box, 0, 1 - axis);
      const Val length = pick(box, 0, 3 - axis) - start;
      const Val bin = (half_pixel ? length : maximum(length, 1)) / static_cast<double>(pooled[axis]);
      Dim grid = ratio;
      if (ratio <= 0) {
        constexpr int64_t kLargestRegion = 8;  // times the image's side
        grid = c.symbols().of_data({0, inherited_bound(ceil_div(size * kLargestRegion, pooled[axis]))});
        measure(maximum(apply(op::ceil, bin), 0), grid);
      }
      samples *= grid;
      const Val within_bin =
          (positions(c.builder, grid, 2 * axis + 1, 4, x.dtype()) + 0.5) * bin / size_as(c.builder, grid, x.dtype());
      const Val position = start + positions(c.builder, pooled[axis], 2 * axis, 4, x.dtype()) * bin + within_bin;
      Taps& taps =
          axes.emplace_back(filter_taps(clamp(position, 0, size_as(c.builder, size - 1, x.dtype())), std::nullopt));
      for (Tap& tap : taps) tap.inside = is_inside(position + 1, size + 2);
    }
    const Val values = combined(average ? op::add : op::max, weighted_pixels(x, gather(c[2], roi, 0), axes));
    const Val count = size_as(c.builder, samples, x.dtype());
    const Val pooled_values =
        average ? reduce(op::reduce_sum, values, {1, 3}) / count : reduce(op::reduce_max, values, {1, 3});
    return Vals{reshape(select(less(0, count), pooled_values, 0), {pooled[0], pooled[1], x.dim(3)})};
  })[0];
  return cast(channels_first(regions), c[0].dtype());
}

Val deformable_conv(Call& c) {
  const Val x = widened(c[0]);
  const Val weights = widened(c.ranked(1, x.rank()));
  const Ints kernel = to_ints(part_of(weights.shape(), 2));
  c.attribute("kernel_shape");
  const Geometry geometry = read_geometry(c, kernel);
  const int64_t rank = std::ssize(kernel);
  const int64_t taps = element_count(kernel);
  const int64_t groups = c.integer("group", 1);
  const int64_t offset_groups = c.integer("offset_group", 1);
  const Shape space = part_of(c.ranked(2, x.rank()).shape(), 2);
  const Dim images = x.dim(0) * offset_groups;
  const Val offsets = reshape(widened(c[2]), joined({images, taps, rank}, space));
  std::vector<Taps> axes;
  for (int64_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = geometry[i];
    const Val tap = apply(op::rem, positions(c.builder, taps, 1, rank + 2) / c.builder.dim(dense_strides(kernel)[i]),
                          c.builder.dim(axis.kernel));
    const Val regular = positions(c.builder, space[i], i + 2, rank + 2) * c.builder.dim(axis.stride) +
                        tap * c.builder.dim(axis.dilation) - c.builder.dim(axis.before);
    axes.push_back(
        zero_outside(filter_taps(cast(regular, x.dtype()) + pick(offsets, 2, i), std::nullopt), x.dim(i + 2)));
  }
  const Val image =
      channels_last(reshape(x, joined({images, floor_div(x.dim(1), offset_groups)}, part_of(x.shape(), 2))));
  Val samples = combined(op::add, weighted_pixels(image, positions(c.builder, images, 0, rank + 2), axes));
  if (c.has(4)) samples = samples * reshape(widened(c[4]), joined({images, taps}, joined(space, {1})));
  const Dim depth = weights.dim(1) * taps;
  const Val columns = reshape(channels_first(samples), {x.dim(0), groups, depth, product(space)});
  Val y = reshape(matmul(reshape(weights, {1, groups, floor_div(weights.dim(0), groups), depth}), columns),
                  joined({x.dim(0), weights.dim(0)}, space));
  if (c.has(3)) y = y + along_axis(widened(c[3]), 1, y.rank());
  return cast(y, c[0].dtype());
}

}  // namespace

Operators sampling_operators() {
  return {
      {"GridSample", grid_sample},
      {"AffineGrid", affine_grid},
      {"RoiAlign", roi_align},
      {"DeformConv", deformable_conv},
  };
}

}  // namespace ingot::onnx_import

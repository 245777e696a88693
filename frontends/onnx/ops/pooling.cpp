#include <algorithm>
#include <cmath>

#include "frontends/onnx/ops/geometry.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

struct PoolGeometry {
  Geometry stated;
  /// With the padding that ceil_mode adds for a last window that overhangs.
  Geometry overhanging;
};

PoolGeometry pool_geometry(Call& c) {
  const Shape sizes = part_of(c[0].shape(), 2);
  const Geometry stated = read_geometry(c, c.ints("kernel_shape"), sizes);
  PoolGeometry geometry{stated, stated};
  if (!c.flag("ceil_mode") || c.text("auto_pad", "").starts_with("SAME") || c.text("auto_pad", "") == "VALID")
    return geometry;
  for (size_t i = 0; i < sizes.size(); ++i) {
    WindowAxis& axis = geometry.overhanging[i];
    const Dim padded = sizes[i] + axis.before + axis.after;
    // No window may start in the padding at the end.
    const Dim last =
        min(ceil_div(padded - axis.reach(), axis.stride), floor_div(sizes[i] + axis.before - 1, axis.stride));
    axis.after = max(last * axis.stride + axis.reach() - sizes[i] - axis.before, 0);
  }
  return geometry;
}

/// `x` is channels-last. A maximum or an average over a box is one over each of its axes in turn.
Val pool_any_rank(const OpDef& op, Val x, const Geometry& geometry) {
  if (geometry.size() == 2) return pool(op, x, {geometry[0].kernel, geometry[1].kernel}, window_from(geometry));
  for (size_t i = 0; i < geometry.size(); ++i) {
    Shape shape = x.shape();
    const Val lines = reshape(x, {product(shape, 0, i + 1), 1, shape[i + 1], product(shape, i + 2)});
    const Val pooled = pool_any_rank(op, lines, {{}, geometry[i]});
    shape[i + 1] = pooled.dim(2);
    x = reshape(pooled, shape);
  }
  return x;
}

/// Pads `x` with the zeros of `counted`, which then take part in the average, and leaves the rest to the pool.
Val average_with_zeros(Val x, const Geometry& counted, Geometry whole) {
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t i = 0; i < whole.size(); ++i) {
    before[i + 1] = counted[i].before;
    after[i + 1] = min(counted[i].after, whole[i].after);
    whole[i].before = 0;
    whole[i].after = whole[i].after - after[i + 1];
  }
  return pool_any_rank(op::avg_pool, pad(x, before, after), whole);
}

Val average_pool(Call& c) {
  const PoolGeometry geometry = pool_geometry(c);
  const Val x = channels_last(c[0]);
  return channels_first(c.flag("count_include_pad") ? average_with_zeros(x, geometry.stated, geometry.overhanging)
                                                    : pool_any_rank(op::avg_pool, x, geometry.overhanging));
}

Val lp_pool(Call& c) {
  const Geometry geometry = pool_geometry(c).overhanging;
  const auto p = static_cast<double>(c.integer("p", 2));
  const Val mean = average_with_zeros(apply(op::pow, abs(widened(channels_last(c[0]))), p), geometry, geometry);
  return cast(channels_first(apply(op::pow, mean * static_cast<double>(element_count(c.ints("kernel_shape"))), 1 / p)),
              c[0].dtype());
}

/// Each element's place in the whole tensor. With `column_major`, the first spatial axis runs fastest.
Val element_numbers(Val x, bool column_major) {
  Ints perm = axis_range(0, x.rank());
  if (column_major) std::reverse(perm.begin() + 2, perm.end());
  return transpose(reshape(iota(x.builder(), x.count()), permuted(x.shape(), perm)), perm);
}

Items max_pool(Call& c) {
  const Val x = c[0];
  const Geometry geometry = pool_geometry(c).overhanging;
  const bool column_major = c.flag("storage_order");
  const Val largest = channels_first(pool_any_rank(op::max_pool, channels_last(x), geometry));
  if (!c.wants(1)) return largest;
  const Val places = stack(window_taps(element_numbers(x, column_major), 2, geometry, -1.0), -1);
  const Val is_largest =
      equal(stack(window_taps(x, 2, geometry, 0.0), -1), unsqueeze(largest, -1)) & less_equal(0, places);
  return {largest, squeeze(gather_elements(places, top_k(is_largest, 1, true), -1), -1)};
}

Val max_unpool(Call& c) {
  const Val x = c[0];
  const Geometry geometry = read_geometry(c, c.ints("kernel_shape"), part_of(x.shape(), 2));
  Shape shape = x.shape();
  for (size_t i = 0; i < geometry.size(); ++i) {
    shape[i + 2] =
        (shape[i + 2] - 1) * geometry[i].stride + geometry[i].kernel - geometry[i].before - geometry[i].after;
  }
  const Val y = reshape(scatter(filled(c.builder, x.dtype(), {product(shape)}, 0), flatten(c[1]), flatten(x)), shape);
  if (!c.has(2)) return y;
  // The indices refer to the inferred shape. A larger output_shape only pads the result at the end.
  Shape more = c.sizes(c[2]);
  for (size_t axis = 0; axis < std::min(more.size(), shape.size()); ++axis) more[axis] = more[axis] - shape[axis];
  return pad(y, Shape(shape.size(), 0), more);
}

Val over_space(const OpDef& op, Val x) { return reduce(op, x, axis_range(2, x.rank())); }

Val global_lp_pool(Call& c) {
  const auto p = static_cast<double>(c.integer("p", 2));
  return cast(apply(op::pow, over_space(op::reduce_sum, apply(op::pow, abs(widened(c[0])), p)), 1 / p), c[0].dtype());
}

Val max_roi_pool(Call& c) {
  const Val x = c.ranked(0, 4);
  const Ints pooled = c.ints("pooled_shape");
  if (pooled.size() != 2) invalid("pooled_shape must have two sizes");
  const Val corners = slice(widened(c.ranked(1, 2)), 1, 1, 4) * c.real("spatial_scale", 1);
  const Val rounded = select(less(corners, 0), -floor(0.5 - corners), floor(corners + 0.5));
  return repeat(c.builder, c[1].dim(0), {}, [&](Val roi, const Vals&) {
    const Val box = gather(rounded, roi, 0);
    Val y = gather(x, cast(pick(gather(c[1], roi, 0), 0, 0), DType::i64), 0);
    for (const int64_t axis : {0, 1}) {  // each iteration pools the first spatial axis, and moves it last
      const Val start = pick(box, 0, 1 - axis);
      const Val bin = maximum(pick(box, 0, 3 - axis) - start + 1, 1) / static_cast<double>(pooled[axis]);
      const Val bins = positions(c.builder, pooled[axis], 3, 4, box.dtype());
      const Val place = positions(c.builder, y.dim(1), 1, 4, box.dtype()) - start;
      const Val inside = less_equal(floor(bins * bin), place) & less(place, apply(op::ceil, (bins + 1) * bin));
      y = squeeze(reduce(op::reduce_max, select(inside, unsqueeze(y, 3), -INFINITY), {1}), 1);
    }
    return Vals{select(equal(y, -INFINITY), 0, y)};
  })[0];
}

}  // namespace

Operators pooling_operators() {
  return {
      {"MaxPool", max_pool},
      {"AveragePool", average_pool},
      {"LpPool", lp_pool},
      {"MaxUnpool", max_unpool},
      {"MaxRoiPool", max_roi_pool},
      {"GlobalAveragePool", [](Call& c) { return over_space(op::reduce_mean, c[0]); }},
      {"GlobalMaxPool", [](Call& c) { return over_space(op::reduce_max, c[0]); }},
      {"GlobalLpPool", global_lp_pool},
  };
}

}  // namespace ingot::onnx_import

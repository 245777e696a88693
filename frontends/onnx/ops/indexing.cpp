#include <algorithm>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

/// Larger than any size, yet safe from overflow. Indices are clamped to it, as exporters write INT64_MAX for "to the
/// end".
constexpr int64_t kFar = kMaxTensorElements;
/// Others write 2^31 - 1 or 10^9. No bound shows such an index to be past the end, so a guard does.
constexpr int64_t kMeansTheEnd = 1'000'000'000;

Ints axes_or_all(Ints axes, int64_t count, int64_t rank) {
  if (axes.empty()) axes = axis_range(0, count);
  if (std::ssize(axes) != count) invalid("expected {} axes, found {}", count, to_text(axes));
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

Val slice_axis(Val x, int64_t axis, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) invalid("a step cannot be 0");
  step = std::clamp(step, -kFar, kFar);
  const Dim extent = x.dim(axis);
  const auto place = [&](Dim index, int64_t lowest) {
    if (index.is_static()) index = std::clamp(index.constant(), -kFar, kFar);
    if (index.is_static() && std::abs(index.constant()) >= kMeansTheEnd && is_unbounded(extent)) {
      if (std::abs(index.constant()) < kFar)
        x.builder().require_at_most(extent, std::abs(index.constant()) - 1, "the slice must reach the end");
      return index.constant() < 0 ? min(lowest, step > 0 ? extent : extent - 1) : step > 0 ? extent : extent - 1;
    }
    return min(max(index + extent * is_less(index, 0), lowest), step > 0 ? extent : extent - 1);
  };
  const Dim first = place(start, 0);
  const Dim size = max(ceil_div(place(end, step > 0 ? 0 : -1) - first, step), 0);
  return slice(x, axis, first, min(size, extent), size.bounds().max <= 1 ? 1 : step);
}

Val import_slice(Call& c) {
  Val x = c[0];
  int64_t longest = 0;
  for (const Dim& size : x.shape()) longest = std::max(longest, inherited_bound(size));
  const Interval limits{-longest - 1, longest};
  const Shape starts = c.opset < 10 ? to_shape(c.ints("starts")) : c.sizes(c[1], limits);
  const Shape ends = c.opset < 10 ? to_shape(c.ints("ends")) : c.sizes(c[2], limits);
  const Ints axes = axes_or_all(c.known_ints(3, "axes"), std::ssize(starts), x.rank());
  const Ints steps = c.has(4) ? c.known_ints(4) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size())
    invalid("its starts, ends and steps differ in number");
  for (size_t i = 0; i < axes.size(); ++i) x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Val pad_from_inside(Val x, int64_t axis, const Dim& before, const Dim& after, const std::string& mode) {
  x = pad_axis(x, axis, min(before, 0), min(after, 0));
  if (max(before, 0) + max(after, 0) == 0) return x;
  Builder& builder = x.builder();
  const Dim extent = x.dim(axis);
  const Val place = iota(builder, max(before, 0) + extent + max(after, 0)) - builder.dim(max(before, 0));
  const Val last = builder.dim(extent - 1);
  if (mode == "edge") return gather(x, clamp(place, 0, last), axis);
  if (mode == "wrap") return gather(x, floored_remainder(place, builder.dim(extent)), axis);
  return gather(x, last - abs(floored_remainder(place, maximum(last * 2, 1)) - last) * minimum(last, 1), axis);
}

Val import_pad(Call& c) {
  Val x = c[0];
  const Shape amounts = c.opset < 11 ? to_shape(c.ints("pads")) : c.sizes(c[1], {}, -kNoBound);
  const Ints axes = axes_or_all(c.known_ints(3), c.has(3) ? std::ssize(amounts) / 2 : x.rank(), x.rank());
  if (amounts.size() != 2 * axes.size()) invalid("expected {} pads, found {}", 2 * axes.size(), amounts.size());
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const Operand fill = c.has(2) && c[2].count() != 0 ? Operand(c[2]) : Operand(c.real("value", 0));
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return pad(x, before, after, fill);
  for (const int64_t axis : axes) x = pad_from_inside(x, axis, before[axis], after[axis], mode);
  return x;
}

Val center_crop_pad(Call& c) {
  Val x = c[0];
  const Shape sizes = c.sizes(c[1]);
  const Ints axes = axes_or_all(c.ints("axes"), std::ssize(sizes), x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim more = sizes[i] - x.dim(axes[i]);
    const Dim before = floor_div(max(more, 0), 2) - floor_div(max(-more, 0), 2);
    x = pad_axis(x, axes[i], before, more - before);
  }
  return x;
}

/// `x` as rows, and the row that each tuple of `indices` names.
std::pair<Val, Val> rows_and_places(Val x, Val indices, int64_t batch_axes) {
  const int64_t named = indices.dim(-1).value();
  if (batch_axes < 0 || batch_axes >= indices.rank() || named > x.rank() - batch_axes || batch_axes + named == 0)
    invalid("{} cannot index {}", indices.type().text(), x.type().text());
  const int64_t depth = batch_axes + named;
  Vals coordinates;
  for (int64_t axis = 0; axis < depth; ++axis) {
    coordinates.push_back(axis < batch_axes ? positions(x.builder(), indices.dim(axis), axis, indices.rank() - 1)
                                            : pick(indices, -1, axis - batch_axes));
  }
  return {reshape(x, joined({product(x.shape(), 0, depth)}, part_of(x.shape(), depth))),
          flat_index(coordinates, x.shape())};
}

Val gather_nd(Call& c) {
  const auto [rows, places] = rows_and_places(c[0], c[1], c.integer("batch_dims", 0));
  return gather(rows, places, 0);
}

Combine combine_of(Call& c) {
  const std::vector<std::string> names{"none", "add", "mul", "min", "max"};
  return static_cast<Combine>(std::ranges::find(names, c.choice("reduction", names)) - names.begin());
}

Val scatter_nd(Call& c) {
  const auto [rows, places] = rows_and_places(c[0], c[1], 0);
  const Val updates = reshape(c[2], joined({places.count()}, part_of(rows.shape(), 1)));
  return reshape(scatter(rows, flatten(places), updates, combine_of(c)), c[0].shape());
}

Val scatter_elements(Call& c) {
  const Val places = element_places(c[0].shape(), c[1], c.integer("axis", 0));
  Val updates = c[2];
  for (int64_t axis = 0; axis < places.rank(); ++axis) updates = slice(updates, axis, 0, places.dim(axis));
  return reshape(scatter(flatten(c[0]), flatten(places), flatten(updates), combine_of(c)), c[0].shape());
}

Val tensor_scatter(Call& c) {
  const Val cache = c[0];
  const int64_t axis = normalize_axis(c.integer("axis", -2), cache.rank());
  const Shape head = part_of(c.ranked(1, cache.rank()).shape(), 0, axis + 1);
  Val places = positions(c.builder, head.back(), axis, axis + 1);
  if (c.has(2)) places = places + along_axis(c[2], 0, axis + 1);
  if (c.choice("mode", {"linear", "circular"}) == "circular")
    places = floored_remainder(places, c.builder.dim(cache.dim(axis)));
  places = flatten(element_places(part_of(cache.shape(), 0, axis + 1), broadcast(places, head), axis));
  const auto as_rows = [&](Val x) {
    return reshape(x, {product(x.shape(), 0, axis + 1), product(x.shape(), axis + 1)});
  };
  return reshape(scatter(as_rows(cache), places, as_rows(c[1])), cache.shape());
}

Val one_hot(Call& c) {
  const Dim depth = c.size(cast(c[1], DType::i64));
  const int64_t axis = normalize_axis(c.integer("axis", -1), c[0].rank() + 1);
  Val indices = unsqueeze(cast(c[0], DType::i64), axis);
  if (c.opset >= 11) indices = select(less(indices, 0), indices + c.builder.dim(depth), indices);
  return select(equal(indices, positions(c.builder, depth, axis, indices.rank())), pick(c[2], 0, 1), pick(c[2], 0, 0));
}

Val reverse_sequence(Call& c) {
  const Val x = c[0];
  const int64_t time_axis = c.integer("time_axis", 0);
  const Val time = positions(c.builder, x.dim(time_axis), time_axis, 2);
  const Val lengths = along_axis(c[1], c.integer("batch_axis", 1), 2);
  const Val places =
      element_places(part_of(x.shape(), 0, 2), select(less(time, lengths), lengths - 1 - time, time), time_axis);
  return gather(reshape(x, joined({x.dim(0) * x.dim(1)}, part_of(x.shape(), 2))), places, 0);
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Slice", import_slice},
      {"Pad", import_pad},
      {"CenterCropPad", center_crop_pad},
      {"Gather", [](Call& c) { return gather(c[0], c[1], c.integer("axis", 0)); }},
      {"GatherElements", [](Call& c) { return gather_elements(c[0], c[1], c.integer("axis", 0)); }},
      {"GatherND", gather_nd},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
  };
}

}  // namespace ingot::onnx_import

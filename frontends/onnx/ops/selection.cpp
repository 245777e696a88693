// Operators that choose elements by their values. For most, data decides the size of the result.
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Val arg_extreme(Call& c, bool largest) {
  const int64_t axis = c.integer("axis", 0);
  const Val rows = move_axis(c[0], axis, -1);
  const Val index = c.flag("select_last_index") ? c.builder.dim(rows.dim(-1) - 1) - top_k(reverse(rows, -1), 1, largest)
                                                : top_k(rows, 1, largest);
  return c.integer("keepdims", 1) == 1 ? move_axis(index, -1, axis) : squeeze(index, -1);
}

Items import_top_k(Call& c) {
  const int64_t axis = c.integer("axis", -1);
  const Val rows = move_axis(c[0], axis, -1);
  c.attribute("sorted");
  // The limits are one too wide at each end, so that an invalid k fails the guard instead of being clamped to a valid
  // one.
  const Dim k = c.opset < 10 ? c.integer("k") : c.size(c[1], Interval{-1, inherited_bound(rows.dim(-1)) + 1});
  const Val indices = top_k(rows, k, c.flag("largest", true));
  return {move_axis(gather_elements(rows, indices, -1), -1, axis), move_axis(indices, -1, axis)};
}

Val non_zero(Call& c) {
  const Val x = c[0];
  const Val places = true_places(c, flatten(cast(x, DType::boolean)));
  if (x.rank() == 0) return filled(c.builder, DType::i64, {0, places.dim(0)}, 0);
  Vals coordinates;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    coordinates.push_back(
        apply(op::rem, places / c.builder.dim(product(x.shape(), axis + 1)), c.builder.dim(x.dim(axis))));
  }
  return stack(coordinates, 0);
}

Val compress(Call& c) {
  const bool has_axis = c.attribute("axis") != nullptr;
  return gather(has_axis ? c[0] : flatten(c[0]), true_places(c, c.ranked(1, 1)), c.integer("axis", 0));
}

Val ascending_order(Val keys) { return top_k(keys, keys.dim(0), false); }

/// Stable sorts by each column, from the last to the first.
Val row_order(Val rows) {
  if (rows.dim(1) == 1) return ascending_order(flatten(rows));
  Builder& builder = rows.builder();
  return repeat(builder, rows.dim(1), {iota(builder, rows.dim(0))}, [&](Val turn, const Vals& order) {
    return Vals{gather(order[0], ascending_order(gather(gather(rows, -1 - turn, 1), order[0], 0)), 0)};
  })[0];
}

Items unique(Call& c) {
  const Val x = c.attribute("axis") != nullptr ? c[0] : flatten(c[0]);
  const int64_t axis = c.integer("axis", 0);
  const Val leading = move_axis(x, axis, 0);
  const Val rows = reshape(leading, {leading.dim(0), product(leading.shape(), 1)});
  const Val count_up = iota(c.builder, rows.dim(0));
  const Val order = row_order(rows);
  const Val same_as_previous = equal(gather(rows, order, 0), gather(rows, gather(order, count_up - 1, 0), 0));
  const Val starts_group = equal(count_up, 0) | logical_not(flatten(reduce(op::reduce_min, same_as_previous, {1})));
  const Val group = c.builder.emit(op::cumsum, {cast(starts_group, DType::i64)}, {{"axis", int64_t{0}}}) - 1;
  Val first = gather(order, true_places(c, starts_group), 0);
  Val group_of_row = scatter(count_up, order, group);
  if (!c.flag("sorted", true)) {
    const Val by_appearance = ascending_order(first);
    group_of_row = gather(scatter(first, by_appearance, iota(c.builder, first.dim(0))), group_of_row, 0);
    first = gather(first, by_appearance, 0);
  }
  const Val counts = scatter(filled(c.builder, DType::i64, first.shape(), 0), group_of_row,
                             filled(c.builder, DType::i64, count_up.shape(), 1), Combine::add);
  return {gather(x, first, axis), first, group_of_row, counts};
}

Val non_max_suppression(Call& c) {
  const Val boxes = c.ranked(0, 3);
  const Val scores = c.ranked(1, 3);
  const Val a = slice(boxes, 2, 0, 2);
  const Val b = slice(boxes, 2, 2, 2);
  const Val corners =
      concat(c.flag("center_point_box") ? Vals{a - b / 2, a + b / 2} : Vals{minimum(a, b), maximum(a, b)}, 2);
  const Dim count = c.builder.require_equal(boxes.dim(1), scores.dim(2), "the counts of boxes and of scores");
  const Dim groups = scores.dim(0) * scores.dim(1);
  const Val order = top_k(scores, count, true);
  const Val best_first = gather(reshape(corners, {boxes.dim(0) * count, 4}),
                                order + positions(c.builder, boxes.dim(0), 0, 3) * c.builder.dim(count), 0);
  const Val candidates = c.has(4) ? less(reshape(c[4], {}), gather_elements(scores, order, 2))
                                  : filled(c.builder, DType::boolean, order.shape(), 1);
  const Val kept =
      c.builder.emit(op::suppress, {reshape(best_first, {groups, count, 4}), reshape(candidates, {groups, count}),
                                    c.has(3) ? reshape(c[3], {}) : c.builder.scalar(DType::f32, 0),
                                    c.has(2) ? reshape(c[2], {}) : c.builder.dim(0)});
  const Val places = true_places(c, flatten(kept));
  const Val group = places / c.builder.dim(count);
  const Val classes = c.builder.dim(scores.dim(1));
  return stack({group / classes, apply(op::rem, group, classes), gather(flatten(order), places, 0)}, 1);
}

}  // namespace

Operators selection_operators() {
  return {
      {"ArgMax", [](Call& c) { return arg_extreme(c, true); }},
      {"ArgMin", [](Call& c) { return arg_extreme(c, false); }},
      {"TopK", import_top_k},
      {"NonZero", non_zero},
      {"Compress", compress},
      {"Unique", unique},
      {"NonMaxSuppression", non_max_suppression},
  };
}

}  // namespace ingot::onnx_import

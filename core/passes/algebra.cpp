// Clean-up rules. None changes a value by more than its last bit.
#include <algorithm>

#include "core/passes/passes.h"

namespace ingot {
namespace {

Val merge_reshapes(Val x) {
  if (!x.is(op::reshape)) return {};
  const Val input = x.operand(0);
  if (input.is(op::reshape)) return reshape(input.operand(0), x.shape());
  if (input.is(op::broadcast) && input.operand(0).count() == 1)
    return broadcast(reshape(input.operand(0), {}), x.shape());
  return input.shape() == x.shape() ? input : Val();
}

Val merge_transposes(Val x) {
  if (!x.is(op::transpose) || !x.operand(0).is(op::transpose)) return {};
  const Val inner = x.operand(0);
  return transpose(inner.operand(0), permuted(inner.node().ints("perm"), x.node().ints("perm")));
}

Val constant_to_the_right(Val x) {
  const bool commutes = x.is(op::add) || x.is(op::mul) || x.is(op::min) || x.is(op::max);
  if (!commutes || !x.operand(0).is(op::constant) || x.operand(1).is(op::constant)) return {};
  return with_operands(x, {x.operand(1), x.operand(0)});
}

Val drop_neutral_operand(Val x) {
  const bool by_zero = x.is(op::add) || x.is(op::sub);
  if (!by_zero && !x.is(op::mul) && !x.is(op::div) && !x.is(op::pow)) return {};
  return x.operand(1).scalar() == (by_zero ? 0 : 1) ? x.operand(0) : Val();
}

Val expand_small_power(Val x) {
  if (!x.is(op::pow)) return {};
  const Val base = x.operand(0);
  const std::optional<double> exponent = x.operand(1).scalar();
  if (exponent == 2) return base * base;
  return exponent == 3 && size_of(x.dtype()) >= 4 ? base * base * base : Val();
}

bool holds_every(DType wide, DType narrow) {
  if (narrow == DType::boolean) return wide != DType::f8e8m0;
  if (is_float(wide)) return (wide == DType::f32 || wide == DType::f64) && size_of(narrow) < size_of(wide);
  return is_integer(wide) && is_integer(narrow) && size_of(narrow) < size_of(wide) &&
         lowest_integer(wide) <= lowest_integer(narrow);
}

Val merge_casts(Val x) {
  if (!x.is(op::cast) || !x.operand(0).is(op::cast)) return {};
  const Val source = x.operand(0).operand(0);
  return holds_every(x.operand(0).dtype(), source.dtype()) ? cast(source, x.dtype()) : Val();
}

Val resolve_select(Val x) {
  if (!x.is(op::select)) return {};
  const std::optional<double> condition = x.operand(0).scalar();
  return condition ? broadcast(x.operand(*condition != 0 ? 1 : 2), x.shape()) : Val();
}

/// Moves an elementwise op before the broadcasts of its operands, so that it computes fewer elements.
Val sink_broadcast(Val x) {
  const auto is_static_broadcast = [](Val each) {
    return each.is(op::broadcast) && !broadcasts_at_run_time(each.node());
  };
  if (x.is(op::broadcast) && x.operand(0).is(op::broadcast)) return broadcast(x.operand(0).operand(0), x.shape());
  if (!is_kind(x, OpKind::elementwise)) return {};
  Vals operands = x.operands();
  if (std::ranges::none_of(operands, is_static_broadcast)) return {};
  for (Val& operand : operands) operand = is_static_broadcast(operand) ? operand.operand(0) : operand;
  return broadcast(with_operands(x, operands), x.shape());
}

Val drop_empty_parts(Val x) {
  if (!x.is(op::concat)) return {};
  const int64_t axis = x.node().integer("axis");
  Vals parts = x.operands();
  const bool dropped = std::erase_if(parts, [&](Val part) { return part.dim(axis) == 0; }) > 0;
  return dropped && !parts.empty() ? concat(parts, axis) : Val();
}

/// A split whose parts are put side by side again. Its source can then be written straight into the concat.
Val join_adjacent_slices(Val x) {
  if (!x.is(op::concat)) return {};
  const int64_t axis = x.node().integer("axis");
  const auto is_run = [&](Val part) {
    return part.is(op::slice) && part.node().integer("axis") == axis && part.node().integer("step") == 1;
  };
  const auto start = [](Val run) { return run.node().dims("start")[0]; };
  Vals parts;
  for (const Val part : x.operands()) {
    const Val before = parts.empty() ? Val() : parts.back();
    if (before && is_run(before) && is_run(part) && before.operand(0) == part.operand(0) &&
        start(before) + before.dim(axis) == start(part)) {
      parts.back() = slice(part.operand(0), axis, start(before), before.dim(axis) + part.dim(axis));
    } else {
      parts.push_back(part);
    }
  }
  return parts.size() < x.node().inputs.size() ? concat(parts, axis) : Val();
}

/// A slice is a view, and a gather is a copy.
Val gather_as_slice(Val x) {
  if (!x.is(op::gather)) return {};
  const std::optional<Shape> indices = x.operand(1).known_elements();
  if (!indices || indices->empty() || !is_static(*indices)) return {};
  const Ints at = to_ints(*indices);
  const int64_t axis = x.node().integer("axis");
  const Dim& extent = x.operand(0).dim(axis);
  const auto [lowest, highest] = std::ranges::minmax(at);
  const bool in_range = lowest >= -extent.bounds().min && highest < extent.bounds().min;
  if (!in_range || (lowest < 0) != (highest < 0)) return {};
  const int64_t step = at.size() > 1 ? at[1] - at[0] : 1;
  if (step == 0 || std::ranges::adjacent_find(at, [&](int64_t a, int64_t b) { return b - a != step; }) != at.end())
    return {};
  return reshape(slice(x.operand(0), axis, at[0] < 0 ? extent + at[0] : at[0], std::ssize(at), step), x.shape());
}

}  // namespace

Val transpose_as_reshape(Val x) {
  if (!x.is(op::transpose)) return {};
  Ints moved = x.node().ints("perm");
  std::erase_if(moved, [&](int64_t axis) { return x.operand(0).dim(axis) == 1; });
  return std::ranges::is_sorted(moved) ? reshape(x.operand(0), x.shape()) : Val();
}

Rules algebra_rules() {
  return {
      {"merge-reshapes", merge_reshapes},
      {"merge-transposes", merge_transposes},
      {"constant-to-the-right", constant_to_the_right},
      {"drop-neutral-operand", drop_neutral_operand},
      {"expand-small-power", expand_small_power},
      {"merge-casts", merge_casts},
      {"resolve-select", resolve_select},
      {"sink-broadcast", sink_broadcast},
      {"drop-empty-parts", drop_empty_parts},
      {"join-adjacent-slices", join_adjacent_slices},
      {"gather-as-slice", gather_as_slice},
  };
}

}  // namespace ingot

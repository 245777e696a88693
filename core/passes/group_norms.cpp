// ONNX's instance and group norms normalize rows of a channels-first image. These rules compute them channels-last,
// so that the transposes on both sides cancel.
#include <algorithm>

#include "core/passes/passes.h"

namespace ingot {
namespace {

/// With fewer, most of a vector would be empty.
constexpr int64_t kLeastChannels = 8;

/// The channels-first image of which `rows`, as [batch, groups, length], holds a group of channels in each row; if
/// that image is the transpose of a channels-last one.
Val image_of(Val rows) {
  const Val image = rows.is(op::reshape) ? rows.operand(0) : rows;
  if (rows.rank() != 3 || !image.is(op::transpose) || image.rank() < 3) return {};
  Ints perm = axis_range(0, image.rank());
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  const bool has_groups = image.dim(1).is_static() && image.dim(1).value() >= kLeastChannels &&
                          rows.dim(1).is_static() && rows.dim(1) != 0 &&
                          image.dim(1).value() % rows.dim(1).value() == 0;
  return image.node().ints("perm") == perm && image.dim(0) == rows.dim(0) && has_groups ? image : Val();
}

/// From [batch, groups, 1] to `shape`, which has the batch and the channels.
Val for_each_channel(Val of_groups, const Dim& channels, const Shape& shape) {
  const Dim& groups = of_groups.dim(1);
  return reshape(broadcast(of_groups, {of_groups.dim(0), groups, floor_div(channels, groups)}), shape);
}

Val uniform_value(Val vector) {
  const Val source = vector.is(op::broadcast) ? vector.operand(0) : vector;
  return source.count() == 1 ? reshape(source, {}) : Val();
}

Val norm_of_groups(Val x) {
  if (!x.is(op::layer_norm) || x.dtype() != DType::f32) return {};
  const Val image = image_of(x.operand(0));
  const Val scale = uniform_value(x.operand(1));
  const Val bias = uniform_value(x.operand(2));
  if (!image || !scale || !bias) return {};
  const Val source = image.operand(0);
  const Dim batch = image.dim(0);
  const Dim channels = image.dim(1);
  const auto pooled = [&](Val means) {
    if (x.dim(1) == channels) return means;
    const Val groups = reshape(means, {batch, x.dim(1), floor_div(channels, x.dim(1))});
    return for_each_channel(reduce(op::reduce_mean, groups, {2}), channels, means.shape());
  };
  const Val pixels = reshape(source, {batch, product(image.shape(), 2), channels});
  const Val mean = pooled(reduce(op::reduce_mean, pixels, {1}));
  const Val variance = pooled(x.builder().emit(op::variance, {pixels, mean}, {{"axis", int64_t{1}}}));
  Shape shape(source.rank(), 1);
  shape.front() = batch;
  shape.back() = channels;
  const Val y = (source - reshape(mean, shape)) * reshape(scale / sqrt(variance + x.node().real("epsilon")), shape);
  return reshape(with_operands(image, {y + bias}), x.shape());
}

/// Moves an elementwise op from the rows of groups to their image, where the transpose can pass it.
Val groups_past_elementwise(Val x) {
  if (!is_kind(x, OpKind::elementwise) || x.rank() != 3) return {};
  Vals operands = x.operands();
  const auto is_rows = [&](Val each) { return each.is(op::reshape) && each.shape() == x.shape() && image_of(each); };
  const auto lead = std::ranges::find_if(operands, is_rows);
  if (lead == operands.end()) return {};
  const Shape shape = lead->operand(0).shape();
  const auto follows = [&](Val each) {
    return is_rows(each) ? each.operand(0).shape() == shape
                         : each.is(op::constant) && each.rank() == 3 && each.dim(0) == 1 && each.dim(2) == 1;
  };
  if (!std::ranges::all_of(operands, follows)) return {};
  Shape per_channel(shape.size(), 1);
  per_channel[1] = shape[1];
  for (Val& operand : operands) {
    operand = is_rows(operand)       ? operand.operand(0)
              : operand.count() == 1 ? reshape(operand, Shape(shape.size(), 1))
                                     : for_each_channel(operand, shape[1], per_channel);
  }
  return reshape(with_operands(x, operands), x.shape());
}

}  // namespace

Rules group_norm_rules() {
  return {
      {"norm-of-groups", norm_of_groups},
      {"groups-past-elementwise", groups_past_elementwise},
  };
}

}  // namespace ingot

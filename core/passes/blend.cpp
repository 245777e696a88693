// Recognizes each axis of a resize as a `blend`, and orders the work so that the slow steps see small tensors.
#include <algorithm>
#include <functional>

#include "core/passes/passes.h"

namespace ingot {
namespace {

struct Blend {
  Val source, indices, weights;
  int64_t axis = 0;

  [[nodiscard]] Val emit() const {
    return source.builder().emit(op::blend, {source, indices, weights}, {{"axis", axis}});
  }
};

/// A blend, or a gather times a weight for each index, which has no other reader.
std::optional<Blend> as_blend(Val x) {
  if (!x.has_one_use()) return std::nullopt;
  if (x.is(op::blend)) return Blend{x.operand(0), x.operand(1), x.operand(2), x.node().integer("axis")};
  if (!x.is(op::mul) || !x.operand(0).is(op::gather)) return std::nullopt;
  const Val gathered = x.operand(0);
  const Val indices = gathered.operand(1);
  const Val weights = x.operand(1);
  const int64_t axis = gathered.node().integer("axis");
  if (!gathered.has_one_use() || indices.rank() != 1 || weights.rank() != x.rank() ||
      weights.dim(axis) != indices.dim(0) || weights.count() != indices.dim(0))
    return std::nullopt;
  return Blend{gathered.operand(0), unsqueeze(indices, 0), reshape(weights, {1, indices.dim(0)}), axis};
}

Val find_blend(Val x) {
  if (!x.is(op::add) || x.dtype() != DType::f32) return {};
  const std::optional<Blend> a = as_blend(x.operand(0));
  const std::optional<Blend> b = a ? as_blend(x.operand(1)) : std::nullopt;
  if (!a || !b || a->source != b->source || a->axis != b->axis || a->indices.dim(1) != b->indices.dim(1) ||
      (a->indices.dim(0) + b->indices.dim(0)).value() > kMaxBlendTaps)
    return {};
  return Blend{a->source, concat({a->indices, b->indices}, 0), concat({a->weights, b->weights}, 0), a->axis}.emit();
}

/// The blend that made `x`, if it has no other reader and at ordinary sizes makes its axis longer.
std::optional<Blend> enlarging_blend(Val x) {
  constexpr int64_t kOrdinarySize = 512;
  std::optional<Blend> blend = x.is(op::blend) ? as_blend(x) : std::nullopt;
  if (!blend) return std::nullopt;
  const Dim growth = x.dim(blend->axis) - blend->source.dim(blend->axis);
  return growth.evaluate([](const std::string&) { return kOrdinarySize; }) > 0 ? blend : std::nullopt;
}

/// Moves a transpose before the blends that enlarge its operand. Among those, the last axis then goes first, as a
/// blend reads single elements along it, and whole vectors along the others.
Val reorder_blends(Val x) {
  constexpr int64_t kLeastVector = 8;
  if (!x.is(op::transpose) && !x.is(op::blend)) return {};
  std::vector<Blend> blends;  // the latest first
  if (x.is(op::blend)) blends.push_back({x.operand(0), x.operand(1), x.operand(2), x.node().integer("axis")});
  Val source = x.operand(0);
  while (const std::optional<Blend> earlier = enlarging_blend(source)) source = blends.emplace_back(*earlier).source;
  if (blends.empty()) return {};
  const auto is_on_other_axis = [&](const Blend& blend) { return blend.axis != x.rank() - 1; };
  if (x.is(op::transpose)) {
    // The axis that becomes the last is blended while whole vectors still lie behind it.
    const int64_t last = x.node().ints("perm").back();
    const auto goes_before = [&](const Blend& blend) {
      return blend.axis == last && product(source.shape(), last + 1).bounds().min >= kLeastVector;
    };
    if (std::ranges::all_of(blends, goes_before)) return {};
    const auto early = std::stable_partition(blends.begin(), blends.end(), std::not_fn(goes_before));
    for (auto blend = blends.end(); blend != early;) {
      (--blend)->source = source;
      source = blend->emit();
    }
    blends.erase(early, blends.end());
    source = with_operands(x, {source});
    for (Blend& blend : blends) blend.axis = inverse(x.node().ints("perm"))[blend.axis];
  } else if (is_on_other_axis(blends[0]) || std::ranges::is_partitioned(blends, is_on_other_axis)) {
    return {};
  }
  std::stable_partition(blends.begin(), blends.end(), is_on_other_axis);
  for (auto blend = blends.rbegin(); blend != blends.rend(); ++blend) {
    blend->source = source;
    source = blend->emit();
  }
  return source;
}

}  // namespace

Rule blend_recognition_rule() { return {"find-blend", find_blend}; }

Rule blend_order_rule() { return {"reorder-blends", reorder_blends}; }

}  // namespace ingot

#include "backends/cpu/plan/view.h"

#include <algorithm>

#include "core/ops/ops.h"

namespace ingot::cpu {

View View::dense(int64_t buffer, const Type& type) {
  View view{buffer, type.dtype, type.shape, Shape(type.rank(), 1), 0};
  for (int64_t axis = type.rank() - 1; axis > 0; --axis) view.strides[axis - 1] = view.strides[axis] * type.shape[axis];
  return view;
}

bool View::is_dense() const {
  Dim expected = 1;
  for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

bool View::walks_forward() const {
  return is_dense() || std::ranges::all_of(strides, [](const Dim& stride) { return provably_at_most(0, stride); });
}

View View::transposed(const Ints& perm) const {
  return {buffer, dtype, permuted(shape, perm), permuted(strides, perm), offset};
}

View View::sliced(int64_t axis, const Dim& start, const Dim& size, int64_t step) const {
  View view = *this;
  view.offset += start * strides[axis];
  view.shape[axis] = size;
  if (size != 1) view.strides[axis] *= step;
  return view;
}

View View::broadcast_to(const Shape& target) const {
  View view = *this;
  view.shape = target;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

View View::stretched_to(const Shape& target) const {
  View view = broadcast_to(target);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != target[axis]) view.strides[axis] *= is_less(1, shape[axis]);
  }
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  std::vector<View> merged{*this};
  merge_axes(merged);
  Shape& runs = merged[0].shape;
  Shape& run_strides = merged[0].strides;
  View view{buffer, dtype, target, Shape(target.size(), 1), offset};
  // From the innermost axis out, the new axes must fill each run exactly. The outermost run takes what is left.
  Dim filled = 1;
  for (size_t axis = target.size(); axis-- > 0 && !runs.empty();) {
    view.strides[axis] = run_strides.back() * filled;
    filled *= target[axis];
    if (runs.size() > 1 && filled == runs.back()) {
      runs.pop_back();
      run_strides.pop_back();
      filled = 1;
    }
  }
  return runs.size() <= 1 ? std::optional(view) : std::nullopt;
}

void merge_axes(std::vector<View>& views) {
  const Shape shape = views[0].shape;
  Shape merged;
  std::vector<Shape> strides(views.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = !merged.empty();
    for (size_t i = 0; continues && i < views.size(); ++i)
      continues = strides[i].back() == views[i].strides[axis] * shape[axis];
    if (!continues) merged.emplace_back(1);
    merged.back() *= shape[axis];
    for (size_t i = 0; i < views.size(); ++i) {
      strides[i].resize(merged.size());
      strides[i].back() = views[i].strides[axis];
    }
  }
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].shape = merged;
    views[i].strides = std::move(strides[i]);
  }
}

}  // namespace ingot::cpu

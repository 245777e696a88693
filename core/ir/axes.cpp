#include "core/ir/axes.h"

#include <numeric>

#include "core/support/fail.h"

namespace ingot {

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) invalid("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints axis_range(int64_t begin, int64_t end) {
  Ints axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Ints inverse(const Ints& perm) {
  Ints result(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) result[perm[i]] = i;
  return result;
}

Ints broadcast_strides(const Ints& shape) {
  Ints strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b, Constraints& constraints) {
  if (a.size() != b.size()) invalid("the ranks of {} and {} differ", to_text(a), to_text(b));
  Shape shape;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1 || a[axis] == b[axis]) {
      shape.push_back(b[axis]);
    } else if (b[axis] == 1) {
      shape.push_back(a[axis]);
    } else {
      shape.push_back(
          constraints.equal(a[axis], b[axis], fmt::format("the sizes of {} and {}", to_text(a), to_text(b))));
    }
  }
  return shape;
}

}  // namespace ingot

// Axis numbers, permutations and broadcasting.
#pragma once

#include "core/ir/op_def.h"

namespace ingot {

/// Maps -rank..rank-1 onto 0..rank-1, and refuses anything else.
int64_t normalize_axis(int64_t axis, int64_t rank);
/// begin, begin + 1, …, end - 1
Ints axis_range(int64_t begin, int64_t end);
Ints inverse(const Ints& perm);
/// result[i] = items[perm[i]]
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}
/// Row-major strides, but 0 along axes of size 1.
Ints broadcast_strides(const Ints& shape);
/// The shape that two shapes of equal rank broadcast to. Only a size known to be 1 at compile time broadcasts.
Shape broadcast_shapes(const Shape& a, const Shape& b, Constraints& constraints);

}  // namespace ingot

#include "core/quant/work.h"

#include "core/ops/ops.h"

namespace ingot::quant {

double elements_of(const Type& type) {
  return is_static(type.shape) ? static_cast<double>(product(type.shape).value()) : 0;
}

double multiplications(const Node& node) {
  const auto times = [&](const Dim& terms) { return elements_of({DType::f32, {terms}}) * elements_of(node.type()); };
  if (node.is(op::conv)) return times(product(node.input_type(1).shape, 1));
  if (node.is(op::matmul)) return times(node.input_type(0).shape.back());
  if (node.is(op::attention)) return 2 * times(node.input_type(1).shape[2]);
  double total = 0;
  for (const auto& region : node.regions) {
    for (const auto& inner : region->nodes) total += multiplications(*inner);
  }
  return total;
}

}  // namespace ingot::quant

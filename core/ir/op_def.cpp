#include "core/ir/op_def.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot {

Dim Constraints::equal(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b) return a;
  const Interval difference = (a - b).bounds();
  if (difference.min > 0 || difference.max < 0) invalid("{} must agree, but are {} and {}", what, a.text(), b.text());
  guards_.push_back({min(a - b, b - a), fmt::format("{} must agree: {} = {}", what, a.text(), b.text())});
  const auto simpler = [](const Dim& dim) { return dim.is_static() ? 0 : dim.symbol_name() != nullptr ? 1 : 2; };
  return simpler(b) < simpler(a) ? b : a;
}

void Constraints::at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (provably_at_most(a, b)) return;
  if ((b - a).bounds().max < 0) invalid("{}: {} is more than {}", what, a.text(), b.text());
  guards_.push_back({b - a, fmt::format("{}: {} must be at most {}", what, a.text(), b.text())});
}

void Constraints::not_negative(const Shape& sizes) {
  for (const Dim& size : sizes) at_most(0, size, "a size cannot be negative");
}

Ints Evaluation::sizes(const Shape& shape) const {
  Ints result;
  for (const Dim& dim : shape) result.push_back(size(dim));
  return result;
}

void check_limits(const Type& type) {
  if (type.rank() > kMaxRank) unsupported("rank {} is past the limit of {}", type.rank(), kMaxRank);
  if (is_static(type.shape)) element_count(to_ints(type.shape));
}

std::vector<Type> infer_types(const Node& node, Constraints& constraints) {
  const OpDef& op = *node.op;
  if (node.inputs.size() < op.min_inputs || node.inputs.size() > op.max_inputs) {
    bug("{} cannot take {} operands", op.name, node.inputs.size());
  }
  if (!std::ranges::equal(node.attributes, op.attributes, {}, &NamedAttribute::name)) {
    bug("{} has the wrong attributes", op.name);
  }
  std::vector<Type> types = op.infer(node, constraints);
  std::ranges::for_each(types, check_limits);
  return types;
}

}  // namespace ingot

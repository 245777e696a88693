#include "core/ir/op_def.h"

#include <algorithm>

#include "core/ir/symbols.h"
#include "core/support/fail.h"

namespace ingot {

Dim Constraints::equal(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b) return a;
  const Interval difference = (a - b).bounds();
  if (difference.min > 0 || difference.max < 0)
    refuse_sizes(Status::invalid, "{} must agree, but are {} and {}", what, a.text(), b.text());
  guards_.push_back({min(a - b, b - a), fmt::format("{} must agree: {} = {}", what, a.text(), b.text())});
  // Aliases come last, so that each input's own does not spread through the model.
  const auto simpler = [](const Dim& dim) {
    return dim.is_static() ? 0 : is_alias(dim) ? 3 : dim.symbol_name() != nullptr ? 1 : 2;
  };
  return simpler(b) < simpler(a) ? b : a;
}

void Constraints::broadcastable(const Dim& size, const Dim& target) {
  if (size == 1 || size == target) return;
  if (size.bounds().min > 1 || size.bounds().max < 1) {
    equal(size, target, "sizes that are not 1");
    return;
  }
  guards_.push_back({-min(abs(size - 1), abs(size - target)),
                     fmt::format("sizes that are not 1 must agree: {} = {}", size.text(), target.text())});
}

void Constraints::at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (provably_at_most(a, b)) return;
  if ((b - a).bounds().max < 0) refuse_sizes(Status::invalid, "{}: {} is more than {}", what, a.text(), b.text());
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

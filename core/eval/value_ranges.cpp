#include "core/eval/value_ranges.h"

#include "core/ops/language.h"

namespace ingot {
namespace {

constexpr Range kAnything{-INFINITY, INFINITY};

/// For a function that is monotonic in each operand.
template <class Function>
Range at_corners(Range a, Range b, Function function) {
  Range result = kEmptyRange;
  for (const double left : {a.low, a.high}) {
    for (const double right : {b.low, b.high}) {
      const double value = function(left, right);
      if (std::isnan(value)) return kAnything;
      result = result.joined({value, value});
    }
  }
  return result;
}

Range sum(Range a, Range b) { return at_corners(a, b, std::plus()); }
Range times(Range a, Range b) { return at_corners(a, b, std::multiplies()); }
Range whole(Range x) { return {std::floor(x.low), std::ceil(x.high)}; }

Range most_terms(const Dim& count) { return {0, static_cast<double>(count.bounds().max)}; }

Range of_bitwise(const Node& node, Range a, Range b) {
  if (node.is(op::bit_and) && (a.low >= 0 || b.low >= 0))
    return {0, std::min(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY)};
  const Range both = a.joined(b);
  const double power = std::exp2(std::ceil(std::log2(std::max({both.high + 1, -both.low, 1.0}))));
  return {both.low >= 0 ? 0 : -power, power - 1};
}

Range of_binary(const Node& node, Range a, Range b) {
  if (node.is(op::add)) return sum(a, b);
  if (node.is(op::sub)) return at_corners(a, b, std::minus());
  if (node.is(op::mul)) return times(a, b);
  if (node.is(op::min)) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node.is(op::max)) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node.is(op::div) && (b.low > 0 || b.high < 0)) {
    const Range quotient = at_corners(a, b, std::divides());
    return is_float(node.type().dtype) ? quotient : whole(quotient);
  }
  if (node.is(op::div) && is_integer(node.type().dtype)) return {-a.magnitude(), a.magnitude()};
  if (node.is(op::rem)) return {a.low >= 0 ? 0 : -b.magnitude(), b.magnitude()};
  if (node.is(op::shl) && b.low >= 0) return times(a, {std::exp2(b.low), std::exp2(b.high)});
  if (node.is(op::shr)) {
    const Range amount = b.low >= 0 ? Range{std::min(b.low, 64.0), std::min(b.high, 64.0)} : Range{0, 64};
    return at_corners(a, amount, [](double x, double bits) { return std::floor(x / std::exp2(bits)); });
  }
  if (node.is(op::bit_and) || node.is(op::bit_or) || node.is(op::bit_xor)) return of_bitwise(node, a, b);
  return kAnything;
}

Range of_unary(const Node& node, Range x) {
  if (node.is(op::neg)) return {-x.high, -x.low};
  if (node.is(op::abs)) return {std::max({x.low, -x.high, 0.0}), x.magnitude()};
  if (node.is(op::floor) || node.is(op::ceil) || node.is(op::round)) return whole(x);
  if (node.is(op::cast)) return is_float(node.type().dtype) ? x : whole(x);
  if (node.is(op::sqrt)) return {0, std::sqrt(x.magnitude())};
  if (node.is(op::clz)) {
    const double bits = info(node.type().dtype).bits;
    const auto zeros = [&](double value) { return value > 0 ? bits - 1 - std::ilogb(value) : bits; };
    return x.low >= 0 ? Range{zeros(x.high), zeros(x.low)} : Range{0, bits};
  }
  if (node.is(op::reduce_sum) || node.is(op::cumsum)) {
    const Ints axes = node.is(op::cumsum) ? Ints{node.integer("axis")} : node.ints("axes");
    return times(x, most_terms(product(permuted(node.input_type(0).shape, axes))));
  }
  const bool picks = node.is(op::reduce_min) || node.is(op::reduce_max) || node.is(op::max_pool);
  return picks || node.is(op::reduce_mean) || node.is(op::avg_pool) ? x : kAnything;
}

bool is_product(const Node& node) { return node.is(op::conv) || node.is(op::matmul); }

/// The range of the node's result, if it does not depend on the ranges of the operands.
std::optional<Range> own_range(const Node& node) {
  if (node.is(op::sigmoid) || node.is(op::softmax)) return Range{0, 1};
  if (node.is(op::tanh) || node.is(op::erf) || node.is(op::sin) || node.is(op::cos)) return Range{-1, 1};
  if (node.is(op::iota)) return most_terms(node.type().shape[0]);
  if (node.is(op::top_k)) return most_terms(node.input_type(0).shape.back());
  if (node.outputs.size() != 1 || node.op->kind == OpKind::structure || node.op->decompose || node.is(op::bitcast) ||
      node.is(op::scatter) || node.is(op::block_gather) || node.type().dtype == DType::boolean ||
      (is_product(node) && is_float(node.type().dtype))) {
    return kAnything;
  }
  return std::nullopt;
}

}  // namespace

Range range_of(DType dtype) {
  if (is_float(dtype)) return kAnything;
  if (dtype == DType::boolean) return {0, 1};
  return {static_cast<double>(lowest_integer(dtype)),
          dtype == DType::u64 ? 0x1p64 : static_cast<double>(highest_integer(dtype))};
}

Range range_of(const Tensor& tensor) {
  Range range = kEmptyRange;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double value = tensor.real(i);
    range = range.joined({value, value});
  }
  return range;
}

std::span<const Value* const> bounding_operands(const Node& node) {
  const std::span<const Value* const> all = node.inputs;
  if (own_range(node)) return {};
  return node.is(op::select) ? all.subspan(1) : node.is(op::gather) ? all.first(1) : all;
}

Range ValueRanges::at(const Value* value) {
  // Not by recursion, as a graph may be deeper than the stack.
  for (std::vector<const Value*> open{value}; !open.empty();) {
    const Value* next = open.back();
    const size_t depth = open.size();
    if (!ranges_.contains(next) && next->producer != nullptr) {
      for (const Value* operand : bounding_operands(*next->producer)) {
        if (!ranges_.contains(operand)) open.push_back(operand);
      }
    }
    if (open.size() > depth) continue;
    open.pop_back();
    if (ranges_.contains(next)) continue;
    const Range all = range_of(next->type.dtype);
    const BindingPtr constant = binding_of_(next);
    const Range range = constant ? range_of(constant->load()) : next->producer ? of_result(*next->producer) : all;
    // A result that may leave its integer type wraps, and so may be any value of the type.
    ranges_[next] = range.low <= range.high && all.holds(range) ? range : all;
  }
  return ranges_.at(value);
}

Range ValueRanges::of_result(const Node& node) const {
  if (const std::optional<Range> own = own_range(node)) return *own;
  std::vector<Range> in;
  for (const Value* operand : bounding_operands(node)) in.push_back(ranges_.at(operand));
  if (node.op->kind == OpKind::movement || node.is(op::select)) {
    Range all = kEmptyRange;
    for (const Range& each : in) all = all.joined(each);
    return all;
  }
  if (is_product(node)) {
    const Dim terms = node.is(op::conv) ? product(node.input_type(1).shape, 1) : node.input_type(0).shape.back();
    const auto padding = static_cast<double>(node.is(op::conv) ? node.integer("pad_value") : 0);
    const Range sums = times(times(in[0].joined({padding, padding}), in[1]), most_terms(terms));
    return in.size() > 2 ? sum(sums, in[2]) : sums;
  }
  return in.size() == 1 ? of_unary(node, in[0]) : in.size() == 2 ? of_binary(node, in[0], in[1]) : kAnything;
}

}  // namespace ingot

// Reductions, running totals and selection.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

enum class Fold { sum, mean, prod, min, max };

/// Exact for every 64-bit integer, and wider than f64.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

Number number_at(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.dtype())) return tensor.real(index);
  return tensor.dtype() == DType::u64 ? Number(static_cast<uint64_t>(tensor.integer(index)))
                                      : Number(tensor.integer(index));
}

/// Reduces elements one at a time. Integer sums and products wrap.
class Accumulator {
 public:
  Accumulator(Fold fold, DType dtype) : fold_(fold), dtype_(dtype) {
    if (fold == Fold::prod) {
      real_ = 1;
      bits_ = 1;
    } else if (fold == Fold::min) {
      real_ = INFINITY;
      bits_ = dtype == DType::u64 ? UINT64_MAX : highest_integer(dtype);
    } else if (fold == Fold::max) {
      real_ = -INFINITY;
      bits_ = lowest_integer(dtype);
    }
  }

  void add(const Tensor& x, int64_t index) {
    const Number value = number_at(x, index);
    const uint64_t bits = is_float(dtype_) ? 0 : x.integer(index);
    ++count_;
    if (fold_ == Fold::prod) {
      real_ *= value;
      bits_ *= bits;
    } else if (fold_ == Fold::sum || fold_ == Fold::mean) {
      real_ += value;
      bits_ += bits;
    } else if (std::isnan(value) || (fold_ == Fold::min ? value < real_ : value > real_)) {
      real_ = value;
      bits_ = bits;
    }
  }

  void store(Tensor& result, int64_t index) const {
    if (!is_float(dtype_)) return result.set_integer(index, static_cast<int64_t>(bits_));
    result.set_real(index, static_cast<double>(fold_ == Fold::mean ? real_ / count_ : real_));
  }

 private:
  Fold fold_;
  DType dtype_;
  Number real_ = 0;
  uint64_t bits_ = 0;
  int64_t count_ = 0;
};

Tensor evaluate_reduction(const Evaluation& e, Fold fold) {
  const Tensor& x = e.inputs[0];
  Tensor result = e.zeroed_output();
  std::vector<Accumulator> totals(result.count(), {fold, x.dtype()});
  StridedCursor at(x.shape(), broadcast_strides(result.shape()));
  for (int64_t i = 0; i < x.count(); ++i, at.advance()) totals[at.offset()].add(x, i);
  for (int64_t i = 0; i < result.count(); ++i) totals[i].store(result, i);
  return result;
}

std::optional<Dim> reduce_sizes(const Shape& elements, Fold fold) {
  if (elements.empty() || fold == Fold::mean) return std::nullopt;
  return std::accumulate(elements.begin() + 1, elements.end(), elements[0], [&](const Dim& a, const Dim& b) {
    return fold == Fold::sum ? a + b : fold == Fold::prod ? a * b : fold == Fold::min ? min(a, b) : max(a, b);
  });
}

OpDef reduction(std::string_view name, Fold fold) {
  const auto infer = [=](const Node& node, Constraints&) {
    Type type = node.input_type(0);
    if (fold == Fold::mean && !is_float(type.dtype)) invalid("{} is not defined for {}", name, name_of(type.dtype));
    for (const int64_t axis : node.ints("axes")) type.shape.at(axis) = 1;
    return Types{type};
  };
  return {.name = name,
          .attributes = {"axes"},
          .infer = infer,
          .evaluate = [=](const Evaluation& e) { return evaluate_reduction(e, fold); },
          .on_dims = [=](const Node&, const Shape& elements) { return reduce_sizes(elements, fold); }};
}

OpDef running(std::string_view name, Fold fold) {
  const auto evaluate = [=](const Evaluation& e) {
    const Tensor& x = e.inputs[0];
    Tensor result = e.zeroed_output();
    Ints lines = x.shape();
    lines[e.node.integer("axis")] = 1;
    std::vector<Accumulator> totals(element_count(lines), {fold, x.dtype()});
    StridedCursor at(x.shape(), broadcast_strides(lines));
    for (int64_t i = 0; i < x.count(); ++i, at.advance()) {
      totals[at.offset()].add(x, i);
      totals[at.offset()].store(result, i);
    }
    return result;
  };
  return {.name = name,
          .attributes = {"axis"},
          .infer = [](const Node& node, Constraints&) { return Types{node.input_type(0)}; },
          .evaluate = evaluate};
}

Types infer_top_k(const Node& node, Constraints& constraints) {
  Shape shape = node.input_type(0).shape;
  if (shape.empty()) invalid("a scalar has no axis to select along");
  const Dim& k = node.dims("k")[0];
  constraints.at_most(0, k, "k cannot be negative");
  constraints.at_most(k, shape.back(), "k passes the size of the axis");
  shape.back() = k;
  return {{DType::i64, shape}};
}

Tensor evaluate_top_k(const Evaluation& e) {
  const Tensor& x = e.inputs[0];
  Tensor result = e.zeroed_output();
  const int64_t length = x.shape().back();
  const int64_t k = result.shape().back();
  const bool largest = e.node.integer("largest") != 0;
  const auto below = [](Number a, Number b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  for (int64_t row = 0; row * k < result.count(); ++row) {
    Ints order = axis_range(0, length);
    const auto value = [&](int64_t index) { return number_at(x, row * length + index); };
    std::ranges::stable_sort(
        order, [&](Number a, Number b) { return largest ? below(b, a) : below(a, b); }, value);
    std::copy_n(order.begin(), k, result.mutable_data<int64_t>() + row * k);
  }
  return result;
}

Types infer_suppress(const Node& node, Constraints& constraints) {
  const Type& boxes = node.input_type(0);
  const Type& candidates = node.input_type(1);
  if (candidates.dtype != DType::boolean || candidates.rank() != 2 || boxes.dtype != DType::f32 ||
      node.input_type(2) != Type{DType::f32, {}} || node.input_type(3) != Type{DType::i64, {}}) {
    invalid("expected f32 boxes, bool candidates, an f32 threshold and an i64 limit");
  }
  constraints.equal(product(boxes.shape), product(candidates.shape) * 4, "the counts of coordinates");
  return {candidates};
}

float overlap(const float* a, const float* b) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (height <= 0 || width <= 0) return 0;
  return height * width / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - height * width);
}

Tensor evaluate_suppress(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const int64_t length = result.shape()[1];
  std::vector<const float*> kept;
  for (int64_t i = 0; i < result.count(); ++i) {
    if (i % length == 0) kept.clear();
    const float* box = e.inputs[0].data<float>() + 4 * i;
    if (e.inputs[1].integer(i) == 0 || std::ssize(kept) >= e.inputs[3].integer(0)) continue;
    if (std::ranges::any_of(kept, [&](const float* other) { return overlap(other, box) > e.inputs[2].real(0); }))
      continue;
    kept.push_back(box);
    result.set_integer(i, 1);
  }
  return result;
}

}  // namespace

namespace op {

const OpDef reduce_sum = reduction("reduce_sum", Fold::sum);
const OpDef reduce_mean = reduction("reduce_mean", Fold::mean);
const OpDef reduce_prod = reduction("reduce_prod", Fold::prod);
const OpDef reduce_min = reduction("reduce_min", Fold::min);
const OpDef reduce_max = reduction("reduce_max", Fold::max);
const OpDef cumsum = running("cumsum", Fold::sum);
const OpDef cumprod = running("cumprod", Fold::prod);

/// NaN counts as the largest value.
const OpDef top_k{.name = "top_k", .attributes = {"k", "largest"}, .infer = infer_top_k, .evaluate = evaluate_top_k};

/// Greedy non-maximum suppression. Operands: boxes [groups, n, 4] as (low, low, high, high), sorted best first; a mask
/// of candidates [groups, n]; the overlap above which a box is dropped; the most boxes that a group keeps. The result
/// is a mask of the boxes kept.
const OpDef suppress{.name = "suppress", .min_inputs = 4, .infer = infer_suppress, .evaluate = evaluate_suppress};

}  // namespace op

bool is_reduction(const OpDef& op) { return op.attributes.size() == 1 && op.attributes[0] == "axes"; }

Val reduce(const OpDef& op, Val x, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes.empty() ? x : x.builder().emit(op, {x}, {{"axes", axes}});
}

Val top_k(Val x, const Dim& k, bool largest) {
  return x.builder().emit(op::top_k, {x}, {{"k", Shape{k}}, {"largest", int64_t{largest ? 1 : 0}}});
}

}  // namespace ingot

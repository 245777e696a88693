// Elementwise nodes, reductions and norms in fixed point.
#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// A divisor may be this much smaller than any that calibration saw, and this much smaller than the largest.
constexpr double kDivisorMargin = 16, kDivisorSpan = 1 << 12;

constexpr double kBumpTolerance = 1e-3;

/// The part of `domain` outside of which the curve moves by less than `tolerance`.
Range where_it_varies(const Curve& curve, Range domain, double tolerance) {
  const std::vector<double> points = table_points(Grid::covering(domain, DType::i8));
  const std::vector<double> values = curve(points);
  size_t low = 0;
  size_t high = values.size() - 1;
  while (low + 1 < high && std::fabs(values[low + 1] - values.front()) < tolerance) ++low;
  while (low + 1 < high && std::fabs(values[high - 1] - values.back()) < tolerance) --high;
  return {points[low], points[high]};
}

Range range_of(const Grid& grid) {
  return {grid.real(static_cast<double>(lowest_integer(grid.dtype))),
          grid.real(static_cast<double>(highest_integer(grid.dtype)))};
}

/// Clamps the curve to `range`, and replaces NaN with zero.
Curve saturated(Curve curve, Range range) {
  return [curve = std::move(curve), range](const std::vector<double>& points) {
    std::vector<double> values = curve(points);
    for (double& value : values) value = std::isnan(value) ? 0 : std::clamp(value, range.low, range.high);
    return values;
  };
}

/// GELU, SiLU and similar curves are a ReLU plus a bump near zero. A table of only the bump keeps its resolution
/// however wide the range of x is.
std::optional<Fixed> relu_plus_bump(const Fixed& x, const Curve& curve, Range domain, DType dtype) {
  const Curve bump = [&](const std::vector<double>& points) {
    std::vector<double> values = curve(points);
    std::ranges::transform(values, points, values.begin(), [](double y, double at) { return y - std::max(at, 0.0); });
    return values;
  };
  const auto extremes = [&](Range within) {
    const auto [low, high] = std::ranges::minmax(bump(table_points(Grid::covering(within, dtype))));
    return Range{low, high};
  };
  const Range near = where_it_varies(bump, domain, kBumpTolerance);
  const double width = near.high - near.low;
  if (!(width < (domain.high - domain.low) / 2) || !(extremes(near).magnitude() < width / 8)) return std::nullopt;
  return clamp(x, {0, INFINITY}) +
         table(rescale(x, Grid::covering(near, dtype)), bump, Grid::covering(extremes(near), dtype));
}

Fixed extreme(Op op, const Fixed& a, const Fixed& b) {
  const std::vector<Fixed> both = align({a, b});
  return {apply(op, both[0].stored, both[1].stored), {{both[0].scale(), std::max(both[0].bound(), both[1].bound())}}};
}

}  // namespace

Fixed IntegerLowering::lower_table(const Value* value, const Value* variable) {
  const Curve exact = roles_.curve(value);
  const bool is_wide = roles_.need(value) != Need::narrow;
  Fixed x = raw(variable);
  Grid result;
  if (roles_.is_quantized() && !given_grid(value) && x.is_narrow()) {
    quant::Statistics entries;
    const std::vector<double> values = exact(table_points(x.grid()));
    entries.observe(Tensor::of_reals(DType::f32, {std::ssize(values)}, values));
    result = Grid::covering(entries.extremes(), is_wide ? DType::i16 : activation_type_);
  } else {
    result = grid_of(value, is_wide ? DType::i16 : activation_type_);
  }
  const Curve curve = saturated(exact, range_of(result));
  if (x.is_narrow()) return is_wide ? interpolate(x, range_of(x.grid()), curve) : table(x, curve, result);

  const Range seen = range_of(grid_of(variable, result.dtype));
  if (result.dtype == DType::i16 && seen.high > 0) {
    const std::optional<Fixed> sum = relu_plus_bump(x, exact, seen, activation_type_);
    if (sum) return is_wide ? *sum : rescale(*sum, result);
  }
  const Range domain = where_it_varies(curve, seen, result.scale / 2);
  if (result.dtype == DType::i8) return table(rescale(x, Grid::covering(domain, DType::i8)), curve, result);
  x = interpolate(x, domain, curve);
  return is_wide ? x : rescale(x, result);
}

Fixed IntegerLowering::lower_clamp(const Value* value, const Value* source, Range bounds) {
  const Fixed x = raw(source);
  const bool stays_wide = roles_.need(value) != Need::narrow || (roles_.is_quantized() && !given_grid(value));
  if (x.is_narrow() || stays_wide) return clamp(x, bounds);
  const quant::Override rule = options_.override_for(source->producer);
  return clamp(rescale(x, grid_of(rule.range || rule.method ? source : value, activation_type_)), bounds);
}

Fixed IntegerLowering::lower_elementwise(const Node& node) {
  if (node.is(op::div) || node.is(op::sqrt)) return lower_quotient(node);
  const Need need = roles_.need(node.output());
  const auto variables = std::ranges::count_if(node.inputs, [&](const Value* input) { return !constants_.has(input); });
  if (node.is(op::mul) && constants_.has(node.inputs[1])) return raw(node.inputs[0]) * constants_.at(node.inputs[1]);
  std::vector<Fixed> in;
  for (const Value* input : node.inputs) {
    if (!is_float(input->type.dtype)) continue;
    in.push_back(variables == 1                              ? raw(input)
                 : node.is(op::mul) && need == Need::precise ? tight(input)
                                                             : operand(input, need));
  }
  // A residual connection's shortcut goes first. Vela schedules by operand order, and the other order overruns the
  // Ethos-U85's SRAM.
  if (node.is(op::add))
    return roles_.depth(node.inputs[1]) < roles_.depth(node.inputs[0]) ? in[1] + in[0] : in[0] + in[1];
  if (node.is(op::sub)) return in[0] - in[1];
  if (node.is(op::mul)) return in[0] * in[1];
  if (node.is(op::min) || node.is(op::max)) return extreme(node.is(op::min) ? Op::minimum : Op::maximum, in[0], in[1]);
  if (node.is(op::neg) || node.is(op::abs)) {
    const Fixed x = widen(in[0]);
    return x.with(apply(node.is(op::neg) ? Op::negate : Op::abs, x.stored));
  }
  if (!node.is(op::select))
    unsupported("in integers, {} needs all operands but one to be single numbers", node.op->name);
  in = align(in);
  return {select(ref(node.inputs[0]), in[0].stored, in[1].stored),
          {{in[0].scale(), std::max(in[0].bound(), in[1].bound())}}};
}

Fixed IntegerLowering::lower_quotient(const Node& node) {
  const Value* divisor = node.inputs.back();
  if (constants_.has(divisor)) {
    std::vector<double> factors = constants_.at(divisor).reals();
    for (double& factor : factors) factor = 1 / factor;
    return raw(node.inputs[0]) * Tensor::of_reals(DType::f64, to_ints(divisor->type.shape), factors);
  }
  const Fixed b = raw(divisor);
  std::optional<Range> own = dequantized_range(divisor);
  if (b.is_narrow() && roles_.is_quantized()) own = range_of(b.grid());
  const Range seen = own ? *own : evidence_.range(divisor, DType::i16);
  const double largest = std::min(seen.magnitude() > 0 ? seen.magnitude() : b.reach(), b.reach());
  if (node.is(op::sqrt)) {
    const Fixed x = clamp(b, {0, largest * kDivisorMargin});
    return x * inverse_root(x, 2, largest / (kDivisorSpan * kDivisorSpan));
  }
  const double smallest = std::max({seen.low, -seen.high, 0.0});
  const double least = smallest > 0 ? smallest / kDivisorMargin : largest / kDivisorSpan;
  const Fixed a = tight(node.inputs[0]);
  if (seen.low >= 0) return a * inverse_root(b, 1, least);
  const Fixed wide = widen(b);
  const Fixed sign{clamp(wide.stored, -1, 1), {{1, 1}}};
  return a * (sign * inverse_root(wide.with(apply(Op::abs, wide.stored)), 1, least));
}

Fixed IntegerLowering::lower_reduction(const Node& node) {
  const Fixed x = operand(node.inputs[0], roles_.need(node.output()));
  const Ints& axes = node.ints("axes");
  if (node.is(op::reduce_sum)) return sum(x, axes);
  if (node.is(op::reduce_mean)) return mean(x, axes);
  if (node.is(op::reduce_prod)) refuse(node);
  const Fixed comparable = x.is_narrow()                             ? x
                           : builder_.target().npu == Npu::ethos_u55 ? on_grid_of(node.inputs[0], DType::i16)
                                                                     : widen(x);
  return comparable.with(reduce(node.is(op::reduce_min) ? Op::reduce_min : Op::reduce_max, comparable.stored, axes));
}

Fixed IntegerLowering::lower_norm(const Node& node) {
  Fixed x = raw(node.inputs[0]);
  const int64_t rank = x.stored.rank();
  const auto row = [&](size_t index) {
    const Fixed vector = align({raw(node.inputs[index])})[0];
    return vector.with(reshape(vector.stored, row_shape(vector.stored.count(), rank)));
  };
  if (node.is(op::layer_norm)) x = x - mean(align({x})[0], {rank - 1});
  const Fixed normal = unit_rms(x, node.real("epsilon"));
  const Fixed scaled = normal * row(1);
  return node.is(op::layer_norm) ? scaled + row(2) : scaled;
}

}  // namespace ingot::tosa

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
  const bool is_wide =
      roles_.need(value) == Need::precise || (roles_.need(value) == Need::wide && !roles_.stores_narrow());
  Fixed x = raw(variable);
  Grid result;
  if (is_quantized_ && !given_grid(value) && x.is_narrow()) {
    quant::Statistics entries;
    const std::vector<double> values = exact(table_points(x.grid()));
    entries.observe(Tensor::of_reals(DType::f32, {std::ssize(values)}, values));
    result = Grid::covering(entries.extremes(), stored_width(value));
  } else {
    result = noted(value, grid_of(value, stored_width(value)));
  }
  const Curve curve = saturated(exact, range_of(result));
  if (x.is_narrow()) return is_wide ? interpolate(x, range_of(x.grid()), curve) : table(x, curve, result);

  const DType index_type = result.dtype == DType::i16 ? DType::i16 : widths_.of(variable);
  const Range seen = range_of(grid_of(variable, index_type));
  if (result.dtype == DType::i16 && seen.high > 0 && !roles_.stores_narrow()) {
    const std::optional<Fixed> sum =
        relu_plus_bump(x, exact, seen, builder_.target().has(kExtInt16) ? DType::i16 : DType::i8);
    if (sum) return is_wide ? *sum : rescale(*sum, result);
  }
  const Range domain = where_it_varies(curve, seen, result.scale / 2);
  if (index_type == DType::i8 || (roles_.stores_narrow() && !is_wide)) {
    const Grid index = Grid::covering(domain, index_type);
    return table(rescale(x, roles_.readers(variable) == 1 ? noted(variable, index) : index), curve, result);
  }
  x = interpolate(x, domain, curve);
  return is_wide ? x : rescale(x, result);
}

Fixed IntegerLowering::lower_clamp(const Value* value, const Value* source, Range bounds) {
  const Fixed x = raw(source);
  const Need need = roles_.need(value);
  const bool stays_wide =
      need == Need::precise || (need == Need::wide && !roles_.stores_narrow()) || (is_quantized_ && !given_grid(value));
  if (x.is_narrow() || stays_wide) return clamp(x, bounds);
  const quant::Override rule = options_.override_for(source->producer);
  const bool is_own = !rule.range && (!rule.method || options_.override_for(value->producer).method);
  return clamp(rescale(x, noted(value, grid_of(is_own ? value : source, stored_width(value)))), bounds);
}

Tensor IntegerLowering::finite_limits(const Node& node, const Value* limits, double reach) const {
  std::vector<double> values = constants_.at(limits).reals();
  for (double& value : values) value = node.is(op::min) ? std::min(value, reach) : std::max(value, -reach);
  return Tensor::of_reals(DType::f64, to_ints(limits->type.shape), values);
}

std::optional<Fixed> IntegerLowering::lower_channel_scaling(const Node& node) {
  const auto row_of = [&](const Node* each, const OpDef& op) {
    const bool has_row = each != nullptr && each->is(op) && constants_.has(each->inputs[1]) &&
                         each->type() == each->input_type(0) && each->type().rank() > 0 &&
                         each->type().shape.back() == product(each->input_type(1).shape) &&
                         each->type().shape.back() == each->input_type(1).shape.back();
    return has_row ? constants_.at(each->inputs[1]).reals() : std::vector<double>();
  };
  std::vector<double> offsets = row_of(&node, op::add);
  const Node* scaling = offsets.empty()                       ? &node
                        : roles_.readers(node.inputs[0]) == 1 ? node.inputs[0]->producer
                                                              : nullptr;
  const std::vector<double> factors = row_of(scaling, op::mul);
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (factors.size() < 2 || !std::ranges::all_of(factors, is_finite) || !std::ranges::all_of(offsets, is_finite))
    return std::nullopt;
  const Fixed x = raw(scaling->inputs[0]);
  if (offsets.empty() && x.channels.size() > 1 && std::ranges::min(factors) > 0)
    return x * constants_.at(node.inputs[1]);
  offsets.resize(factors.size());
  return scale_channels(narrow(scaling->inputs[0]), factors, offsets);
}

std::optional<Fixed> IntegerLowering::lower_narrow_elementwise(const Node& node) {
  if (!is_any(node, {&op::add, &op::sub, &op::mul, &op::min, &op::max})) return std::nullopt;
  if (node.is(op::mul) && constants_.scalar(node.inputs[1]) > 0) return std::nullopt;
  const auto is_precise = [&](const Value* input) {
    return !constants_.has(input) && roles_.need(input) == Need::precise;
  };
  if (std::ranges::any_of(node.inputs, is_precise)) return std::nullopt;
  if (std::optional<Fixed> scaled = lower_channel_scaling(node)) return scaled;

  const bool is_extreme = node.is(op::min) || node.is(op::max);
  const auto narrowed = [&](const Value* value, const Value* other) {
    if (!constants_.has(value)) return narrow(value);
    const Fixed beside = narrow(other);
    const Tensor data = is_extreme ? finite_limits(node, value, beside.reach()) : constants_.at(value);
    static_cast<void>(Fixed::constant(builder_, data));  // refuses what no integer stands for
    return Fixed::constant(builder_, data, Grid::covering(finite_range(data), beside.stored.dtype()));
  };
  const Fixed a = narrowed(node.inputs[0], node.inputs[1]);
  const Fixed b = narrowed(node.inputs[1], node.inputs[0]);
  if (node.is(op::mul)) return a * b;
  if (!is_extreme) return node.is(op::sub) ? a - b : has_shortcut_second(node) ? b + a : a + b;
  const Grid grid = noted(node.output(), grid_of(node.output(), stored_width(node.output())));
  return fused_extreme(node.is(op::min) ? Op::minimum : Op::maximum, a, b, grid);
}

Fixed IntegerLowering::lower_rounding(const Node& node) {
  const Fixed x = raw(node.inputs[0]);
  if (node.is(op::floor)) return floor(x);
  if (node.is(op::ceil)) return floor(x * -1.0) * -1.0;
  return floor(x + Fixed::constant(builder_, Tensor::of_reals(DType::f64, Ints(x.stored.rank(), 1), std::array{0.5})));
}

Fixed IntegerLowering::lower_elementwise(const Node& node) {
  if (node.is(op::div) || node.is(op::sqrt)) return lower_quotient(node);
  if (node.is(op::log)) return logarithm(raw(node.inputs[0]));
  if (is_rounding(node)) return lower_rounding(node);
  const Need need = roles_.need(node.output());
  if (const auto narrow =
          roles_.stores_narrow() && need != Need::precise ? lower_narrow_elementwise(node) : std::nullopt)
    return *narrow;
  const auto variables = std::ranges::count_if(node.inputs, [&](const Value* input) { return !constants_.has(input); });
  if (node.is(op::mul) && constants_.has(node.inputs[1])) return raw(node.inputs[0]) * constants_.at(node.inputs[1]);
  std::vector<Fixed> in;
  for (const Value* input : node.inputs) {
    if (!is_float(input->type.dtype)) continue;
    if (is_any(node, {&op::min, &op::max}) && constants_.has(input)) {
      const double reach = raw(node.inputs[input == node.inputs[0] ? 1 : 0]).reach();
      in.push_back(Fixed::constant(builder_, finite_limits(node, input, reach)));
      continue;
    }
    in.push_back(variables == 1                              ? raw(input)
                 : node.is(op::mul) && need == Need::precise ? tight(input)
                                                             : operand(input, need));
  }
  if (node.is(op::add)) return has_shortcut_second(node) ? in[1] + in[0] : in[0] + in[1];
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
  if (b.is_narrow() && is_quantized_) own = range_of(b.grid());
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
  const bool reads_narrow = roles_.stores_narrow() && roles_.need(node.inputs[0]) == Need::narrow;
  const Fixed x = reads_narrow ? narrow(node.inputs[0]) : operand(node.inputs[0], roles_.need(node.output()));
  const Ints& axes = node.ints("axes");
  if (node.is(op::reduce_sum)) return sum(x, axes);
  if (node.is(op::reduce_mean)) return mean(x, axes);
  if (node.is(op::reduce_prod)) refuse(node);
  const Fixed comparable = x.is_narrow()                         ? x
                           : builder_.device().has_wide_operands ? widen(x)
                                                                 : on_grid_of(node.inputs[0], DType::i16);
  return comparable.with(reduce(node.is(op::reduce_min) ? Op::reduce_min : Op::reduce_max, comparable.stored, axes));
}

Fixed IntegerLowering::lower_norm(const Node& node) {
  Fixed x = roles_.need(node.inputs[0]) == Need::precise ? raw(node.inputs[0]) : narrow(node.inputs[0]);
  const int64_t rank = x.stored.rank();
  const bool is_centred = node.is(op::layer_norm);
  const auto is_constant = [&](const Value* value) { return constants_.has(value); };
  if (are_fusable(x, x) && std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) {
    const std::vector<double> factors = constants_.at(node.inputs[1]).reals();
    const Grid units = Grid::covering({0, std::sqrt(static_cast<double>(factors.size())) + 1}, DType::i16);
    const Fixed normal = x.stored.dtype() == DType::i8
                             ? narrow_unit_rms(x, node.real("epsilon"), is_centred)
                             : unit_rms(is_centred ? x - mean(x, {rank - 1}) : x, node.real("epsilon"));
    return scale_channels(rescale(normal, units), factors,
                          is_centred ? constants_.at(node.inputs[2]).reals() : std::vector<double>(factors.size()));
  }
  const auto row = [&](size_t index) {
    const Fixed vector = align({raw(node.inputs[index])})[0];
    return vector.with(reshape(vector.stored, row_shape(vector.stored.count(), rank)));
  };
  if (is_centred) x = x - mean(align({x})[0], {rank - 1});
  const Fixed normal = unit_rms(x, node.real("epsilon"));
  const Fixed scaled = normal * row(1);
  return is_centred ? scaled + row(2) : scaled;
}

}  // namespace ingot::tosa

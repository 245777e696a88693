#include "backends/tosa/integer_lowering.h"

#include <algorithm>
#include <numeric>

#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// An embedding table with rows at least this long gets a scale for each row.
constexpr int64_t kEmbeddingWidth = 8;
/// Quantizers give no scale to an integer input such as an attention mask. Its magnitude is then limited to this.
constexpr double kSmallInteger = 255;

Range finite_range(const Tensor& tensor) {
  quant::Statistics statistics;
  statistics.observe(tensor);
  return statistics.extremes();
}

void describe(const Fixed& value, Port& port) {
  port.scale = value.scale();
  port.zero_point = value.zero_point;
}

Tensor reciprocals(const Tensor& tensor) {
  Tensor result(DType::f64, tensor.shape());
  for (int64_t i = 0; i < result.count(); ++i) result.set_real(i, 1 / tensor.real(i));
  return result;
}

}  // namespace

Ints row_shape(int64_t size, int64_t rank) {
  Ints shape(rank, 1);
  shape.back() = size;
  return shape;
}

IntegerLowering::IntegerLowering(const Module& module, const Target& target, const quant::Options& options,
                                 Evidence evidence)
    : Lowering(module, target, DType::f32),
      options_(options),
      evidence_(std::move(evidence)),
      roles_(module, constants_, options),
      activation_type_(target.has(kExtInt16) ? DType::i16 : DType::i8) {}

Ref IntegerLowering::lower_input(const Value* value, Port& port) {
  if (!is_float(port.dtype)) {
    const auto casts_it = [&](const auto& node) { return unscaled_integers(*node) == value; };
    if (std::ranges::any_of(module_.program->nodes, casts_it)) port.valid_range = Range{-kSmallInteger, kSmallInteger};
    return Lowering::lower_input(value, port);
  }
  const std::optional<Grid> unclipped = unclipped_grid(value);
  if (unclipped) port.valid_range = Range{unclipped->real(-INT16_MAX), unclipped->real(INT16_MAX)};
  const Grid grid =
      unclipped ? *unclipped : grid_of(value, roles_.need(value) == Need::precise ? DType::i16 : activation_type_);
  const Fixed& input = reals_[value] = Fixed::on_grid(new_input(value, port.name, grid.dtype), grid);
  describe(input, port);
  return input.stored;
}

Ref IntegerLowering::lower_output(const Value* value, Port& port) {
  if (!is_float(port.dtype)) return Lowering::lower_output(value, port);
  Fixed output = raw(value);
  if (!output.is_narrow()) output = roles_.is_quantized() ? widen(output) : on_grid_of(value, DType::i16);
  describe(output, port);
  return output.stored;
}

void IntegerLowering::lower(const Node& node) {
  if (roles_.need(node.output()) == Need::none) return;
  if (!touches_floats(node)) return Lowering::lower(node);
  if (is_float(node.type().dtype)) {
    if (size_of(node.type().dtype) == 1) unsupported("TOSA's profiles have no type for {}", name_of(node.type().dtype));
    reals_[node.output()] = lower_real(node);
  } else {
    refs_[node.output()] = lower_to_exact(node);
  }
}

Ref IntegerLowering::probe(const Value* value, Port& port) {
  const bool is_moved = value->producer != nullptr && value->producer->op->kind == OpKind::movement;
  if (!reals_.contains(value) || (is_moved && roles_.need(value) != Need::wide)) return {};
  const auto rounded = rounded_.find({value, activation_type_});
  const Fixed seen = widen(rounded != rounded_.end() ? rounded->second : raw(value));
  describe(seen, port);
  return seen.stored;
}

Fixed IntegerLowering::raw(const Value* value) {
  if (const auto found = reals_.find(value); found != reals_.end()) return found->second;
  return reals_[value] = Fixed::constant(builder_, constants_.at(value));
}

Fixed IntegerLowering::on_grid_of(const Value* value, DType dtype) {
  const std::pair key(value, dtype);
  if (!rounded_.contains(key)) rounded_[key] = rescale(raw(value), grid_of(value, dtype));
  return rounded_[key];
}

Fixed IntegerLowering::narrow(const Value* value) {
  return raw(value).is_narrow() ? raw(value) : on_grid_of(value, activation_type_);
}

Fixed IntegerLowering::operand(const Value* value, Need need) {
  if (need == Need::precise || roles_.need(value) == Need::precise || constants_.has(value) || roles_.is_quantized())
    return raw(value);
  // Values that an NPU would store in memory are narrowed. Intermediate results of one elementwise formula stay wide.
  const Node* producer = value->producer;
  return producer == nullptr || value->uses > 1 || producer->op->kind != OpKind::elementwise ? narrow(value)
                                                                                             : raw(value);
}

Fixed IntegerLowering::tight(const Value* value) {
  return raw(value).is_narrow() || constants_.has(value) || roles_.is_quantized() ? raw(value)
                                                                                  : on_grid_of(value, DType::i16);
}

std::optional<Grid> IntegerLowering::own_grid(const Node& node) const {
  const std::optional<double> scale = constants_.scalar(node.inputs[1]);
  const std::optional<double> zero_point = constants_.scalar(node.inputs[2]);
  const DType dtype = node.input_type(2).dtype;
  if (!scale || !zero_point || *scale <= 0 || !std::isfinite(*scale) || (dtype != DType::i8 && dtype != DType::u8))
    return std::nullopt;
  return Grid{DType::i8, *scale, std::llround(*zero_point) + stored_zero(dtype)};
}

std::optional<Grid> IntegerLowering::given_grid(const Value* value) const {
  const Node* quantizer = roles_.quantizer(roles_.grid_owner(value));
  return quantizer != nullptr ? own_grid(*quantizer) : std::nullopt;
}

Grid IntegerLowering::grid_of(const Value* value, DType dtype) {
  if (const std::optional<Grid> given = given_grid(value)) return *given;
  if (constants_.has(value)) {
    const Node* dequantize = produced_by(value, op::dequantize);
    const std::optional<Grid> own = dequantize != nullptr ? own_grid(*dequantize) : std::nullopt;
    return own.value_or(Grid::covering(finite_range(constants_.at(value)), dtype));
  }
  if (const std::optional<Range> own = own_range(value)) return Grid::covering(*own, dtype);
  return Grid::covering(evidence_.range(roles_.grid_owner(value), dtype), dtype);
}

std::optional<Grid> IntegerLowering::unclipped_grid(const Value* input) const {
  if (evidence_.has_real_samples || !roles_.is_quantized() || !roles_.only_quantizers(input).empty())
    return std::nullopt;
  // 16 bits at the finest quantizer's scale, which gives 256 times that quantizer's range.
  std::optional<Grid> finest;
  for (const Node* quantizer : roles_.quantizers(input)) {
    const std::optional<Range> span = span_of(*quantizer);
    const double step = span ? own_grid(*quantizer).value_or(Grid::covering(*span, DType::i8)).scale : INFINITY;
    if (step < (finest ? finest->scale : INFINITY)) finest = Grid{DType::i16, step};
  }
  return finest;
}

const Value* IntegerLowering::unscaled_integers(const Node& cast) const {
  if (evidence_.has_real_samples || !roles_.is_quantized() || !cast.is(op::cast) || !is_float(cast.type().dtype))
    return nullptr;
  const Value* source = cast.inputs[0];
  while (source->producer != nullptr && source->producer->op->kind == OpKind::movement &&
         source->producer->inputs.size() == 1)
    source = source->producer->inputs[0];
  const bool is_wide_input =
      source->producer == nullptr && is_integer(source->type.dtype) && size_of(source->type.dtype) > 1;
  return is_wide_input && !own_range(cast.output()) ? source : nullptr;
}

std::optional<Range> IntegerLowering::span_of(const Node& node) const {
  const DType stored = node.input_type(2).dtype;
  if (!is_integer(stored) || info(stored).bits > 16 || !constants_.has(node.inputs[1]) ||
      !constants_.has(node.inputs[2]))
    return std::nullopt;
  const double scale = finite_range(constants_.at(node.inputs[1])).magnitude();
  const Range zero = finite_range(constants_.at(node.inputs[2]));
  // TOSA's 16-bit grids are symmetric, and keep the model's scale only without its lowest step.
  const double lowest = stored == DType::i16 ? -INT16_MAX : static_cast<double>(lowest_integer(stored));
  return Range{scale * (lowest - zero.high), scale * (static_cast<double>(highest_integer(stored)) - zero.low)};
}

std::optional<Range> IntegerLowering::dequantized_range(const Value* value) const {
  if (constants_.has(value)) return finite_range(constants_.at(value));
  const Node* node = value->producer;
  if (node == nullptr) return std::nullopt;
  if (node->is(op::dequantize)) return span_of(*node);
  const bool clamps = is_any(*node, {&op::min, &op::max}) && constants_.has(node->inputs[1]);
  if (node->op->kind != OpKind::movement && !clamps && !is_any(*node, {&op::max_pool, &op::avg_pool}))
    return std::nullopt;
  std::vector<Range> parts;
  for (const Value* operand : node->is(op::gather) ? moved_operands(*node) : std::span(node->inputs)) {
    const std::optional<Range> part = dequantized_range(operand);
    if (!part) return std::nullopt;
    parts.push_back(*part);
  }
  if (node->is(op::min)) return Range{std::min(parts[0].low, parts[1].low), parts[0].high};
  if (node->is(op::max)) return Range{parts[0].low, std::max(parts[0].high, parts[1].high)};
  return std::reduce(parts.begin(), parts.end(), kEmptyRange, [](Range a, Range b) { return a.joined(b); });
}

std::optional<Range> IntegerLowering::own_range(const Value* value) const {
  Range all = kEmptyRange;
  for (const Node* quantizer : roles_.only_quantizers(roles_.grid_owner(value))) {
    const std::optional<Range> span = span_of(*quantizer);
    if (!span) return dequantized_range(value);
    all = all.joined(*span);
  }
  return all == kEmptyRange ? dequantized_range(roles_.grid_owner(value)) : all;
}

Fixed IntegerLowering::lower_real(const Node& node) {
  if (const Value* variable = roles_.table_variable(node.output())) return lower_table(node.output(), variable);
  if (const auto [source, bounds] = roles_.clamped(node.output()); source != nullptr)
    return lower_clamp(node.output(), source, bounds);
  if (node.is(op::dequantize)) return lower_dequantize(node);
  if (node.is(op::cast)) return lower_cast(node);
  if (node.op->kind == OpKind::movement) return lower_movement(node);
  if (node.op->kind == OpKind::elementwise) return lower_elementwise(node);
  if (node.is(op::conv) || node.is(op::matmul)) return lower_product(node);
  if (node.is(op::max_pool) || node.is(op::avg_pool)) return lower_pool(node);
  if (node.is(op::attention)) return lower_attention(node);
  if (node.is(op::softmax)) return softmax(raw(node.inputs[0]));
  if (node.is(op::layer_norm) || node.is(op::rms_norm)) return lower_norm(node);
  if (is_reduction(*node.op)) return lower_reduction(node);
  refuse(node);
}

Ref IntegerLowering::lower_to_exact(const Node& node) {
  if (node.is(op::quantize)) return lower_quantize(node);
  if (is_comparison(node)) {
    const std::vector<Fixed> both = align({raw(node.inputs[0]), raw(node.inputs[1])});
    return compare(*node.op, both[0].stored, both[1].stored);
  }
  if (node.is(op::cast) && node.type().dtype == DType::boolean)
    return cast(widen(raw(node.inputs[0])).stored, DType::boolean);
  if (node.is(op::cast))
    unsupported(
        "a cast from float to integer would turn rounding noise into whole steps; if this is dynamic quantization, "
        "start from the float model");
  if (!node.is(op::top_k) || node.dims("k")[0] != 1) refuse(node);
  const Fixed x = builder_.target().npu == Npu::ethos_u55 ? narrow(node.inputs[0]) : raw(node.inputs[0]);
  const Ref stored = x.is_narrow() ? x.stored : widen(x).stored;
  if (node.integer("largest") != 0) return argmax(stored);
  return argmax(x.is_narrow() ? apply(Op::bitwise_not, stored) : apply(Op::negate, stored));
}

Ref IntegerLowering::lower_quantize(const Node& node) {
  if (const std::optional<Grid> grid = own_grid(node)) return rescale(raw(node.inputs[0]), *grid).stored;
  const DType dtype = node.type().dtype;
  if (!constants_.has(node.inputs[1]) || !constants_.has(node.inputs[2])) {
    unsupported("its scale is computed while the model runs, and RESCALE's is fixed; start from the float model");
  }
  if (info(dtype).bits > 16) refuse(node);
  const Fixed steps = raw(node.inputs[0]) * reciprocals(constants_.at(node.inputs[1]));
  const Fixed shifted = steps + Fixed::constant(builder_, constants_.at(node.inputs[2]));
  const Fixed saturated =
      clamp(shifted, {static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))});
  return rescale(saturated, {stored_type(dtype), 1, stored_zero(dtype)}).stored;
}

Fixed IntegerLowering::lower_dequantize(const Node& node) {
  const Ref stored = ref(node.inputs[0]);
  if (const std::optional<Grid> grid = own_grid(node)) return Fixed::on_grid(stored, *grid);
  const DType dtype = node.input_type(0).dtype;
  if (!constants_.has(node.inputs[1]) || !constants_.has(node.inputs[2]) || !is_integer(dtype) || info(dtype).bits > 16)
    refuse(node);
  const Fixed steps{stored, {{1, std::exp2(info(dtype).bits)}}, stored_zero(dtype)};
  return (steps - Fixed::constant(builder_, constants_.at(node.inputs[2]))) * constants_.at(node.inputs[1]);
}

Fixed IntegerLowering::lower_cast(const Node& node) {
  const DType from = node.input_type(0).dtype;
  if (is_float(from)) return raw(node.inputs[0]);
  const Ref stored = ref(node.inputs[0]);
  if (from == DType::boolean) return {cast(stored, DType::i8), {{1, 1}}};
  if (stored.dtype() == DType::i8) return Fixed::on_grid(stored, {DType::i8, 1, stored_zero(from)});
  const double reach = unscaled_integers(node) != nullptr
                           ? kSmallInteger
                           : Fixed::on_grid({}, grid_of(node.output(), DType::i16)).reach();
  const double bound = std::clamp<double>(std::ceil(reach), 1, INT32_MAX);
  return {clamp(stored, -bound, bound), {{1, bound}}};
}

Fixed IntegerLowering::lower_movement(const Node& node) {
  const Value* first = node.inputs[0];
  if (node.is(op::gather) && constants_.has(first) && node.integer("axis") == 0 && first->type.rank() == 2 &&
      first->type.shape[1].value() >= kEmbeddingWidth && produced_by(first, op::dequantize) == nullptr) {
    return lower_embedding(node);
  }
  const double fill = fill_of(node);
  std::vector<Fixed> parts;
  for (const Value* operand : moved_operands(node)) {
    const bool has_grid = constants_.has(operand) && produced_by(operand, op::dequantize) != nullptr;
    parts.push_back(has_grid ? narrow(operand) : raw(operand));
  }
  const auto shares_grid = [&](const Fixed& part) { return part.is_narrow() && part.grid() == parts[0].grid(); };
  const bool is_given = given_grid(node.output()).has_value();
  if (!std::ranges::all_of(parts, shares_grid) || (fill != 0 && std::isfinite(fill))) {
    if (!is_given && (roles_.need(node.output()) != Need::narrow || roles_.is_quantized())) {
      parts = align(parts, std::isfinite(fill) ? std::fabs(fill) : 0);
    } else if (parts.size() == 1 && (fill == 0 || !std::isfinite(fill))) {
      parts = {narrow(first)};
    } else {
      const Grid grid = grid_of(node.output(), activation_type_);
      for (Fixed& part : parts) part = rescale(part, grid);
    }
  }
  Fixed result = parts[0];
  Refs stored;
  for (const Fixed& part : parts) {
    stored.push_back(part.stored);
    result.channels[0].bound = std::max(result.bound(), part.bound());
  }
  // An infinite fill, as before a max pool, saturates to the end of the range.
  const int64_t filler =
      result.grid().store(std::clamp(fill, -kWideSteps * result.scale(), kWideSteps * result.scale()));
  result.channels[0].bound = std::max(result.bound(), std::fabs(filler - result.zero_point));
  return result.with(move(node, stored, static_cast<double>(filler)));
}

Fixed IntegerLowering::lower_embedding(const Node& node) {
  const Tensor table = constants_.at(node.inputs[0]);
  const int64_t width = table.shape()[1];
  Tensor stored(activation_type_, table.shape());
  Tensor scales(DType::f64, {table.shape()[0], 1});
  const auto top = static_cast<double>(highest_integer(activation_type_));
  for (int64_t row = 0; row < scales.count(); ++row) {
    double largest = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) largest = std::max(largest, std::fabs(table.real(i)));
    const Grid grid{activation_type_, largest / top};
    for (int64_t i = row * width; i < (row + 1) * width; ++i) stored.set_integer(i, grid.store(table.real(i)));
    scales.set_real(row, grid.scale);
  }
  const Fixed rows{move(node, {builder_.constant(stored)}, 0), {{1, top}}};
  const Fixed factors = Fixed::constant(builder_, scales);
  return rows * factors.with(move(node, {factors.stored}, 0));
}

}  // namespace ingot::tosa

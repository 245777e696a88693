// The scales that a quantized model brings with it.
#include <algorithm>
#include <numeric>

#include "backends/tosa/integer_lowering.h"
#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

Tensor reciprocals(const Tensor& tensor) {
  Tensor result(DType::f64, tensor.shape());
  for (int64_t i = 0; i < result.count(); ++i) result.set_real(i, 1 / tensor.real(i));
  return result;
}

}  // namespace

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

std::optional<Grid> IntegerLowering::unclipped_grid(const Value* input) const {
  if (evidence_.has_real_samples || !is_quantized_ || !roles_.only_quantizers(input).empty()) return std::nullopt;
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
  if (evidence_.has_real_samples || !is_quantized_ || !cast.is(op::cast) || !is_float(cast.type().dtype))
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

}  // namespace ingot::tosa

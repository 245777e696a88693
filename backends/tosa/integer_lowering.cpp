#include "backends/tosa/integer_lowering.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// An embedding table with rows at least this long gets a scale for each row.
constexpr int64_t kEmbeddingWidth = 8;

}  // namespace

Range finite_range(const Tensor& tensor) {
  quant::Statistics statistics;
  statistics.observe(tensor);
  return statistics.extremes();
}

Ints row_shape(int64_t size, int64_t rank) {
  Ints shape(rank, 1);
  shape.back() = size;
  return shape;
}

IntegerLowering::IntegerLowering(const Module& module, const Settings& settings, Evidence evidence)
    : Lowering(module, settings.target, DType::f32),
      settings_(settings),
      options_(settings.quantizer),
      evidence_(std::move(evidence)),
      is_quantized_(is_quantized(module)),
      roles_(module, constants_, options_, builder_.device(), [this](size_t index) { return need_of_output(index); }),
      widths_(module, roles_, settings) {}

void IntegerLowering::lower(const Node& node) {
  if (roles_.need(node.output()) == Need::none) return;
  if (!touches_floats(node)) return Lowering::lower(node);
  if (is_float(node.type().dtype)) {
    if (size_of(node.type().dtype) == 1) unsupported("TOSA's profiles have no type for {}", name_of(node.type().dtype));
    const Value* value = node.output();
    const Fixed result = reals_[value] = lower_real(node);
    // An NPU fuses a RESCALE only into an operator that nothing else reads.
    if (!roles_.stores_narrow() || roles_.readers(value) < 2 || result.is_narrow()) return;
    const bool stays_wide =
        roles_.need(value) == Need::precise || (roles_.need(value) == Need::wide && has_far_parts(value));
    reals_[value] = stays_wide ? widen(result) : on_grid_of(value, stored_width(value));
  } else {
    refs_[node.output()] = lower_to_exact(node);
  }
}

Fixed IntegerLowering::raw(const Value* value) {
  if (const auto found = reals_.find(value); found != reals_.end()) return found->second;
  return reals_[value] = Fixed::constant(builder_, constants_.at(value));
}

Fixed IntegerLowering::on_grid_of(const Value* value, DType dtype) {
  const std::pair key(value, dtype);
  if (!rounded_.contains(key)) rounded_[key] = rescale(raw(value), noted(value, grid_of(value, dtype)));
  return rounded_[key];
}

Fixed IntegerLowering::narrow(const Value* value) {
  const DType width = widths_.of(value);
  return raw(value).is_narrow() && size_of(raw(value).stored.dtype()) <= size_of(width) ? raw(value)
                                                                                        : on_grid_of(value, width);
}

DType IntegerLowering::stored_width(const Value* value) const {
  return roles_.need(value) == Need::narrow ? widths_.of(value) : DType::i16;
}

Grid IntegerLowering::noted(const Value* value, const Grid& grid) {
  const bool is_chosen = grid.dtype == DType::i8 && !constants_.has(value) && !given_grid(value);
  if (is_chosen && std::ranges::count(rounded_values_, value, &quant::RoundedValue::value) == 0)
    rounded_values_.push_back({value, grid, roles_.joined_in(value)});
  return grid;
}

Fixed IntegerLowering::operand(const Value* value, Need need) {
  if (need == Need::precise || roles_.need(value) == Need::precise || constants_.has(value) || is_quantized_)
    return raw(value);
  // Values that an NPU would store in memory are narrowed. Intermediate results of one elementwise formula stay wide.
  const Node* producer = value->producer;
  return producer == nullptr || value->uses > 1 || producer->op->kind != OpKind::elementwise ? narrow(value)
                                                                                             : raw(value);
}

Fixed IntegerLowering::tight(const Value* value) {
  return raw(value).is_narrow() || constants_.has(value) || is_quantized_ ? raw(value) : on_grid_of(value, DType::i16);
}

Grid IntegerLowering::grid_of(const Value* value, DType dtype) {
  if (const std::optional<Grid> given = given_grid(value)) return *given;
  if (constants_.has(value)) {
    const Node* dequantize = produced_by(value, op::dequantize);
    const std::optional<Grid> own = dequantize != nullptr ? own_grid(*dequantize) : std::nullopt;
    return own.value_or(Grid::covering(finite_range(constants_.at(value)), dtype));
  }
  // What becomes a state is rounded only once.
  if (const std::optional<quant::State> state = state_of(roles_.grid_owner(value));
      state && state_grid(*state).dtype == dtype)
    return state_grid(*state);
  if (const std::optional<Range> own = own_range(value)) return Grid::covering(*own, dtype);
  return Grid::covering(evidence_.range(roles_.grid_owner(value), dtype), dtype);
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
  if (node.is(op::softmax))
    return softmax(roles_.need(node.inputs[0]) == Need::precise ? raw(node.inputs[0]) : narrow(node.inputs[0]));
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
  if (node.is(op::cast) && is_whole(node.inputs[0]) && stored_type(node.type().dtype) == DType::i32 &&
      raw(node.inputs[0]).reach() < kWideSteps)
    return rescale(raw(node.inputs[0]), {DType::i32, 1}).stored;
  if (node.is(op::cast))
    unsupported(
        "a cast from float to integer would turn rounding noise into whole steps; if this is dynamic quantization, "
        "start from the float model");
  if (!node.is(op::top_k) || node.dims("k")[0] != 1) refuse(node);
  const Fixed x = builder_.device().has_wide_operands ? raw(node.inputs[0]) : narrow(node.inputs[0]);
  const Ref stored = x.is_narrow() ? x.stored : widen(x).stored;
  if (node.integer("largest") != 0) return argmax(stored);
  return argmax(x.is_narrow() ? apply(Op::bitwise_not, stored) : apply(Op::negate, stored));
}

bool IntegerLowering::is_whole(const Value* value) const {
  if (!is_float(value->type.dtype)) return true;
  if (constants_.has(value))
    return std::ranges::all_of(constants_.at(value).reals(),
                               [](double number) { return number == std::floor(number); });
  const Node* node = value->producer;
  if (node == nullptr || roles_.table_variable(value) != nullptr) return false;
  const bool keeps_whole = node->op->kind == OpKind::movement ||
                           is_any(*node, {&op::add, &op::sub, &op::neg, &op::min, &op::max, &op::select, &op::cast}) ||
                           (node->is(op::mul) && constants_.has(node->inputs[1]));
  return is_rounding(*node) ||
         (keeps_whole && std::ranges::all_of(node->inputs, [&](const Value* input) { return is_whole(input); }));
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

std::vector<Fixed> IntegerLowering::on_one_grid(const Node& node, double fill) {
  const Value* result = node.output();
  const std::span<const Value* const> operands = moved_operands(node);
  std::vector<Fixed> parts;
  for (const Value* operand : operands) {
    const bool has_grid = constants_.has(operand) && produced_by(operand, op::dequantize) != nullptr;
    parts.push_back(has_grid ? narrow(operand) : raw(operand));
  }
  const bool has_plain_fill = fill == 0 || !std::isfinite(fill);
  const auto shares_grid = [&](const Fixed& part) { return part.is_narrow() && part.grid() == parts[0].grid(); };
  if (std::ranges::all_of(parts, shares_grid) && has_plain_fill) return parts;

  const Need need = roles_.need(result);
  const auto is_32_bit = [](const Fixed& part) {
    return part.stored.dtype() == DType::i32 && part.channels.size() == 1;
  };
  const bool is_far = need == Need::wide && (node.is(op::concat) || is_32_bit(parts[0])) && has_far_parts(result);
  const bool stays_wide =
      is_quantized_ || is_far || need == Need::precise || (need == Need::wide && !roles_.stores_narrow());
  if (stays_wide && !given_grid(result)) {
    // Loose bounds on the large parts would leave few bits for the small ones.
    for (size_t i = 0; i < parts.size() && is_far; ++i)
      parts[i] = has_far_parts(operands[i]) ? parts[i] : tight(operands[i]);
    return align(parts, std::isfinite(fill) ? std::fabs(fill) : 0);
  }
  const DType width = given_grid(result) ? DType::i8 : stored_width(result);
  if (parts.size() == 1 && has_plain_fill)
    return {width == DType::i8 ? narrow(operands[0]) : on_grid_of(operands[0], width)};
  const Grid grid = noted(result, grid_of(result, width));
  for (Fixed& part : parts) part = rescale(part, grid);
  return parts;
}

Fixed IntegerLowering::lower_movement(const Node& node) {
  const Value* first = node.inputs[0];
  if (node.is(op::gather) && constants_.has(first) && node.integer("axis") == 0 && first->type.rank() == 2 &&
      first->type.shape[1].value() >= kEmbeddingWidth && produced_by(first, op::dequantize) == nullptr) {
    return lower_embedding(node);
  }
  const double fill = fill_of(node);
  const std::vector<Fixed> parts = on_one_grid(node, fill);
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
  const DType dtype = widths_.of(node.output());
  Tensor stored(dtype, table.shape());
  Tensor scales(DType::f64, {table.shape()[0], 1});
  const auto top = static_cast<double>(highest_integer(dtype));
  for (int64_t row = 0; row < scales.count(); ++row) {
    double largest = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) largest = std::max(largest, std::fabs(table.real(i)));
    const Grid grid{dtype, largest / top};
    for (int64_t i = row * width; i < (row + 1) * width; ++i) stored.set_integer(i, grid.store(table.real(i)));
    scales.set_real(row, grid.scale);
  }
  const Fixed rows{move(node, {builder_.constant(stored)}, 0), {{1, top}}};
  const Fixed factors = Fixed::constant(builder_, scales);
  return rows * factors.with(move(node, {factors.stored}, 0));
}

}  // namespace ingot::tosa

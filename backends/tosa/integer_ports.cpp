// The types and scales of an integer graph's inputs and outputs.
#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "core/quant/parts.h"

namespace ingot::tosa {
namespace {

/// A part that is this much smaller than another would lose more than four bits to it.
constexpr double kFarRanges = 16;

void describe(const Fixed& value, Port& port) {
  port.scale = value.scale();
  port.zero_point = value.zero_point;
}

/// Whether twice this many bytes would be more than any 8-bit tensor of the model has.
bool would_be_largest(const Graph& graph, const Constants& constants, const Value* output) {
  const auto is_as_large = [&](const Value& value) {
    return is_static(value.type.shape) && !constants.has(&value) &&
           product(value.type.shape).value() >= 2 * product(output->type.shape).value();
  };
  return std::ranges::none_of(graph.inputs, is_as_large) && std::ranges::none_of(graph.nodes, [&](const auto& node) {
           return std::ranges::any_of(node->outputs, is_as_large);
         });
}

}  // namespace

Need IntegerLowering::need_of_output(size_t index) const {
  const Value* output = module_.program->outputs[index];
  if (!is_float(output->type.dtype) || !is_static(output->type.shape)) return Need::wide;
  const bool saves_memory = builder_.device().fuses_rescales && !is_quantized_;
  // Errors in a state add up, and without 16 bits to search among, it gets the most precision at once.
  if (state_of(output)) return saves_memory ? Need::narrow : Need::precise;
  if (const auto asked = settings_.output_types.find(index); asked != settings_.output_types.end())
    return asked->second == DType::i8 ? Need::narrow : Need::wide;
  // Eight bits would turn all small probabilities into 0.
  const bool has_shares = quant::find_shares(module_, output) != std::vector{false};
  return saves_memory && !has_shares && would_be_largest(*module_.program, constants_, output) && !has_far_parts(output)
             ? Need::narrow
             : Need::wide;
}

bool IntegerLowering::has_far_parts(const Value* value) const {
  std::vector<const Value*> parts = quant::joined_parts(value);
  std::erase_if(parts, [&](const Value* part) { return constants_.has(part); });
  if (parts.size() < 2 || is_quantized_) return false;
  Range magnitudes = kEmptyRange;
  for (const Value* part : parts) {
    const double magnitude = evidence_.range(part, DType::i16).magnitude();
    if (magnitude > 0) magnitudes = magnitudes.joined({magnitude, magnitude});
  }
  return magnitudes.high > kFarRanges * magnitudes.low;
}

std::optional<quant::State> IntegerLowering::state_of(const Value* value) const {
  const Graph& graph = *module_.program;
  for (const quant::State state : settings_.states) {
    if (value == &graph.inputs[state.input] || value == graph.outputs[state.output]) return state;
  }
  return std::nullopt;
}

Grid IntegerLowering::state_grid(quant::State state) {
  const Value* input = &module_.program->inputs[state.input];
  if (const std::optional<Grid> given = given_grid(input)) return *given;
  const DType dtype = roles_.stores_narrow() && roles_.need(input) != Need::precise ? widths_.of(input) : DType::i16;
  return Grid::covering(evidence_.range(input, dtype), dtype);
}

Ref IntegerLowering::lower_input(const Value* value, Port& port) {
  if (!is_float(port.dtype)) {
    const auto casts_it = [&](const auto& node) { return unscaled_integers(*node) == value; };
    if (std::ranges::any_of(module_.program->nodes, casts_it)) port.valid_range = Range{-kSmallInteger, kSmallInteger};
    return Lowering::lower_input(value, port);
  }
  const std::optional<quant::State> state = state_of(value);
  const std::optional<Grid> unclipped = state ? std::nullopt : unclipped_grid(value);
  if (unclipped) port.valid_range = Range{unclipped->real(-INT16_MAX), unclipped->real(INT16_MAX)};
  const Grid grid = state       ? state_grid(*state)
                    : unclipped ? *unclipped
                                : grid_of(value, roles_.need(value) == Need::precise ? DType::i16 : widths_.of(value));
  const Fixed& input = reals_[value] = Fixed::on_grid(new_input(value, port.name, grid.dtype), noted(value, grid));
  describe(input, port);
  return input.stored;
}

Ref IntegerLowering::lower_output(size_t index, Port& port) {
  if (!is_float(port.dtype)) return Lowering::lower_output(index, port);
  const Value* value = module_.program->outputs[index];
  Fixed output = raw(value);
  const auto state = std::ranges::find(settings_.states, index, &quant::State::output);
  const auto asked = settings_.output_types.find(index);
  if (state != settings_.states.end()) {
    output = rescale(output, state_grid(*state));
  } else if (asked != settings_.output_types.end()) {
    const DType dtype = asked->second;
    if (dtype == DType::i32) {
      output = widen(output);
    } else if (output.stored.dtype() == DType::i8 && dtype == DType::i16) {
      output = rescale(output, {dtype, output.scale()});
    } else if (output.stored.dtype() != dtype || output.channels.size() > 1) {
      output = on_grid_of(value, dtype);
    }
  } else if (!output.is_narrow()) {
    output = is_quantized_ || has_far_parts(value) ? widen(output) : on_grid_of(value, stored_width(value));
  }
  describe(output, port);
  return output.stored;
}

Ref IntegerLowering::probe(const Value* value, Port& port) {
  const bool is_moved = value->producer != nullptr && value->producer->op->kind == OpKind::movement;
  if (!reals_.contains(value) || (is_moved && roles_.need(value) != Need::wide)) return {};
  const auto rounded = rounded_.find({value, widths_.of(value)});
  const Fixed seen = widen(rounded != rounded_.end() ? rounded->second : raw(value));
  describe(seen, port);
  return seen.stored;
}

}  // namespace ingot::tosa

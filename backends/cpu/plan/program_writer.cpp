// Turns fused nodes into the steps of an elementwise program.
#include <algorithm>
#include <cstring>

#include "backends/cpu/plan/node_reader.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

Opcode opcode_of(const OpDef& op) {
  const auto* const found = std::ranges::find(kOpcodeNames, op.name);
  if (found == std::end(kOpcodeNames)) bug("{} has no opcode", op.name);
  return static_cast<Opcode>(found - kOpcodeNames);
}

uint64_t lane_bits(const Tensor& scalar) {
  Tensor lane(lane_of(scalar.dtype()), {});
  is_float(scalar.dtype()) ? lane.set_real(0, scalar.real(0)) : lane.set_integer(0, scalar.integer(0));
  uint64_t bits = 0;
  std::memcpy(&bits, lane.data<char>(), lane.byte_size());
  return bits;
}

class ProgramWriter {
 public:
  ProgramWriter(Planner& planner, const View& result) : planner_(planner) { program_.streams.push_back(result); }

  void take_from_kernel(const Value* product) { steps_[product] = add({Opcode::product, product->type.dtype}); }

  void add(const Node& node, bool is_last) {
    Step step{Opcode::convert, lane_of(node.inputs.back()->type.dtype)};
    for (size_t i = 0; i < node.inputs.size(); ++i) step.operands[i] = step_of(node.inputs[i]);
    const DType dtype = node.type().dtype;
    uint8_t index = step.operands[0];
    if (!node.is(op::cast)) {
      step.opcode = opcode_of(*node.op);
      index = add(step);
    } else if (dtype == DType::boolean) {
      const uint8_t is_zero = add({Opcode::eq, step.dtype, {index, add({Opcode::constant, step.dtype})}});
      index = add({Opcode::bit_xor, DType::i32, {is_zero, add({Opcode::constant, DType::i32, {}, 1})}});
    } else if (lane_of(dtype) != step.dtype) {
      index = add({Opcode::convert, lane_of(dtype), {index}});
    }
    // A store converts to the narrower type by itself.
    const bool exact = dtype == lane_of(dtype) || dtype == DType::boolean || node.is(op::select) || node.is(op::min) ||
                       node.is(op::max);
    steps_[node.output()] = exact || is_last ? index : add({Opcode::narrow, dtype, {index}});
  }

  bool take_silu(Nodes& nodes) {
    if (nodes.size() < 2 || !nodes[0]->is(op::sigmoid) || !nodes[1]->is(op::mul)) return false;
    const std::array factors{nodes[0]->inputs[0], nodes[0]->output()};
    if (factors[1]->type.dtype != DType::f32 || factors[1]->uses != 1 ||
        !std::ranges::is_permutation(nodes[1]->inputs, factors))
      return false;
    steps_[nodes[1]->output()] = add({Opcode::silu, DType::f32, {step_of(factors[0])}});
    nodes = nodes.subspan(2);
    return true;
  }

  /// A quantize to u8 and a dequantize, between their scales. It gives the same bits without leaving the floats.
  bool take_round_trip(Nodes& nodes) {
    constexpr double kRounder = 0x1.8p23;
    const Value* steps = nodes[0]->inputs[0];
    NodeReader reader(planner_, steps, nodes);
    const std::optional<double> zero_point = reader.take_rounding_to_u8();
    if (!zero_point || !reader.take(op::cast, DType::f32) ||
        reader.take_with_scalar(op::sub).value_or(0) != *zero_point)
      return false;
    uint8_t value = step_of(steps);
    for (const auto& [opcode, number] : {std::pair{Opcode::max_number, -*zero_point},
                                         {Opcode::min, 255 - *zero_point},
                                         {Opcode::add, kRounder},
                                         {Opcode::sub, kRounder}}) {
      const uint8_t constant = add({Opcode::constant, DType::f32, {}, static_cast<uint64_t>(float_bits(number))});
      value = add({opcode, DType::f32, {value, constant}});
    }
    steps_[reader.value()] = value;
    nodes = reader.left();
    return true;
  }

  ProgramViews finish(const Value* result) {
    add({Opcode::store, result->type.dtype, {step_of(result)}, 0});
    return std::move(program_);
  }

 private:
  uint8_t add(const Step& step) {
    if (program_.steps.size() == kMaxSteps) bug("an elementwise program has more than {} steps", kMaxSteps);
    program_.steps.push_back(step);
    return program_.steps.size() - 1;
  }

  uint8_t step_of(const Value* value) {
    if (const auto known = steps_.find(value); known != steps_.end()) return known->second;
    const DType dtype = value->type.dtype;
    if (planner_.scalar(value))
      return steps_[value] = add({Opcode::constant, lane_of(dtype), {}, lane_bits(planner_.binding(value)->load())});
    const Shape shape = program_.streams[0].shape;
    program_.streams.push_back(planner_.view(value).broadcast_to(shape));
    return steps_[value] = add({Opcode::load, dtype, {}, program_.streams.size() - 1});
  }

  Planner& planner_;
  ProgramViews program_;
  std::unordered_map<const Value*, uint8_t> steps_;
};

}  // namespace

ProgramViews build_program(Planner& planner, Nodes chain, const View& result, const Value* product) {
  ProgramWriter writer(planner, result);
  if (product != nullptr) writer.take_from_kernel(product);
  for (Nodes left = chain; !left.empty();) {
    if (writer.take_silu(left) || writer.take_round_trip(left)) continue;
    writer.add(*left[0], left.size() == 1);
    left = left.subspan(1);
  }
  return writer.finish(chain.empty() ? product : chain.back()->output());
}

}  // namespace ingot::cpu

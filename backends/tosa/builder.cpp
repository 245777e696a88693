#include "backends/tosa/builder.h"

#include <algorithm>

#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

/// Equal constants up to this size are stored once.
constexpr int64_t kSharedBytes = 2048;

/// Gives each slot a name of its own. Inputs and outputs choose first.
void name_slots(Block& block) {
  std::unordered_set<std::string> taken;
  std::vector<bool> is_named(block.slots.size());
  const auto name = [&](size_t slot) {
    if (is_named[slot]) return;
    is_named[slot] = true;
    std::string& text = block.slots[slot].name;
    const std::string stem = text.empty() ? fmt::format("t{}", slot) : text;
    text = stem;
    for (int suffix = 1; !taken.insert(text).second; ++suffix) text = fmt::format("{}_{}", stem, suffix);
  };
  std::ranges::for_each(block.inputs, name);
  std::ranges::for_each(block.outputs, name);
  for (size_t slot = 0; slot < block.slots.size(); ++slot) name(slot);
}

}  // namespace

const Device& Ref::device() const { return builder_->device(); }
DType Ref::dtype() const { return builder_->block_.slots[slot_].dtype; }
Ints Ref::shape() const { return builder_->block_.slots[slot_].shape; }
std::optional<Tensor> Ref::data() const { return builder_->block_.slots[slot_].data; }
Fields Ref::fields() const { return builder_->block_.operators[builder_->producers_.at(slot_)].fields; }

bool Ref::is(Op op) const {
  const auto producer = builder_->producers_.find(slot_);
  return producer != builder_->producers_.end() && builder_->block_.operators[producer->second].op == op;
}

Refs Ref::operands() const {
  Refs result;
  for (const size_t input : builder_->block_.operators[builder_->producers_.at(slot_)].inputs)
    result.emplace_back(builder_, input);
  return result;
}

Ref GraphBuilder::add(Slot slot, std::optional<Operator> producer) {
  const size_t place = block_.slots.size();
  block_.slots.push_back(std::move(slot));
  if (producer) {
    producer->outputs = {place};
    producers_[place] = block_.operators.size();
    block_.operators.push_back(std::move(*producer));
  }
  return {this, place};
}

Ref GraphBuilder::input(std::string name, DType dtype, Ints shape) {
  block_.inputs.push_back(block_.slots.size());
  return add({std::move(name), dtype, std::move(shape)}, std::nullopt);
}

Ref GraphBuilder::constant(const Tensor& tensor, bool is_shape) {
  if (!is_shape && tensor.count() == 0) unsupported("TOSA has no empty tensors, and this reads {}", describe(tensor));
  if (tensor.byte_size() <= kSharedBytes) {
    const std::string key = fmt::format("{}{}{}", is_shape, describe(tensor), tensor.bytes());
    if (const auto [place, is_new] = small_constants_.emplace(key, block_.slots.size()); !is_new)
      return {this, place->second};
  }
  return add({"", tensor.dtype(), tensor.shape(), tensor, is_shape},
             Operator{is_shape ? Op::const_shape : Op::constant, {}, {}, {}, source});
}

Ref GraphBuilder::scalar(DType dtype, double value, int64_t rank) {
  return constant(Tensor::of_reals(dtype, Ints(rank, 1), {&value, 1}));
}

Ref GraphBuilder::sizes(const Ints& values) {
  return constant(Tensor::of_integers(DType::i64, {std::ssize(values)}, values), true);
}

Ref GraphBuilder::emit(Op op, DType result, const Refs& inputs, Fields fields) {
  Operator node{op, {}, {}, std::move(fields), source};
  for (const Ref input : inputs) node.inputs.push_back(input.slot());
  // Vela copies a tensor for each RESHAPE that is not its only reader.
  if (op == Op::reshape) {
    if (const auto [known, is_new] = reshapes_.emplace(node.inputs, block_.slots.size()); !is_new)
      return {this, known->second};
  }
  Ints shape = in_context(std::string(name_of(op)), [&] { return result_shape({block_, node}); });
  return add({"", result, std::move(shape)}, std::move(node));
}

Block GraphBuilder::finish(const Refs& outputs, const std::vector<std::string>& names) const {
  std::vector<bool> is_live(block_.slots.size());
  for (const size_t input : block_.inputs) is_live[input] = true;
  for (const Ref output : outputs) is_live[output.slot()] = true;
  for (auto node = block_.operators.rbegin(); node != block_.operators.rend(); ++node) {
    for (const size_t input : node->inputs) is_live[input] = is_live[input] || is_live[node->outputs[0]];
  }

  Block result;
  std::vector<size_t> places(block_.slots.size());
  for (size_t slot = 0; slot < places.size(); ++slot) {
    places[slot] = result.slots.size();
    if (is_live[slot]) result.slots.push_back(block_.slots[slot]);
  }
  const auto moved = [&](std::vector<size_t> slots) {
    for (size_t& slot : slots) slot = places[slot];
    return slots;
  };
  result.inputs = moved(block_.inputs);
  for (const Operator& node : block_.operators) {
    if (is_live[node.outputs[0]])
      result.operators.push_back({node.op, moved(node.inputs), moved(node.outputs), node.fields, node.source});
  }
  std::unordered_set<size_t> has_role(result.inputs.begin(), result.inputs.end());
  for (size_t i = 0; i < outputs.size(); ++i) {
    size_t slot = places[outputs[i].slot()];
    if (!has_role.insert(slot).second || outputs[i].data()) {
      result.operators.push_back({Op::identity, {slot}, {result.slots.size()}});
      slot = result.slots.size();
      result.slots.push_back({"", outputs[i].dtype(), outputs[i].shape()});
    }
    result.slots[slot].name = names[i];
    result.outputs.push_back(slot);
  }
  name_slots(result);
  return result;
}

}  // namespace ingot::tosa

#include "core/tosa/packing.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::tosa {
namespace {

size_t add(Block& block, Op op, std::vector<size_t> inputs, Slot result) {
  const std::string stem = result.name.empty() ? fmt::format("t{}", block.slots.size()) : result.name;
  for (result.name = stem; std::ranges::count(block.slots, result.name, &Slot::name) > 0;) result.name += '_';
  block.operators.push_back({op, std::move(inputs), {block.slots.size()}, {}, "route/pack"});
  block.slots.push_back(std::move(result));
  return block.slots.size() - 1;
}

size_t sizes(Block& block, const Ints& values) {
  const Tensor data = Tensor::of_integers(DType::i64, {std::ssize(values)}, values);
  return add(block, Op::const_shape, {}, {"", data.dtype(), data.shape(), data, true});
}

size_t reshaped(Block& block, size_t slot, const Ints& shape) {
  const size_t operand = sizes(block, shape);
  return add(block, Op::reshape, {slot, operand}, {"", block.slots[slot].dtype, shape});
}

}  // namespace

DType pack_outputs(Block& block, const std::string& name) {
  const Slot first = block.slots[block.outputs.at(0)];
  DType dtype = first.dtype == DType::i16 ? DType::i32 : first.dtype;
  for (const size_t output : block.outputs) {
    const Slot& slot = block.slots[output];
    if (slot.dtype == first.dtype) continue;
    if (is_float(slot.dtype) || is_float(first.dtype)) {
      invalid("--pack-outputs needs one element type, and in the TOSA graph {} is {} where {} is {}",
              display(slot.name), name_of(slot.dtype), display(first.name), name_of(first.dtype));
    }
    dtype = DType::i32;
  }
  std::vector<size_t> parts;
  int64_t total = 0;
  for (const size_t output : block.outputs) {
    const Slot slot = block.slots[output];
    const size_t part = slot.dtype == dtype ? output : add(block, Op::cast, {output}, {"", dtype, slot.shape});
    parts.push_back(reshaped(block, part, {element_count(slot.shape)}));
    total += element_count(slot.shape);
  }
  block.outputs = {add(block, Op::concat, parts, {name, dtype, {total}})};
  return dtype;
}

void unpack_outputs(Block& block, const Ints& offsets, const std::vector<Ints>& shapes) {
  if (block.outputs.size() != 1) invalid("it describes one packed output, and the graph has {}", block.outputs.size());
  const size_t packed = block.outputs[0];
  block.outputs.clear();
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Ints flat{element_count(shapes[i])};
    const std::vector<size_t> operands{packed, sizes(block, {offsets[i]}), sizes(block, flat)};
    const size_t part = add(block, Op::slice, operands, {"", block.slots[packed].dtype, flat});
    block.outputs.push_back(reshaped(block, part, shapes[i]));
  }
}

}  // namespace ingot::tosa

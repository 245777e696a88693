// Nodes on integers and flags, whose results are exact.
#include <algorithm>
#include <utility>

#include "backends/tosa/lowering.h"
#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// INTDIV is undefined for a divisor of 0, which a model may compute and then discard, and may overflow for −1.
Ref quotient(Ref a, Ref b) {
  const std::optional<Tensor> known = b.data();
  if (known && std::ranges::none_of(known->integers(), [](int64_t divisor) { return divisor == 0 || divisor == -1; }))
    return apply(Op::intdiv, a, b);
  const Ref is_special = apply(Op::logical_or, apply(Op::equal, b, 0), apply(Op::equal, b, -1));
  return select(is_special, apply(Op::mul, a, b), apply(Op::intdiv, a, select(is_special, like(b, 1), b)));
}

std::optional<Op> logical_operator(const Node& node) {
  if (node.is(op::bit_and) || node.is(op::min)) return Op::logical_and;
  if (node.is(op::bit_or) || node.is(op::max)) return Op::logical_or;
  return node.is(op::bit_xor) ? std::optional(Op::logical_xor) : std::nullopt;
}

}  // namespace

Ref Lowering::int32(const Value* value) {
  const Ref stored = ref(value);
  return value->type.dtype == DType::u8 ? apply(Op::sub, cast(stored, DType::i32), INT8_MIN) : cast(stored, DType::i32);
}

Ref Lowering::from_int32(Ref x, DType dtype) {
  if (dtype == DType::u8) return cast(apply(Op::add, apply(Op::bitwise_and, x, UINT8_MAX), INT8_MIN), DType::i8);
  if (dtype == DType::u16) return apply(Op::bitwise_and, x, UINT16_MAX);
  if (dtype == DType::i16) return cast(cast(x, dtype), DType::i32);
  if (info(dtype).bits < 8) unsupported("TOSA does not compute with {}", name_of(dtype));
  return cast(x, stored_type(dtype));
}

Ref Lowering::lower_exact(const Node& node) {
  const DType dtype = node.type().dtype;
  if (node.op->kind == OpKind::elementwise && !node.op->decompose) return lower_exact_elementwise(node);
  if (node.is(op::conv) || node.is(op::matmul)) return lower_exact_product(node);
  if (node.is(op::max_pool)) return max_pool(ref(node.inputs[0]), node);
  if (node.is(op::top_k) && node.dims("k")[0] == 1) {
    const Ref given = ref(node.inputs[0]);
    const Ref x = given.dtype() == DType::boolean ? cast(given, DType::i8) : given;
    return argmax(node.integer("largest") != 0 ? x : apply(Op::bitwise_not, x));
  }
  const std::optional<Op> same = same_operator(*node.op);
  if (!same) refuse(node);
  if (dtype == DType::boolean)
    return reduce(same == Op::reduce_min ? Op::reduce_all : Op::reduce_any, ref(node.inputs[0]), node.ints("axes"));
  return from_int32(reduce(*same, int32(node.inputs[0]), node.ints("axes")), dtype);
}

Ref Lowering::lower_exact_elementwise(const Node& node) {
  const DType dtype = node.type().dtype;
  if (node.is(op::select)) {
    const Refs operands{ref(node.inputs[0]), ref(node.inputs[1]), ref(node.inputs[2])};
    return select(operands[0], operands[1], operands[2]);
  }
  if (const std::optional<Op> logical = logical_operator(node); logical && dtype == DType::boolean) {
    const Ref a = ref(node.inputs[0]);
    return apply(*logical, a, ref(node.inputs[1]));
  }
  const Ref a = int32(node.inputs[0]);
  if (node.is(op::cast)) return from_int32(a, dtype);
  const Ref b = node.inputs.size() > 1 ? int32(node.inputs[1]) : Ref();
  if (is_comparison(node)) return compare(*node.op, a, b);
  Ref result;
  if (const std::optional<Op> same = same_operator(*node.op)) {
    result = b ? apply(*same, a, b) : apply(*same, a);
  } else if (node.is(op::div) || node.is(op::rem)) {
    result = quotient(a, b);
    if (node.is(op::rem)) result = apply(Op::sub, a, apply(Op::mul, result, b));
  } else if (node.is(op::bit_and) || node.is(op::bit_or) || node.is(op::bit_xor)) {
    result = apply(node.is(op::bit_and)  ? Op::bitwise_and
                   : node.is(op::bit_or) ? Op::bitwise_or
                                         : Op::bitwise_xor,
                   a, b);
  } else if (node.is(op::shl) || node.is(op::shr)) {
    // TOSA shifts by 31 at most, and the IR shifts every bit out past that.
    const Ref amount = clamp(b, 0, 31);
    const Ref shifted = apply(node.is(op::shl) ? Op::logical_left_shift : Op::arithmetic_right_shift, a, amount);
    const Ref emptied = node.is(op::shl) ? like(a, 0) : apply(Op::arithmetic_right_shift, a, 31);
    result = select(apply(Op::equal, amount, b), shifted, emptied);
  } else if (node.is(op::clz)) {
    result = apply(Op::clz, a);
  } else {
    refuse(node);
  }
  return from_int32(result, dtype);
}

Ref Lowering::lower_exact_product(const Node& node) {
  if (node.input_type(0).dtype != DType::u8 || node.input_type(1).dtype != DType::i8) refuse(node);
  Factor x{ref(node.inputs[0]), stored_zero(DType::u8)};
  const Factor weights{ref(node.inputs[1])};
  const Ref bias = node.inputs.size() > 2 ? ref(node.inputs[2])
                                          : builder_.constant(Tensor(DType::i32, {node.type().shape.back().value()}));
  if (node.is(op::matmul)) {
    const Ref sums = matmul(x, weights);
    Ints row(sums.rank(), 1);
    row.back() = bias.count();
    return node.inputs.size() > 2 ? apply(Op::add, sums, reshape(bias, row)) : sums;
  }
  Window window = window_of(node);
  const Ints pads = to_ints(std::exchange(window.pads, Shape(4, 0)));
  x.stored = pad(x.stored, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0},
                 static_cast<double>(node.integer("pad_value") + x.zero_point));
  return conv(x, weights, bias, window, node.integer("groups"));
}

}  // namespace ingot::tosa

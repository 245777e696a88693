// Elementwise operators, reductions and data movement.
#include <algorithm>
#include <cmath>

#include "core/support/fail.h"
#include "frontends/tosa/operators.h"

namespace ingot::tosa {
namespace {

DType unsigned_type(DType dtype) {
  return dtype == DType::i8 ? DType::u8 : dtype == DType::i16 ? DType::u16 : DType::u32;
}

const OpDef* same_op(Op op) {
  switch (op) {
    case Op::erf: return &op::erf;
    case Op::sigmoid: return &op::sigmoid;
    case Op::tanh: return &op::tanh;
    case Op::add: return &op::add;
    case Op::sub: return &op::sub;
    case Op::pow: return &op::pow;
    case Op::intdiv: return &op::div;
    case Op::bitwise_and:
    case Op::logical_and: return &op::bit_and;
    case Op::bitwise_or:
    case Op::logical_or: return &op::bit_or;
    case Op::bitwise_xor:
    case Op::logical_xor: return &op::bit_xor;
    case Op::logical_left_shift: return &op::shl;
    case Op::abs: return &op::abs;
    case Op::ceil: return &op::ceil;
    case Op::floor: return &op::floor;
    case Op::clz: return &op::clz;
    case Op::cos: return &op::cos;
    case Op::sin: return &op::sin;
    case Op::exp: return &op::exp;
    case Op::log: return &op::log;
    case Op::select: return &op::select;
    case Op::equal: return &op::eq;
    default: return nullptr;
  }
}

Val import_rescale(const Call& call) {
  const Fields& fields = call.fields();
  const Val x = rescale_operand(call, 0) - rescale_operand(call, 3);
  const Val multiplier = rescale_operand(call, 1);
  const Val shift = rescale_operand(call, 2);
  Val scaled = apply_scale(x, multiplier, shift);
  if (fields.rounding == Rounding::twice) {
    const Val nudge = wide(less(31, shift)) * (1 << 30);
    const Val rounding = apply(op::shl, 1, shift - 1);
    scaled = apply(op::shr, x * multiplier + select(less(x, 0), rounding - nudge, rounding + nudge), shift);
  }
  const DType dtype = call.result.dtype;
  if (dtype == DType::i32) return cast(scaled, dtype);
  return cast(saturate(scaled + rescale_operand(call, 4), fields.output_unsigned ? unsigned_type(dtype) : dtype),
              dtype);
}

Val import_table(const Call& call) {
  const Val x = wide(call.in[0]);
  if (call.result.dtype == DType::i8) return gather(call.in[1], x + 128, 0);
  const Val entries = cast(call.in[1], DType::i32);
  const Val index = apply(op::shr, x + 32768, 7);
  const Val base = gather(entries, index, 0);
  return base * 128 + (gather(entries, index + 1, 0) - base) * cast(x & 127, DType::i32);
}

Val import_mul(const Call& call) {
  const DType dtype = call.result.dtype;
  if (is_float(dtype) || call.in[2].scalar() == 0) return cast(call.in[0], dtype) * cast(call.in[1], dtype);
  return cast(apply_scale(wide(call.in[0]), wide(call.in[1]), reshape(wide(call.in[2]), {})), dtype);
}

Val import_right_shift(const Call& call) {
  const Val x = call.in[0];
  const Val amount = call.in[1];
  const Val shifted = apply(op::shr, x, amount);
  if (!call.fields().round) return shifted;
  return shifted + (apply(op::shr, x, maximum(amount, 1) - 1) & minimum(amount, 1));
}

Val import_cast(const Call& call) {
  const Val x = call.in[0];
  const DType to = call.result.dtype;
  if (!is_float(x.dtype()) || is_float(to)) return call.as_result(x);
  return saturate(apply(op::round, cast(x, DType::f64)), to);
}

Val import_extreme(const Call& call, const OpDef& op) {
  const Val a = call.in[0];
  const Val b = call.in[1];
  if (!is_float(a.dtype()) || call.fields().nan_mode == NanMode::propagate) return apply(op, a, b);
  return select(equal(a, a), select(equal(b, b), apply(op, a, b), a), b);
}

Val import_extreme_reduction(const Call& call, const OpDef& op, double neutral) {
  const Val x = call.in[0];
  const Ints axes{call.fields().axis};
  const Val cleaned = without_nan(call, x, neutral);
  const Val result = reduce(op, cleaned, axes);
  return cleaned == x ? result : select(reduce(op::reduce_max, equal(x, x), axes), result, NAN);
}

Val as_rows(Val x) { return reshape(x, {x.dim(0) * x.dim(1), x.dim(2)}); }

Val import_movement(const Call& call) {
  Val x = call.in[0];
  const Shape shape = to_shape(call.result.shape);
  switch (call.node.op) {
    case Op::concat: return concat(call.in, call.fields().axis);
    case Op::reshape: return reshape(x, shape);
    case Op::reverse: return reverse(x, call.fields().axis);
    case Op::transpose: return transpose(x, call.fields().perm);
    case Op::gather: return gather(as_rows(x), flat_indices(call.in[1], x.dim(1)), 0);
    case Op::scatter:
      return reshape(scatter(as_rows(x), flatten(flat_indices(call.in[1], x.dim(1))), as_rows(call.in[2])), shape);
    default: break;
  }
  const Ints amounts = call.known(1);
  Shape before;
  Shape after;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (call.node.op == Op::pad) {
      before.emplace_back(amounts[2 * axis]);
      after.emplace_back(amounts[2 * axis + 1]);
    } else if (call.node.op == Op::slice) {
      x = slice(x, axis, amounts[axis], shape[axis]);
    } else if (amounts[axis] > 1) {
      Shape copies = x.shape();
      Shape tiled = x.shape();
      copies.insert(copies.begin() + axis, amounts[axis]);
      tiled[axis] = shape[axis];
      x = reshape(broadcast(unsqueeze(x, axis), copies), tiled);
    }
  }
  return call.node.op == Op::pad ? pad(x, before, after, call.in[2]) : x;
}

}  // namespace

Ints Call::known(size_t index) const {
  const BindingPtr binding = in[index].binding();
  if (!binding) unsupported("operand {} must be a constant", index);
  return binding->load().integers();
}

Val Call::as_result(Val x) const {
  if (is_narrowed && x.dtype() == DType::f32 && result.dtype == DType::f16) requirements.fits_f16(*this, x);
  return cast(x, result.dtype);
}

Val rescale_operand(const Call& call, size_t index) {
  Val x = call.in[index];
  const bool is_unsigned = index == 4 ? call.fields().output_unsigned : index % 3 == 0 && call.fields().input_unsigned;
  x = wide(is_unsigned ? cast(x, unsigned_type(x.dtype())) : x);
  return index > 0 && x.count() == 1 ? reshape(x, {}) : x;
}

Val flat_indices(Val indices, const Dim& rows) {
  Builder& builder = indices.builder();
  const Val index = wide(indices);
  const Val flat = index + unsqueeze(iota(builder, indices.dim(0)) * builder.dim(rows), 1);
  return select(less_equal(0, index) & less(index, builder.dim(rows)), flat, builder.dim(INT64_MAX));
}

Val apply_scale(Val x, Val multiplier, Val shift) {
  const Val product = x * multiplier;
  return apply(op::shr, product + apply(op::shl, 1, shift - 1), shift);
}

Val saturate(Val x, DType dtype) {
  return cast(clamp(x, static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))), dtype);
}

Val centred(Val x, Val zero_point, DType dtype) {
  const Val converted = cast(x, dtype);
  return zero_point.scalar() == 0 ? converted : converted - reshape(cast(zero_point, dtype), {});
}

Val without_nan(const Call& call, Val x, double stand_in) {
  return is_float(x.dtype()) && call.fields().nan_mode == NanMode::ignore ? select(equal(x, x), x, stand_in) : x;
}

Val import_simple_operator(const Call& call) {
  const Op op = call.node.op;
  const Val x = call.in[0];
  const Fields& fields = call.fields();
  const DType dtype = call.result.dtype;
  if (const OpDef* same = same_op(op)) return call.builder().emit(*same, call.in);
  if (op >= Op::concat && op <= Op::scatter) return import_movement(call);
  switch (op) {
    case Op::identity: return x;
    case Op::rescale: return import_rescale(call);
    case Op::table: return import_table(call);
    case Op::mul: return import_mul(call);
    case Op::cast: return import_cast(call);
    case Op::clamp: return clamp(without_nan(call, x, fields.low), fields.low, fields.high);
    case Op::maximum: return import_extreme(call, op::max);
    case Op::minimum: return import_extreme(call, op::min);
    case Op::arithmetic_right_shift: return import_right_shift(call);
    case Op::logical_right_shift:
      return cast(
          apply(op::shr, wide(x) & static_cast<double>(highest_integer(unsigned_type(dtype))), wide(call.in[1])),
          dtype);
    case Op::bitwise_not: return x ^ -1;
    case Op::logical_not: return logical_not(x);
    case Op::negate:
      return is_float(dtype) ? -x : saturate(reshape(wide(call.in[2]), {}) - centred(x, call.in[1], DType::i64), dtype);
    case Op::reciprocal: return 1 / x;
    case Op::rsqrt: return cast(1 / sqrt(cast(x, DType::f32)), dtype);
    case Op::greater: return less(call.in[1], x);
    case Op::greater_equal: return less_equal(call.in[1], x);
    case Op::reduce_all: return reduce(op::reduce_min, x, {fields.axis});
    case Op::reduce_any: return reduce(op::reduce_max, x, {fields.axis});
    case Op::reduce_max: return import_extreme_reduction(call, op::reduce_max, -INFINITY);
    case Op::reduce_min: return import_extreme_reduction(call, op::reduce_min, INFINITY);
    case Op::reduce_product: return reduce(op::reduce_prod, x, {fields.axis});
    case Op::reduce_sum: return reduce(op::reduce_sum, x, {fields.axis});
    case Op::argmax:
      return cast(squeeze(top_k(move_axis(without_nan(call, x, -INFINITY), fields.axis, -1), 1, true), -1), dtype);
    default: bug("{} has no importer", name_of(op));
  }
}

}  // namespace ingot::tosa

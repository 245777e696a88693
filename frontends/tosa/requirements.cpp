#include "frontends/tosa/requirements.h"

#include <fmt/core.h>

#include "core/support/text.h"
#include "frontends/tosa/operators.h"

namespace ingot::tosa {
namespace {

constexpr Range kTrue{1, 1};

Val as_number(Val flags) { return cast(flags, DType::i32); }

}  // namespace

Requirements::Requirements(Builder& builder, std::string name)
    : ranges_([&builder](const Value* value) { return builder.binding_of(value); }), name_(std::move(name)) {}

void Requirements::add_check(const Call& call, Val x, Range range, const std::string& message) {
  require_within(
      x, range.low, range.high, fmt::format("{}requirement#{}", name_, count_++),
      fmt::format("node {} ({}): {}", display(call.builder().sources.front()), name_of(call.node.op), message));
}

void Requirements::within(const Call& call, Val x, Range range, std::string_view what) {
  if (range.holds(ranges_.at(x.value()))) return;
  add_check(call, x, range, fmt::format("{}, which breaks a REQUIRE of TOSA, so the result is unpredictable", what));
}

void Requirements::fits_f16(const Call& call, Val x) {
  constexpr double kRoundsToInfinity = 65520;
  if (ranges_.at(x.value()).magnitude() < kRoundsToInfinity) return;
  add_check(call, select(less(abs(x), INFINITY), abs(x), 0), {-INFINITY, kRoundsToInfinity - 1},
            "its result overflows f16; compile the model with --precision f32");
}

void Requirements::check_power(const Call& call) {
  const Val base = call.in[0];
  const Val exponent = call.in[1];
  const Val are_finite = less(abs(base), INFINITY) & less(abs(exponent), INFINITY);
  within(call, as_number(are_finite & (less(0, base) | (equal(base, 0) & less(0, exponent)))), kTrue,
         "an operand is not finite, or the base is negative, or it is 0 and the exponent is not positive");
}

void Requirements::check_rescale(const Call& call) {
  const Val x = rescale_operand(call, 0) - rescale_operand(call, 3);
  const Val multiplier = rescale_operand(call, 1);
  const Val shift = rescale_operand(call, 2);
  within(call, multiplier, {0, INT32_MAX}, "a multiplier is negative");
  within(call, shift, {2, 62}, "a shift is outside 2..62");
  if (!call.fields().scale32) return fits_i32(call, apply_scale(x, multiplier, shift));
  within(call, apply(op::shr, x, shift - 1), {-1, 0}, "its input is too large for its shift");
}

void Requirements::check(const Call& call) {
  const Vals& in = call.in;
  const Op kind = call.node.op;
  if (kind == Op::pow) return check_power(call);
  if (kind == Op::scatter) {
    const Val places = flatten(flat_indices(in[1], in[0].dim(1)));
    const Val none = filled(call.builder(), DType::i32, {in[0].dim(0) * in[0].dim(1)}, 0);
    return within(call, scatter(none, places, filled(call.builder(), DType::i32, places.shape(), 1), Combine::add),
                  {0, 1}, "an index is repeated");
  }
  if (call.is_narrowed && call.result.dtype == DType::f16 && (kind == Op::add || kind == Op::sub || kind == Op::mul)) {
    const OpDef& same = kind == Op::add ? op::add : kind == Op::sub ? op::sub : op::mul;
    return fits_f16(call, apply(same, cast(in[0], DType::f32), cast(in[1], DType::f32)));
  }
  if (!is_integer(in[0].dtype())) return;
  const bool is_32_bit = in[0].dtype() == DType::i32;
  switch (kind) {
    case Op::add: return fits_i32(call, wide(in[0]) + wide(in[1]));
    case Op::sub: return fits_i32(call, wide(in[0]) - wide(in[1]));
    case Op::abs:
    case Op::negate: return is_32_bit ? fits_i32(call, -wide(in[0])) : void();
    case Op::reduce_sum:
      return fits_i32(call, call.builder().emit(op::cumsum, {wide(in[0])}, {{"axis", call.fields().axis}}));
    case Op::intdiv:
      within(call, minimum(abs(wide(in[1])), 1), kTrue, "it divides by 0");
      return fits_i32(call, wide(in[0]) / wide(in[1]));
    case Op::mul: {
      const Val shift = reshape(wide(in[2]), {});
      within(call, shift, {0, is_32_bit ? 63.0 : 0}, "its shift is out of range");
      if (in[2].scalar() == 0) return;  // the product then wraps
      return fits_i32(call, select(equal(shift, 0), 0, apply_scale(wide(in[0]), wide(in[1]), shift)));
    }
    case Op::arithmetic_right_shift:
    case Op::logical_left_shift:
    case Op::logical_right_shift:
      return within(call, in[1], {0, info(in[0].dtype()).bits - 1.0}, "a shift is negative, or as wide as its type");
    case Op::rescale: return check_rescale(call);
    case Op::table: {
      if (in[0].dtype() != DType::i16) return;
      const Val entries = cast(in[1], DType::i32);
      const Dim steps = entries.dim(0) - 1;
      const Val slopes = slice(entries, 0, 1, steps) - slice(entries, 0, 0, steps);
      return within(call, gather(slopes, apply(op::shr, wide(in[0]) + 32768, 7), 0), range_of(DType::i16),
                    "two neighbouring entries differ by more than i16 holds");
    }
    default: return;
  }
}

}  // namespace ingot::tosa

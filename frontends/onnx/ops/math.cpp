#include <cmath>

#include "core/base/minifloat.h"
#include "frontends/onnx/broadcasting.h"
#include "frontends/onnx/labels.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/ops/real_sizes.h"

namespace ingot::onnx_import {
namespace {

Operator unary(std::string_view name, const OpDef& op) {
  return {name, [&op](Call& c) { return apply(op, c[0]); }};
}

Vals operands_of(Call& c, size_t count) {
  Vals operands;
  while (operands.size() < count) operands.push_back(c[operands.size()]);
  return broadcast_together(c, operands);
}

Operator binary(std::string_view name, const OpDef& op, bool swapped = false) {
  return {name, [&op, swapped](Call& c) {
            const Vals x = operands_of(c, 2);
            return swapped ? apply(op, x[1], x[0]) : apply(op, x[0], x[1]);
          }};
}

Val fold_inputs(Call& c, const OpDef& op) {
  return c.input_count() > 1 ? combined(op, operands_of(c, c.input_count())) : c[0];
}

Val power(Call& c) {
  const Vals x = operands_of(c, 2);
  const DType dtype = x[0].dtype();
  if (!is_float(dtype) && is_float(x[1].dtype()))
    return cast(apply(op::pow, cast(x[0], DType::f64), cast(x[1], DType::f64)), dtype);
  return apply(op::pow, x[0], cast(x[1], dtype));
}

Val modulo(Call& c) {
  const Vals x = operands_of(c, 2);
  return c.flag("fmod") ? apply(op::rem, x[0], x[1]) : floored_remainder(x[0], x[1]);
}

Val where(Call& c) {
  const Vals x = operands_of(c, 3);
  return select(x[0], x[1], x[2]);
}

Val is_infinite(Call& c) {
  const Val x = widened(c[0]);
  const Val never = filled(c.builder, DType::boolean, x.shape(), 0);
  return (c.flag("detect_positive", true) ? equal(x, INFINITY) : never) |
         (c.flag("detect_negative", true) ? equal(x, -INFINITY) : never);
}

Val clip(Call& c) {
  Val x = c[0];
  if (c.has(1) || c.attribute("min") != nullptr)
    x = c.has(1) ? maximum(x, reshape(c[1], {})) : maximum(x, c.real("min"));
  if (c.has(2) || c.attribute("max") != nullptr)
    x = c.has(2) ? minimum(x, reshape(c[2], {})) : minimum(x, c.real("max"));
  return x;
}

/// The IR's cast to f8e8m0 rounds up, so the other rounding modes scale the value down first.
Val cast_to_exponent(Call& c, Val x, bool saturate) {
  const std::string mode = c.choice("round_mode", {"up", "down", "nearest"});
  x = cast(x, DType::f64);
  if (saturate) x = clamp(x, 0x1p-127, 0x1p127);
  return cast(mode == "up" ? x : x * std::nextafter(mode == "down" ? 0.5 : 2.0 / 3, 1), DType::f8e8m0);
}

Val convert(Call& c, DType to) {
  Val x = c[0];
  const bool saturate = c.flag("saturate", true);
  c.attribute("round_mode");
  if (x.dtype() == to) return x;
  if (to == DType::f8e8m0) return cast_to_exponent(c, x, saturate);
  if (is_float(to) && info(to).bits == 8 && saturate) {
    x = clamp(x.dtype() == DType::f64 ? x : cast(x, DType::f32), -largest_minifloat(to), largest_minifloat(to));
  }
  if (is_integer(to) && is_float(x.dtype())) {
    if (const std::optional<Shape> sizes = truncated_sizes(x))
      return cast(c.builder.dims(*sizes, to_ints(x.shape())), to);
  }
  return cast(x, to);
}

Val import_cast(Call& c) {
  if (!c.item(0).holds_strings()) return convert(c, c.dtype("to", c[0].dtype()));
  if (c.integer("to") != kStringType) unsupported("strings cannot be cast to numbers");
  return c[0];
}

}  // namespace

Operators math_operators() {
  return {
      unary("Abs", op::abs),
      unary("Neg", op::neg),
      unary("Exp", op::exp),
      unary("Log", op::log),
      unary("Sqrt", op::sqrt),
      unary("Sin", op::sin),
      unary("Cos", op::cos),
      unary("Tan", op::tan),
      unary("Asin", op::asin),
      unary("Acos", op::acos),
      unary("Atan", op::atan),
      unary("Sinh", op::sinh),
      unary("Cosh", op::cosh),
      unary("Asinh", op::asinh),
      unary("Acosh", op::acosh),
      unary("Atanh", op::atanh),
      unary("Floor", op::floor),
      unary("Ceil", op::ceil),
      unary("Round", op::round),
      binary("Add", op::add),
      binary("Sub", op::sub),
      binary("Mul", op::mul),
      binary("Div", op::div),
      binary("And", op::bit_and),
      binary("Or", op::bit_or),
      binary("Xor", op::bit_xor),
      binary("BitwiseAnd", op::bit_and),
      binary("BitwiseOr", op::bit_or),
      binary("BitwiseXor", op::bit_xor),
      binary("Equal", op::eq),
      binary("Less", op::lt),
      binary("LessOrEqual", op::le),
      binary("Greater", op::lt, true),
      binary("GreaterOrEqual", op::le, true),
      {"Erf",
       [](Call& c) {
         return cast(apply(op::erf, is_float(c[0].dtype()) ? c[0] : cast(c[0], DType::f32)), c[0].dtype());
       }},
      {"Reciprocal", [](Call& c) { return 1 / c[0]; }},
      {"Sign", [](Call& c) { return select(less(0, c[0]), 1, select(less(c[0], 0), -1, c[0])); }},
      {"Not", [](Call& c) { return logical_not(c[0]); }},
      {"BitwiseNot", [](Call& c) { return c[0] ^ -1; }},
      {"BitShift",
       [](Call& c) {
         return combined(c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? op::shl : op::shr, operands_of(c, 2));
       }},
      {"Mod", modulo},
      {"Pow", power},
      {"Sum", [](Call& c) { return fold_inputs(c, op::add); }},
      {"Mean", [](Call& c) { return fold_inputs(c, op::add) / static_cast<double>(c.input_count()); }},
      {"Min", [](Call& c) { return fold_inputs(c, op::min); }},
      {"Max", [](Call& c) { return fold_inputs(c, op::max); }},
      {"Clip", clip},
      {"Where", where},
      {"IsNaN", [](Call& c) { return logical_not(equal(c[0], c[0])); }},
      {"IsInf", is_infinite},
      {"Cast", import_cast, "not to or from strings"},
      {"CastLike", [](Call& c) { return convert(c, c[1].dtype()); }},
      {"BitCast",
       [](Call& c) {
         return c.builder.emit(op::bitcast, {c[0]}, {{"dtype", c.dtype("to", c[0].dtype())}});
       },
       "types of 8 bits or more"},
  };
}

}  // namespace ingot::onnx_import

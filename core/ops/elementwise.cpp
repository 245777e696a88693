#include <algorithm>
#include <bit>
#include <cmath>

#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

/// Holds every integer element exactly. Results wrap when they are stored.
using Wide = __int128_t;
using MaybeDim = std::optional<Dim>;

/// What an op does to each kind of element. A null function means that the op refuses that kind.
struct Meaning {
  double (*real)(double, double) = nullptr;
  Wide (*integer)(Wide, Wide) = nullptr;
  MaybeDim (*size)(const Shape&) = nullptr;
};

Wide wide(const Tensor& tensor, int64_t index) {
  const int64_t bits = tensor.integer(index);
  return tensor.dtype() == DType::u64 ? Wide{static_cast<uint64_t>(bits)} : Wide{bits};
}

Shape joint_shape(const Node& node, Constraints& constraints) {
  Shape shape = node.input_type(0).shape;
  for (size_t i = 1; i < node.inputs.size(); ++i)
    shape = broadcast_shapes(shape, node.input_type(i).shape, constraints);
  return shape;
}

void require_same_dtype(const Type& a, const Type& b) {
  if (a.dtype != b.dtype) invalid("expected operands of one type, found {} and {}", name_of(a.dtype), name_of(b.dtype));
}

StridedCursor cursor_over(const Tensor& result, const Tensor& input) {
  return {result.shape(), broadcast_strides(input.shape())};
}

Tensor evaluate_meaning(const Evaluation& e, const Meaning& meaning) {
  Tensor result = e.zeroed_output();
  const Tensor& a = e.inputs.front();
  const Tensor& b = e.inputs.back();
  StridedCursor at_a = cursor_over(result, a);
  StridedCursor at_b = cursor_over(result, b);
  const bool real = is_float(a.dtype());
  for (int64_t i = 0; i < result.count(); ++i, at_a.advance(), at_b.advance()) {
    if (real) {
      result.set_real(i, meaning.real(a.real(at_a.offset()), b.real(at_b.offset())));
    } else {
      result.set_integer(i, static_cast<int64_t>(meaning.integer(wide(a, at_a.offset()), wide(b, at_b.offset()))));
    }
  }
  return result;
}

OpDef define(std::string_view name, size_t arity, Meaning meaning, bool gives_bool = false) {
  const auto infer = [=](const Node& node, Constraints& constraints) {
    const DType dtype = node.input_type(0).dtype;
    require_same_dtype(node.input_type(0), node.inputs.back()->type);
    if (is_float(dtype) ? meaning.real == nullptr : meaning.integer == nullptr) {
      invalid("{} is not defined for {}", name, name_of(dtype));
    }
    return std::vector<Type>{{gives_bool ? DType::boolean : dtype, joint_shape(node, constraints)}};
  };
  OpDef op{.name = name,
           .kind = OpKind::elementwise,
           .min_inputs = arity,
           .infer = infer,
           .evaluate = [=](const Evaluation& e) { return evaluate_meaning(e, meaning); }};
  if (meaning.size != nullptr) op.on_dims = [=](const Node&, const Shape& x) { return meaning.size(x); };
  return op;
}

template <double (*Function)(double)>
OpDef real_function(std::string_view name) {
  return define(name, 1, {[](double x, double) { return Function(x); }});
}

/// `Formula` is a generic lambda that serves both floats and integers.
template <class Formula>
OpDef arithmetic(std::string_view name, size_t arity, Formula, MaybeDim (*size)(const Shape&),
                 bool gives_bool = false) {
  return define(name, arity,
                {[](double a, double b) -> double { return Formula()(a, b); },
                 [](Wide a, Wide b) -> Wide { return Formula()(a, b); }, size},
                gives_bool);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Wide wrapping_product(Wide a, Wide b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); }

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  Wide result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 != 0) result = wrapping_product(result, base);
  }
  return result;
}

/// Integer division truncates, which is flooring only where the signs are known.
MaybeDim truncating_quotient(const Shape& x) {
  if (x[1] == 0 || x[1].bounds().min < 0) return std::nullopt;
  return floor_div(max(x[0], 0), x[1]) - floor_div(max(-x[0], 0), x[1]);
}

MaybeDim size_remainder(const Shape& x) {
  const MaybeDim quotient = truncating_quotient(x);
  if (!quotient) return std::nullopt;
  const Dim remainder = x[0] - *quotient * x[1];
  // The clamp changes no value. It only gives the result tighter bounds than interval arithmetic would find.
  return x[0].bounds().min >= 0 && x[1].bounds().min > 0 ? min(max(remainder, 0), x[1] - 1) : remainder;
}

template <Dim (*Formula)(const Dim&, const Dim&)>
MaybeDim on_flags(const Shape& x) {
  const bool flags =
      std::ranges::all_of(x, [](const Dim& dim) { return dim.bounds().min >= 0 && dim.bounds().max <= 1; });
  return flags ? MaybeDim(Formula(x[0], x[1])) : std::nullopt;
}

Dim differs(const Dim& a, const Dim& b) { return max(is_less(a, b), is_less(b, a)); }

Tensor evaluate_select(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  std::vector<StridedCursor> at;
  for (const Tensor& input : e.inputs) at.push_back(cursor_over(result, input));
  const int64_t size = size_of(result.dtype());
  for (int64_t i = 0; i < result.count(); ++i) {
    const size_t chosen = e.inputs[0].integer(at[0].offset()) != 0 ? 1 : 2;
    std::copy_n(e.inputs[chosen].data<char>() + at[chosen].offset() * size, size,
                result.mutable_data<char>() + i * size);
    for (StridedCursor& cursor : at) cursor.advance();
  }
  return result;
}

MaybeDim select_size(const Node&, const Shape& x) { return x[0] * x[1] + (1 - x[0]) * x[2]; }

Tensor evaluate_cast(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const Tensor& x = e.inputs[0];
  const bool real = is_float(x.dtype()) || is_float(result.dtype());
  for (int64_t i = 0; i < result.count(); ++i)
    real ? result.set_real(i, x.real(i)) : result.set_integer(i, x.integer(i));
  return result;
}

MaybeDim cast_size(const Node& node, const Shape& x) {
  return node.type().dtype == DType::boolean ? min(abs(x[0]), 1) : x[0];
}

Val as_value(const Operand& operand, Val beside) {
  return operand.value ? operand.value : beside.builder().scalar(beside.dtype(), operand.number);
}

Val emit_aligned(const OpDef& op, Vals operands) {
  const int64_t rank = std::ranges::max(operands, {}, &Val::rank).rank();
  for (Val& operand : operands) operand = with_rank(operand, rank);
  return operands[0].builder().emit(op, operands);
}

}  // namespace

namespace op {

const OpDef exp = real_function<std::exp>("exp");
const OpDef log = real_function<std::log>("log");
const OpDef sqrt = real_function<std::sqrt>("sqrt");
const OpDef sin = real_function<std::sin>("sin");
const OpDef cos = real_function<std::cos>("cos");
const OpDef tan = real_function<std::tan>("tan");
const OpDef asin = real_function<std::asin>("asin");
const OpDef acos = real_function<std::acos>("acos");
const OpDef atan = real_function<std::atan>("atan");
const OpDef sinh = real_function<std::sinh>("sinh");
const OpDef cosh = real_function<std::cosh>("cosh");
const OpDef tanh = real_function<std::tanh>("tanh");
const OpDef asinh = real_function<std::asinh>("asinh");
const OpDef acosh = real_function<std::acosh>("acosh");
const OpDef atanh = real_function<std::atanh>("atanh");
const OpDef erf = real_function<std::erf>("erf");
const OpDef sigmoid = real_function<logistic>("sigmoid");
const OpDef floor = real_function<std::floor>("floor");
const OpDef ceil = real_function<std::ceil>("ceil");
const OpDef round = real_function<std::nearbyint>("round");  // ties to even

// clang-format off
const OpDef neg = arithmetic("neg", 1, [](auto x, auto) { return -x; },
                             [](const Shape& x) -> MaybeDim { return -x[0]; });
const OpDef abs = arithmetic("abs", 1, [](auto x, auto) { return x <= 0 ? 0 - x : x; },
                             [](const Shape& x) -> MaybeDim { return ingot::abs(x[0]); });
const OpDef add = arithmetic("add", 2, [](auto a, auto b) { return a + b; },
                             [](const Shape& x) -> MaybeDim { return x[0] + x[1]; });
const OpDef sub = arithmetic("sub", 2, [](auto a, auto b) { return a - b; },
                             [](const Shape& x) -> MaybeDim { return x[0] - x[1]; });
const OpDef mul = define("mul", 2, {[](double a, double b) { return a * b; }, wrapping_product,
                                    [](const Shape& x) -> MaybeDim { return x[0] * x[1]; }});
// An integer divided by zero gives zero.
const OpDef div = define("div", 2, {[](double a, double b) { return a / b; },
                                    [](Wide a, Wide b) { return b == 0 ? 0 : a / b; }, truncating_quotient});
const OpDef rem = define("rem", 2, {std::fmod, [](Wide a, Wide b) { return b == 0 ? 0 : a % b; }, size_remainder});
const OpDef pow = define("pow", 2, {std::pow, integer_power});
// A NaN on either side wins.
const OpDef min = arithmetic("min", 2, [](auto a, auto b) { return a < b || a != a ? a : b; },
                             [](const Shape& x) -> MaybeDim { return ingot::min(x[0], x[1]); });
const OpDef max = arithmetic("max", 2, [](auto a, auto b) { return a > b || a != a ? a : b; },
                             [](const Shape& x) -> MaybeDim { return ingot::max(x[0], x[1]); });

const OpDef bit_and = define("bit_and", 2, {nullptr, [](Wide a, Wide b) { return a & b; }, on_flags<ingot::min>});
const OpDef bit_or = define("bit_or", 2, {nullptr, [](Wide a, Wide b) { return a | b; }, on_flags<ingot::max>});
const OpDef bit_xor = define("bit_xor", 2, {nullptr, [](Wide a, Wide b) { return a ^ b; }, on_flags<differs>});
// A shift by a negative amount, or by the type's width or more, shifts every bit out.
const OpDef shl = define("shl", 2, {nullptr, [](Wide a, Wide b) { return b < 0 || b > 63 ? 0 : a << b; }});
const OpDef shr = define("shr", 2, {nullptr, [](Wide a, Wide b) { return a >> (b < 0 || b > 64 ? 64 : b); }});
// The leading zeros of the low 32 bits.
const OpDef clz = define("clz", 1, {nullptr, [](Wide x, Wide) -> Wide {
                                      return std::countl_zero(static_cast<uint32_t>(x)); }});

const OpDef eq = arithmetic("eq", 2, [](auto a, auto b) { return a == b; },
                            [](const Shape& x) -> MaybeDim { return 1 - differs(x[0], x[1]); }, true);
const OpDef lt = arithmetic("lt", 2, [](auto a, auto b) { return a < b; },
                            [](const Shape& x) -> MaybeDim { return is_less(x[0], x[1]); }, true);
const OpDef le = arithmetic("le", 2, [](auto a, auto b) { return a <= b; },
                            [](const Shape& x) -> MaybeDim { return 1 - is_less(x[1], x[0]); }, true);
// clang-format on

const OpDef select{.name = "select",
                   .kind = OpKind::elementwise,
                   .min_inputs = 3,
                   .infer =
                       [](const Node& node, Constraints& constraints) {
                         if (node.input_type(0).dtype != DType::boolean) invalid("the condition must be bool");
                         require_same_dtype(node.input_type(1), node.input_type(2));
                         return std::vector<Type>{{node.input_type(1).dtype, joint_shape(node, constraints)}};
                       },
                   .evaluate = evaluate_select,
                   .on_dims = select_size};

/// To an integer: truncates, then wraps. To a float: rounds to nearest, without saturating.
const OpDef cast{.name = "cast",
                 .kind = OpKind::elementwise,
                 .attributes = {"dtype"},
                 .infer =
                     [](const Node& node, Constraints&) {
                       return std::vector<Type>{{node.dtype("dtype"), node.input_type(0).shape}};
                     },
                 .evaluate = evaluate_cast,
                 .on_dims = cast_size};

}  // namespace op

Val apply(const OpDef& op, Val x) { return x.builder().emit(op, {x}); }

Val apply(const OpDef& op, Operand a, Operand b) {
  return emit_aligned(op, {as_value(a, b.value), as_value(b, a.value)});
}

Val select(Val condition, Operand yes, Operand no) {
  return emit_aligned(op::select, {condition, as_value(yes, no.value), as_value(no, yes.value)});
}

Val combined(const OpDef& op, const Vals& parts) {
  Val total = parts.at(0);
  for (size_t i = 1; i < parts.size(); ++i) total = apply(op, total, parts[i]);
  return total;
}

Val cast(Val x, DType dtype) { return x.dtype() == dtype ? x : x.builder().emit(op::cast, {x}, {{"dtype", dtype}}); }

}  // namespace ingot

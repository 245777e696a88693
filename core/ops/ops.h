// Functions that build the IR's ops. list.h lists the ops, and says which file defines each.
#pragma once

#include "core/ir/axes.h"
#include "core/ir/builder.h"
#include "core/ops/list.h"

namespace ingot {

// ---- The list of ops

std::span<const OpDef* const> all_ops();
/// Null if no op has that name.
const OpDef* find_op(std::string_view name);
/// Whether this is a conv or a matrix product, whose kernel can also run the elementwise nodes after it (its epilogue).
bool takes_epilogue(const OpDef& op);

// ---- Structure

/// 0, 1, …, length - 1, as i64.
Val iota(Builder& builder, const Dim& length);
/// A size as a scalar of any type.
Val size_as(Builder& builder, const Dim& size, DType dtype);
/// Sets `symbol` to the one element of an integer tensor when the program runs.
void measure(Val size, const Dim& symbol);
/// Stops the run with `message` unless every element lies in low..high. NaN fails the check. `name` must be unique in
/// the program.
void require_within(Val x, double low, double high, const std::string& name, std::string message);
/// Stops the run with `message` if `flag` is positive.
void refuse_if(Builder& builder, const Dim& flag, std::string message);
/// Whether `node`, an `if` or a `loop`, sets the symbol `dim`.
bool sets_symbol(const Node& node, const Dim& dim);
/// A loop that runs `body(index, carried)` `trips` times. The body returns the next carried values, followed by any
/// values to stack along a new first axis.
Vals repeat(Builder& builder, const Dim& trips, const Vals& carried, const std::function<Vals(Val, const Vals&)>& body);

// ---- Elementwise. Operands of lower rank get leading axes of size 1.

/// A value, or a number that takes the type of the other operand.
struct Operand {
  Operand(Val given) : value(given) {}      // NOLINT(google-explicit-constructor)
  Operand(double given) : number(given) {}  // NOLINT(google-explicit-constructor)
  Val value;
  double number = 0;
};

Val apply(const OpDef& op, Val x);
Val apply(const OpDef& op, Operand a, Operand b);
Val select(Val condition, Operand yes, Operand no);
Val cast(Val x, DType dtype);
/// ((a op b) op c) op …
Val combined(const OpDef& op, const Vals& parts);

inline Val operator-(Val x) { return apply(op::neg, x); }
inline Val operator+(Operand a, Operand b) { return apply(op::add, a, b); }
inline Val operator-(Operand a, Operand b) { return apply(op::sub, a, b); }
inline Val operator*(Operand a, Operand b) { return apply(op::mul, a, b); }
inline Val operator/(Operand a, Operand b) { return apply(op::div, a, b); }
inline Val operator&(Operand a, Operand b) { return apply(op::bit_and, a, b); }
inline Val operator|(Operand a, Operand b) { return apply(op::bit_or, a, b); }
inline Val operator^(Operand a, Operand b) { return apply(op::bit_xor, a, b); }
inline Val minimum(Operand a, Operand b) { return apply(op::min, a, b); }
inline Val maximum(Operand a, Operand b) { return apply(op::max, a, b); }
inline Val equal(Operand a, Operand b) { return apply(op::eq, a, b); }
inline Val less(Operand a, Operand b) { return apply(op::lt, a, b); }
inline Val less_equal(Operand a, Operand b) { return apply(op::le, a, b); }
inline Val logical_not(Val x) { return apply(op::bit_xor, x, 1); }
inline Val clamp(Val x, Operand low, Operand high) { return minimum(maximum(x, low), high); }
inline Val abs(Val x) { return apply(op::abs, x); }
inline Val exp(Val x) { return apply(op::exp, x); }
inline Val log(Val x) { return apply(op::log, x); }
inline Val sqrt(Val x) { return apply(op::sqrt, x); }
inline Val tanh(Val x) { return apply(op::tanh, x); }
inline Val floor(Val x) { return apply(op::floor, x); }
inline Val sigmoid(Val x) { return apply(op::sigmoid, x); }

// ---- Movement

Val reshape(Val x, const Shape& shape);
/// Adds leading axes of size 1.
Val with_rank(Val x, int64_t rank);
Val unsqueeze(Val x, int64_t axis);
Val squeeze(Val x, int64_t axis);
inline Val flatten(Val x) { return reshape(x, {x.count()}); }
/// Reshapes a vector to `rank`, with its elements along `axis` and size 1 on the other axes.
Val along_axis(Val vector, int64_t axis, int64_t rank);
Val transpose(Val x, const Ints& perm);
Val move_axis(Val x, int64_t from, int64_t to);
/// A symbolic size that is 1 when the program runs broadcasts too. In other ops, only a static 1 does.
Val broadcast(Val x, const Shape& shape);
/// Whether this is a broadcast of such a size.
bool broadcasts_at_run_time(const Node& node);
Val slice(Val x, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
inline Val reverse(Val x, int64_t axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }
Val concat(const Vals& parts, int64_t axis);
/// Negative amounts crop.
Val pad(Val x, const Shape& before, const Shape& after, Operand fill = 0.0);
Val pad_axis(Val x, int64_t axis, const Dim& before, const Dim& after, Operand fill = 0.0);
/// Negative indices count from the end; one out of range is an error when the program runs.
Val gather(Val x, Val indices, int64_t axis);
/// How scatter combines an update with the existing element. Tapes store these numbers.
enum class Combine : int64_t { replace, add, mul, min, max };
/// Combines updates[k] into x[indices[k]], in order of k.
Val scatter(Val x, Val indices, Val updates, Combine combine = Combine::replace);

// ---- Reductions. Reduced axes stay, with size 1.

Val reduce(const OpDef& op, Val x, Ints axes);
bool is_reduction(const OpDef& op);
/// The indices of the k largest or smallest elements along the last axis, best first. Ties go to the lower index.
Val top_k(Val x, const Dim& k, bool largest);

// ---- Linear algebra. Images are NHWC.

/// [..., m, k] × [..., k, n] with equal ranks, or × [k, n]. `bias` is [n]. u8 × i8 gives i32.
Val matmul(Val a, Val b, Val bias = {});

struct Window {
  Ints strides{1, 1};
  Ints dilations{1, 1};
  Shape pads{0, 0, 0, 0};  // top, bottom, left, right
};
/// Refuses a kernel size, stride or dilation outside 1..2^31 - 1.
void check_window_axis(int64_t kernel, int64_t stride, int64_t dilation);
/// Refuses a kernel with too many taps (positions) to be unrolled into nodes for each tap.
void require_few_taps(const Ints& kernel);
Window window_of(const Node& node);
Ints kernel_of(const Node& node);
/// Weights are [out, height, width, in / groups]. u8 × i8 gives i32, and pads with `pad_value`.
Val conv(Val x, Val weights, Val bias, const Window& window, int64_t groups, int64_t pad_value = 0);
/// Padding takes no part in the maximum or the average.
Val pool(const OpDef& op, Val x, const Ints& kernel, const Window& window);

// ---- Composites. Softmax and the norms work along the last axis.

inline Val softmax(Val x) { return x.builder().emit(op::softmax, {x}); }
/// A missing scale is ones, and a missing bias zeros.
Val layer_norm(Val x, double epsilon, Val scale = {}, Val bias = {});
Val rms_norm(Val x, double epsilon, Val scale = {});
/// Which rows of attention weights become zeros instead of NaN. Tapes and JSON models store these numbers.
enum class ZeroRows : int64_t { none, any_nan, wholly_masked };
/// softmax(scale · q kᵀ + mask) v, all [batch, heads, length, depth]. k and v may have fewer heads.
Val attention(Val q, Val k, Val v, Val mask, double scale, ZeroRows zero_rows = ZeroRows::none);
/// `weights` with zeros in each row where `mask` is -inf throughout.
Val zero_masked_rows(Val weights, Val mask);
/// Rounds x / scale to even, adds the zero point, and saturates to the zero point's type.
Val quantize(Val x, Val scale, Val zero_point);
Val dequantize(Val x, Val scale, Val zero_point);

/// `value` in every element.
Val filled(Builder& builder, DType dtype, const Shape& shape, double value);

}  // namespace ingot

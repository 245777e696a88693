// Convolutions and matrix products.
#include <algorithm>
#include <utility>

#include "backends/tosa/ops.h"

namespace ingot::tosa {
namespace {

DType accumulator_of(DType dtype) { return is_float(dtype) ? DType::f32 : sum_type(dtype); }

/// Beyond this, NPUs compute results that a stride then drops.
constexpr int64_t kLargestCheapStride = 3;
/// A tap takes an NPU as long for fewer channels as for this many.
constexpr int64_t kShallowChannels = 8;

/// Joins each `size` neighbours along the height (axis 1) or the width (axis 2) into the channels.
Ref space_to_depth(Ref x, int64_t axis, int64_t size) {
  const Ints shape = x.shape();
  if (axis == 2) return reshape(x, {shape[0], shape[1], shape[2] / size, size * shape[3]});
  const Ref bands = reshape(x, {shape[0] * shape[1] / size, size, shape[2], shape[3]});
  return reshape(transpose(bands, {0, 2, 1, 3}), {shape[0], shape[1] / size, shape[2], size * shape[3]});
}

/// Constant weights with `taps` along an axis, of which the given ones start at `first`. The others add nothing.
Ref with_taps(const Factor& weights, int64_t axis, int64_t first, int64_t taps) {
  const Tensor given = weights.stored.data().value_or(Tensor());
  Ints shape = given.shape();
  const int64_t inner = dense_strides(shape)[axis];
  const int64_t old_run = std::exchange(shape[axis], taps) * inner;
  Tensor padded(given.dtype(), shape);
  for (int64_t i = 0; i < padded.count(); ++i) {
    const int64_t within = i % (taps * inner) - first * inner;
    const bool is_given = within >= 0 && within < old_run;
    padded.set_integer(i, is_given ? given.integer(i / (taps * inner) * old_run + within) : weights.zero_point);
  }
  return weights.stored.builder().constant(padded);
}

/// Turns the stride along an axis into a stride of 1 over more channels.
void fold_stride(Factor& x, Factor& weights, Window& window, int64_t axis) {
  const int64_t stride = std::exchange(window.strides[axis - 1], 1);
  const auto whole = [&](int64_t size) { return (size + stride - 1) / stride; };
  Dim& before = window.pads[2 * axis - 2];
  Dim& after = window.pads[2 * axis - 1];
  const int64_t results = (x.stored.dim(axis) + before.value() + after.value() - weights.stored.dim(axis)) / stride + 1;
  const int64_t first_tap = whole(before.value()) * stride - before.value();
  const int64_t taps = whole(first_tap + weights.stored.dim(axis));
  const int64_t read = std::max<int64_t>(results + taps - 1 - whole(before.value()), 1);
  const int64_t length = std::min(whole(x.stored.dim(axis)), read);

  Ints filling(4, 0);
  filling[axis] = std::max<int64_t>(length * stride - x.stored.dim(axis), 0);
  const Ref padded = pad(x.stored, Ints(4, 0), filling, static_cast<double>(x.zero_point));
  x.stored = space_to_depth(slice(padded, axis, 0, length * stride), axis, stride);
  weights.stored = space_to_depth(with_taps(weights, axis, first_tap, taps * stride), axis, stride);
  before = whole(before.value());
  after = read - length;
}

/// Folds large strides, as of a transformer's patches or the frames of an STFT. So it does with an image's stride along
/// the width, where that is only a reshape and fills more of the NPU's multipliers.
void fold_strides(Factor& x, Factor& weights, Window& window) {
  for (const int64_t axis : {2, 1}) {
    const int64_t stride = window.strides[axis - 1];
    const int64_t size = x.stored.dim(axis);
    const bool is_shallow = axis == 2 && stride > 1 && size % stride == 0 &&
                            stride * x.stored.dim(3) <= kShallowChannels && weights.stored.dim(axis) > stride;
    const bool moves = size >= weights.stored.dim(axis) + stride && window.dilations[axis - 1] == 1;
    if (moves && (stride > kLargestCheapStride || is_shallow)) fold_stride(x, weights, window, axis);
  }
}

Ref convolve(Op op, Factor x, Factor weights, Ref bias, Window window) {
  if (op == Op::conv2d && weights.stored.data() && bias.device().fuses_rescales) fold_strides(x, weights, window);
  const int64_t first = op == Op::conv2d ? 1 : 0;
  return with_exact_window(
      x.stored, {weights.stored.dim(first), weights.stored.dim(first + 1)}, window, [&](Ref input, Fields fields) {
        fields.dilation = window.dilations;
        fields.accumulator = accumulator_of(input.dtype());
        return input.builder().emit(op, bias.dtype(),
                                    {input, weights.stored, bias, zero_point_of(x), zero_point_of(weights)}, fields);
      });
}

/// Rows `start` to `start + count` of the first axis.
Ref rows_of(Ref x, int64_t start, int64_t count) {
  const std::optional<Tensor> data = x.data();
  if (!data) return slice(x, 0, start, count);
  Ints shape = x.shape();
  shape[0] = count;
  const Ints strides = dense_strides(x.shape());
  return x.builder().constant(data->strided(shape, strides, start * strides[0]));
}

}  // namespace

Ref zero_point_of(const Factor& x) {
  return x.stored.builder().scalar(x.stored.dtype(), static_cast<double>(x.zero_point));
}

Ref with_exact_window(Ref x, const Ints& kernel, const Window& window, const std::function<Ref(Ref, Fields)>& emit) {
  Fields fields{.stride = window.strides, .pad = to_ints(window.pads)};
  Ints sizes;
  for (int64_t axis = 0; axis < 2; ++axis) {
    int64_t& stride = fields.stride[axis];
    int64_t& after = fields.pad[2 * axis + 1];
    const int64_t travel =
        x.dim(axis + 1) + fields.pad[2 * axis] + after - (kernel[axis] - 1) * window.dilations[axis] - 1;
    sizes.push_back(travel / stride + 1);
    after -= travel % stride;
    if (after < 0) x = slice(x, axis + 1, 0, x.dim(axis + 1) + std::exchange(after, 0));
    if (sizes[axis] == 1) stride = 1;
    if (stride > x.device().most_stride) stride = stride % 3 == 0 ? 3 : 2 - stride % 2;
  }
  x = emit(x, fields);
  for (int64_t axis = 0; axis < 2; ++axis)
    x = slice(x, axis + 1, 0, sizes[axis], window.strides[axis] / fields.stride[axis]);
  return x;
}

DType sum_type(DType dtype) { return dtype == DType::i8 ? DType::i32 : dtype == DType::i16 ? kInt48 : dtype; }

Ref conv(const Factor& x, const Factor& weights, Ref bias, const Window& window, int64_t groups) {
  if (groups == 1) return convolve(Op::conv2d, x, weights, bias, window);
  const Ints shape = weights.stored.shape();
  const int64_t outputs = shape[0] / groups;
  if (shape[3] == 1) {
    const Ref taps = transpose(reshape(weights.stored, {groups, outputs, shape[1], shape[2]}), {2, 3, 0, 1});
    return convolve(Op::depthwise_conv2d, x, {taps, weights.zero_point}, bias, window);
  }
  Refs parts;
  for (int64_t group = 0; group < groups; ++group) {
    const Factor input{slice(x.stored, 3, group * shape[3], shape[3]), x.zero_point};
    const Factor kernel{rows_of(weights.stored, group * outputs, outputs), weights.zero_point};
    parts.push_back(convolve(Op::conv2d, input, kernel, rows_of(bias, group * outputs, outputs), window));
  }
  // Integer sums stay in one CONCAT, even past the level's limit on operands, so that rescale() can move before it.
  // rescale() then concatenates the results within that limit.
  return is_float(bias.dtype()) || groups <= kLevelListSize
             ? concat(parts, 3)
             : bias.builder().emit(Op::concat, bias.dtype(), parts, {.axis = 3});
}

Ref fully_connected(const Factor& x, const Factor& rows, Ref bias) {
  Ints shape = x.stored.shape();
  const int64_t depth = std::exchange(shape.back(), rows.stored.dim(0));
  const Ref image =
      x.stored.rank() == 4 && shape[0] == 1 ? x.stored : reshape(x.stored, {1, 1, x.stored.count() / depth, depth});
  const Factor weights{reshape(rows.stored, {shape.back(), 1, 1, depth}), rows.zero_point};
  return reshape(conv({image, x.zero_point}, weights, bias, {}, 1), shape);
}

Ref matmul(const Factor& a, const Factor& b) {
  Ints left = a.stored.shape();
  Ints right = b.stored.shape();
  Ref x = a.stored;
  Ref y = b.stored;
  const int64_t depth = left.back();
  const int64_t batch_rank = std::ssize(right) - 2;
  if (element_count(std::span(right).first(batch_rank)) > 1) {
    for (int64_t axis = 0; axis < batch_rank; ++axis) left[axis] = right[axis] = std::max(left[axis], right[axis]);
    x = broadcast(x, left);
    y = broadcast(y, right);
  }
  const int64_t batches = y.count() / (depth * right.back());
  const Refs operands{reshape(x, {batches, x.count() / (batches * depth), depth}),
                      reshape(y, {batches, depth, right.back()}), zero_point_of(a), zero_point_of(b)};
  left.back() = right.back();
  return reshape(x.builder().emit(Op::matmul, accumulator_of(x.dtype()), operands), left);
}

}  // namespace ingot::tosa

// Convolutions, matrix products and pools.
#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/tosa/ops.h"
#include "core/eval/evaluator.h"

namespace ingot::tosa {
namespace {

Ref zero_point_of(const Factor& x) {
  return x.stored.builder().scalar(x.stored.dtype(), static_cast<double>(x.zero_point));
}

DType accumulator_of(DType dtype) { return is_float(dtype) ? DType::f32 : sum_type(dtype); }

/// Calls `emit` with a window that ends exactly at the end of the padded input, as TOSA requires. A stride that
/// the NPU lacks becomes a divisor of it, and the results between are dropped.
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
    if (x.builder().target().npu == Npu::ethos_u55 && stride > kEthosU55Stride)
      stride = stride % 3 == 0 ? 3 : 2 - stride % 2;
  }
  x = emit(x, fields);
  for (int64_t axis = 0; axis < 2; ++axis)
    x = slice(x, axis + 1, 0, sizes[axis], window.strides[axis] / fields.stride[axis]);
  return x;
}

Ref convolve(Op op, const Factor& x, const Factor& weights, Ref bias, const Window& window) {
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

bool has_pool_operator(const Node& pool, const Target& target) {
  const Window window = window_of(pool);
  const Ints kernel = kernel_of(pool);
  const Ints pads = to_ints(window.pads);
  const bool is_padded_average = pool.is(op::avg_pool) && std::ranges::max(pads) > 0;
  if (target.npu == Npu::ethos_u55 && is_padded_average && std::ranges::max(kernel) > kEthosU55PaddedAverage)
    return false;
  return window.dilations == Ints{1, 1} && std::max(pads[0], pads[1]) < kernel[0] &&
         std::max(pads[2], pads[3]) < kernel[1];
}

Ref max_pool(Ref x, const Node& pool) {
  const Window window = window_of(pool);
  const Ints kernel = kernel_of(pool);
  const DType dtype = x.dtype();
  if (has_pool_operator(pool, x.builder().target())) {
    return with_exact_window(x, kernel, window, [&](Ref input, Fields fields) {
      fields.kernel = kernel;
      return x.builder().emit(Op::max_pool2d, dtype, {input}, fields);
    });
  }
  // Takes the maximum over one slice for each tap, first along the height and then along the width.
  const Ints pads = to_ints(window.pads);
  x = pad(x, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0},
          is_float(dtype) ? -INFINITY : static_cast<double>(lowest_integer(dtype)));
  for (int64_t axis = 0; axis < 2; ++axis) {
    Ref largest;
    for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
      const Ref taken =
          slice(x, axis + 1, tap * window.dilations[axis], pool.type().shape[axis + 1].value(), window.strides[axis]);
      const Ref comparable = is_float(dtype) ? taken : cast(taken, DType::i32);
      largest = largest ? apply(Op::maximum, largest, comparable) : comparable;
    }
    x = is_float(dtype) ? largest : rescale(largest, 0, std::array{1.0}, dtype, 0);
  }
  return x;
}

Ref average_pool(const Factor& x, const Node& pool) {
  return with_exact_window(x.stored, kernel_of(pool), window_of(pool), [&](Ref input, Fields fields) {
    fields.kernel = kernel_of(pool);
    fields.accumulator = is_float(input.dtype()) ? DType::f32 : DType::i32;
    return input.builder().emit(Op::avg_pool2d, input.dtype(), {input, zero_point_of(x), zero_point_of(x)}, fields);
  });
}

Ref window_sums(const Factor& x, const Node& pool) {
  GraphBuilder& builder = x.stored.builder();
  const DType dtype = x.stored.dtype();
  const Ints kernel = kernel_of(pool);
  const int64_t channels = x.stored.dim(3);
  const Ref ones =
      broadcast(builder.scalar(is_float(dtype) ? dtype : DType::i8, 1, 4), {channels, kernel[0], kernel[1], 1});
  return conv(x, {ones}, builder.constant(Tensor(sum_type(dtype), {channels})), window_of(pool), channels);
}

Tensor window_shares(const Node& pool) {
  Builder builder;
  const Shape& image = pool.input_type(0).shape;
  const Ints kernel = kernel_of(pool);
  const Val counts = conv(filled(builder, DType::f32, {1, image[1], image[2], 1}, 1),
                          filled(builder, DType::f32, {1, kernel[0], kernel[1], 1}, 1), {}, window_of(pool), 1);
  return evaluate(builder.finish({1 / counts}, {""}), {})[0];
}

}  // namespace ingot::tosa

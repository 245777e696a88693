#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/tosa/ops.h"
#include "core/eval/evaluator.h"

namespace ingot::tosa {
namespace {

/// Whether the window is one that TOSA's pools have.
bool is_plain_window(const Ints& kernel, const Window& window) {
  const Ints pads = to_ints(window.pads);
  return window.dilations == Ints{1, 1} && std::max(pads[0], pads[1]) < kernel[0] &&
         std::max(pads[2], pads[3]) < kernel[1];
}

bool fits_device(const Ints& kernel, const Device& device) {
  return kernel[0] <= device.most_pool_height && kernel[0] * kernel[1] <= device.most_extent;
}

Ref padded_with_lowest(Ref x, Window& window) {
  const Ints pads = to_ints(std::exchange(window.pads, Shape(4, 0)));
  return pad(x, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0},
             is_float(x.dtype()) ? -INFINITY : static_cast<double>(lowest_integer(x.dtype())));
}

Ref one_max_pool(Ref x, const Ints& kernel, const Window& window) {
  return with_exact_window(x, kernel, window, [&](Ref input, Fields fields) {
    fields.kernel = kernel;
    return x.builder().emit(Op::max_pool2d, x.dtype(), {input}, fields);
  });
}

/// Takes the maximum over one slice for each tap, first along the height and then along the width.
Ref max_of_slices(Ref x, const Ints& kernel, Window window) {
  const DType dtype = x.dtype();
  x = padded_with_lowest(x, window);
  for (int64_t axis = 0; axis < 2; ++axis) {
    const int64_t size = (x.dim(axis + 1) - (kernel[axis] - 1) * window.dilations[axis] - 1) / window.strides[axis] + 1;
    Ref largest;
    for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
      const Ref taken = slice(x, axis + 1, tap * window.dilations[axis], size, window.strides[axis]);
      const Ref comparable = is_float(dtype) ? taken : cast(taken, DType::i32);
      largest = largest ? apply(Op::maximum, largest, comparable) : comparable;
    }
    x = is_float(dtype) ? largest : rescale(largest, 0, std::array{1.0}, dtype, 0);
  }
  return x;
}

}  // namespace

Ints take_first_pool(Ref x, Ints& kernel, Window& window) {
  Ints first{1, 1};
  for (int64_t axis = 0; axis < 2; ++axis) {
    int64_t& stride = window.strides[axis];
    const bool is_plain = window.dilations[axis] == 1 && window.pads[2 * axis] == 0 && window.pads[2 * axis + 1] == 0;
    if (!is_plain || stride <= x.device().most_stride || x.dim(axis + 1) < kernel[axis] + stride) continue;
    for (const int64_t factor : {2, 3}) {
      if (stride % factor == 0 && kernel[axis] % factor == 0) first[axis] = factor;
    }
    stride /= first[axis];
    kernel[axis] /= first[axis];
  }
  return first;
}

Ref max_pool(Ref x, const Node& pool) {
  Window window = window_of(pool);
  Ints kernel = kernel_of(pool);
  if (!is_plain_window(kernel, window)) return max_of_slices(x, kernel, window);
  for (Ints first; (first = take_first_pool(x, kernel, window)) != Ints{1, 1};)
    x = one_max_pool(x, first, {.strides = first});
  // The maxima of overlapping windows are the maxima of a larger one.
  while (!fits_device(kernel, x.device())) {
    const int64_t most = x.device().most_pool_height;
    const Ints first{std::min(kernel[0], most), std::min(kernel[1], most)};
    x = one_max_pool(padded_with_lowest(x, window), first, {});
    kernel = {kernel[0] - first[0] + 1, kernel[1] - first[1] + 1};
  }
  return one_max_pool(x, kernel, window);
}

bool has_average_operator(const Node& pool, const Device& device) {
  const Window window = window_of(pool);
  const Ints kernel = kernel_of(pool);
  return is_plain_window(kernel, window) && fits_device(kernel, device) &&
         (window.pads == Shape(4, 0) || std::ranges::max(kernel) <= device.most_padded_average);
}

Ref average_pool(const Factor& x, const Node& pool) {
  return with_exact_window(x.stored, kernel_of(pool), window_of(pool), [&](Ref input, Fields fields) {
    fields.kernel = kernel_of(pool);
    fields.accumulator = is_float(input.dtype()) ? DType::f32 : DType::i32;
    return input.builder().emit(Op::avg_pool2d, input.dtype(), {input, zero_point_of(x), zero_point_of(x)}, fields);
  });
}

Ref window_sums(const Factor& x, const Ints& kernel, const Window& window) {
  GraphBuilder& builder = x.stored.builder();
  const DType dtype = x.stored.dtype();
  const int64_t channels = x.stored.dim(3);
  const Ref ones =
      broadcast(builder.scalar(is_float(dtype) ? dtype : DType::i8, 1, 4), {channels, kernel[0], kernel[1], 1});
  return conv(x, {ones}, builder.constant(Tensor(sum_type(dtype), {channels})), window, channels);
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

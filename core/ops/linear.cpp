// Matrix products, convolution and pooling.
#include <algorithm>
#include <cmath>

#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

/// The reference evaluator takes seconds for this many multiply-adds, or taps of a pool.
constexpr double kMaxFoldedProducts = 0x1p31, kMaxFoldedPoolTaps = 0x1p26;

/// The most steps that the node can take, if each element of its result takes `steps_each`.
double most_steps(const Node& node, const Dim& steps_each) {
  return static_cast<double>(product(node.type().shape).bounds().max) * static_cast<double>(steps_each.bounds().max);
}

bool is_slow_matmul(const Node& node) { return most_steps(node, node.input_type(0).shape.back()) > kMaxFoldedProducts; }

bool is_slow_conv(const Node& node) {
  return most_steps(node, product(node.input_type(1).shape, 1)) > kMaxFoldedProducts;
}

bool is_slow_pool(const Node& node) {
  return most_steps(node, product(to_shape(kernel_of(node)))) > kMaxFoldedPoolTaps;
}

/// Also checks the bias, if there is one.
DType product_dtype(const Node& node, const Dim& columns, Constraints& constraints) {
  const DType a = node.input_type(0).dtype;
  const DType b = node.input_type(1).dtype;
  const bool widening = a == DType::u8 && b == DType::i8;
  if (!widening && (a != b || a == DType::boolean)) invalid("cannot multiply {} by {}", name_of(a), name_of(b));
  // bf16 operands with an f32 bias keep their f32 sums.
  const bool keeps_sums = a == DType::bf16 && node.inputs.size() > 2 && node.input_type(2).dtype == DType::f32;
  const DType result = widening ? DType::i32 : keeps_sums ? DType::f32 : a;
  if (node.inputs.size() > 2) {
    const Type& bias = node.input_type(2);
    if (bias.dtype != result || bias.rank() != 1)
      invalid("expected a bias of {}[{}], found {}", name_of(result), columns.text(), bias.text());
    constraints.equal(bias.shape[0], columns, "the sizes of the bias and the output channels");
  }
  return result;
}

/// A sum of products: in double for floats, wrapping for integers.
class Dot {
 public:
  Dot(const Evaluation& e, int64_t column) : a_(e.inputs[0]), b_(e.inputs[1]), is_real_(is_float(a_.dtype())) {
    if (e.inputs.size() < 3) return;
    real_ = e.inputs[2].real(column);
    bits_ = e.inputs[2].integer(column);
  }
  void add(int64_t in_a, int64_t in_b) {
    if (is_real_) {
      real_ += a_.real(in_a) * b_.real(in_b);
    } else {
      add_integer(a_.integer(in_a), in_b);
    }
  }
  void add_integer(int64_t a, int64_t in_b) { bits_ += static_cast<uint64_t>(a) * b_.integer(in_b); }
  void store(Tensor& result, int64_t index) const {
    is_real_ ? result.set_real(index, real_) : result.set_integer(index, static_cast<int64_t>(bits_));
  }

 private:
  const Tensor& a_;
  const Tensor& b_;
  bool is_real_;
  double real_ = 0;
  uint64_t bits_ = 0;
};

Types infer_matmul(const Node& node, Constraints& constraints) {
  const Shape& a = node.input_type(0).shape;
  const Shape& b = node.input_type(1).shape;
  if (a.size() < 2 || (b.size() != 2 && b.size() != a.size()))
    invalid("cannot multiply {} by {}", to_text(a), to_text(b));
  if (a.back() != b.end()[-2]) {
    constraints.equal(a.back(), b.end()[-2], fmt::format("the inner sizes of {} and {}", to_text(a), to_text(b)));
  }
  Shape shape(a.begin(), a.end() - 2);
  if (b.size() > 2) shape = broadcast_shapes(shape, {b.begin(), b.end() - 2}, constraints);
  shape.insert(shape.end(), {a.end()[-2], b.back()});
  return {{product_dtype(node, b.back(), constraints), shape}};
}

Tensor evaluate_matmul(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const int64_t depth = e.inputs[0].shape().back();
  const int64_t columns = result.shape().back();
  Ints a_strides = broadcast_strides(e.inputs[0].shape());
  Ints b_strides = broadcast_strides(e.inputs[1].shape());
  b_strides.insert(b_strides.begin(), a_strides.size() - b_strides.size(), 0);
  a_strides.back() = 0;
  b_strides.end()[-2] = 0;
  StridedCursor row(result.shape(), a_strides);
  StridedCursor column(result.shape(), b_strides);
  for (int64_t i = 0; i < result.count(); ++i, row.advance(), column.advance()) {
    Dot dot(e, i % columns);
    for (int64_t k = 0; k < depth; ++k) dot.add(row.offset() + k, column.offset() + k * columns);
    dot.store(result, i);
  }
  return result;
}

Shape windowed_shape(const Node& node, Constraints& constraints) {
  Shape shape = node.input_type(0).shape;
  if (shape.size() != 4) invalid("expected an image of rank 4, found {}", to_text(shape));
  const Window window = window_of(node);
  const Ints kernel = kernel_of(node);
  for (size_t axis = 0; axis < 2; ++axis) {
    check_window_axis(kernel.at(axis), window.strides.at(axis), window.dilations.at(axis));
    constraints.at_most(0, min(window.pads.at(2 * axis), window.pads.at(2 * axis + 1)), "padding cannot be negative");
    const Dim padded = shape[axis + 1] + window.pads[2 * axis] + window.pads[2 * axis + 1];
    const Dim reach = Dim(kernel[axis] - 1) * window.dilations[axis] + 1;
    constraints.at_most(reach, padded, "the window is larger than the padded input");
    shape[axis + 1] = floor_div(padded - reach, window.strides[axis]) + 1;
  }
  return shape;
}

/// For each output pixel, lists the input pixel under each tap of the window, or -1 for padding.
void for_each_window(const Evaluation& e, const std::function<void(int64_t, const Ints&)>& visit) {
  const Ints& in = e.inputs[0].shape();
  const Ints out = e.output_shape();
  const Window window = window_of(e.node);
  const Ints pads = e.sizes(window.pads);
  const Ints kernel =
      e.node.is(op::conv) ? Ints{e.inputs[1].shape()[1], e.inputs[1].shape()[2]} : e.node.ints("kernel");
  Ints taps(kernel[0] * kernel[1]);
  for (int64_t pixel = 0; pixel < out[0] * out[1] * out[2]; ++pixel) {
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      const int64_t y = pixel / out[2] % out[1] * window.strides[0] + tap / kernel[1] * window.dilations[0] - pads[0];
      const int64_t x = pixel % out[2] * window.strides[1] + tap % kernel[1] * window.dilations[1] - pads[2];
      const bool inside = y >= 0 && y < in[1] && x >= 0 && x < in[2];
      taps[tap] = inside ? (pixel / (out[1] * out[2]) * in[1] + y) * in[2] + x : -1;
    }
    visit(pixel, taps);
  }
}

Types infer_conv(const Node& node, Constraints& constraints) {
  const Shape& weights = node.input_type(1).shape;
  if (weights.size() != 4) invalid("expected weights of rank 4, found {}", to_text(weights));
  Shape shape = windowed_shape(node, constraints);
  const int64_t groups = node.integer("groups");
  if (groups < 1 || weights[0].value() % groups != 0)
    invalid("{} output channels do not make {} groups", weights[0].text(), groups);
  constraints.equal(shape[3], weights[3] * groups, "the channels of the input and of the weights");
  shape[3] = weights[0];
  return {{product_dtype(node, weights[0], constraints), shape}};
}

Tensor evaluate_conv(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const int64_t channels = e.inputs[0].shape()[3];
  const int64_t outputs = result.shape()[3];
  const int64_t depth = e.inputs[1].shape()[3];
  const int64_t per_group = outputs / e.node.integer("groups");
  const int64_t pad_value = e.node.integer("pad_value");
  for_each_window(e, [&](int64_t pixel, const Ints& taps) {
    for (int64_t output = 0; output < outputs; ++output) {
      Dot dot(e, output);
      int64_t weight = output * std::ssize(taps) * depth;
      for (const int64_t tap : taps) {
        for (int64_t k = 0; k < depth; ++k, ++weight) {
          tap < 0 ? dot.add_integer(pad_value, weight)
                  : dot.add(tap * channels + output / per_group * depth + k, weight);
        }
      }
      dot.store(result, pixel * outputs + output);
    }
  });
  return result;
}

Types infer_pool(const Node& node, Constraints& constraints) {
  const DType dtype = node.input_type(0).dtype;
  if (node.is(op::avg_pool) && !is_float(dtype)) invalid("avg_pool is not defined for {}", name_of(dtype));
  return {{dtype, windowed_shape(node, constraints)}};
}

Tensor evaluate_pool(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const int64_t channels = result.shape()[3];
  const bool average = e.node.is(op::avg_pool);
  for_each_window(e, [&](int64_t pixel, const Ints& taps) {
    const auto inside = static_cast<double>(std::ssize(taps) - std::ranges::count(taps, -1));
    for (int64_t channel = 0; channel < channels; ++channel) {
      double total = average ? 0 : -INFINITY;
      for (const int64_t tap : taps) {
        if (tap < 0) continue;
        const double value = e.inputs[0].real(tap * channels + channel);
        total = average ? total + value : std::isnan(value) || value > total ? value : total;
      }
      result.set_real(pixel * channels + channel, average ? total / inside : total);
    }
  });
  return result;
}

OpDef pooling(std::string_view name) {
  return {.name = name,
          .attributes = {"strides", "dilations", "pads", "kernel"},
          .infer = infer_pool,
          .evaluate = evaluate_pool,
          .is_too_slow_to_fold = is_slow_pool};
}

Attributes window_attributes(const Window& window, const Attributes& others) {
  Attributes attributes{{"strides", window.strides}, {"dilations", window.dilations}, {"pads", window.pads}};
  attributes.insert(attributes.end(), others.begin(), others.end());
  return attributes;
}

Vals with_bias(Val a, Val b, Val bias) { return bias ? Vals{a, b, bias} : Vals{a, b}; }

}  // namespace

namespace op {

const OpDef matmul{.name = "matmul",
                   .min_inputs = 2,
                   .max_inputs = 3,
                   .infer = infer_matmul,
                   .evaluate = evaluate_matmul,
                   .is_too_slow_to_fold = is_slow_matmul};

const OpDef conv{.name = "conv",
                 .min_inputs = 2,
                 .max_inputs = 3,
                 .attributes = {"strides", "dilations", "pads", "groups", "pad_value"},
                 .infer = infer_conv,
                 .evaluate = evaluate_conv,
                 .is_too_slow_to_fold = is_slow_conv};

const OpDef max_pool = pooling("max_pool");
const OpDef avg_pool = pooling("avg_pool");

}  // namespace op

void check_window_axis(int64_t kernel, int64_t stride, int64_t dilation) {
  const auto [least, most] = std::minmax({kernel, stride, dilation});
  if (least < 1) invalid("kernel sizes, strides and dilations must be at least 1");
  if (most > INT32_MAX) invalid("a kernel size, stride or dilation is past the limit of 2^31 - 1");
}

void require_few_taps(const Ints& kernel) {
  constexpr int64_t kMaxTaps = 1 << 16;
  if (element_count(kernel) > kMaxTaps)
    unsupported("its window of {} is past the limit of {} taps", to_text(kernel), kMaxTaps);
}

Window window_of(const Node& node) { return {node.ints("strides"), node.ints("dilations"), node.dims("pads")}; }

Ints kernel_of(const Node& node) {
  if (!node.is(op::conv)) return node.ints("kernel");
  return {node.input_type(1).shape[1].value(), node.input_type(1).shape[2].value()};
}

Val matmul(Val a, Val b, Val bias) { return a.builder().emit(op::matmul, with_bias(a, b, bias)); }

Val conv(Val x, Val weights, Val bias, const Window& window, int64_t groups, int64_t pad_value) {
  return x.builder().emit(op::conv, with_bias(x, weights, bias),
                          window_attributes(window, {{"groups", groups}, {"pad_value", pad_value}}));
}

Val pool(const OpDef& op, Val x, const Ints& kernel, const Window& window) {
  return x.builder().emit(op, {x}, window_attributes(window, {{"kernel", kernel}}));
}

}  // namespace ingot

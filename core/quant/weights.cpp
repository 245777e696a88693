#include <algorithm>

#include "core/ops/ops.h"
#include "core/quant/calibration.h"
#include "core/support/fail.h"

namespace ingot::quant {
namespace {

/// The largest magnitude of a quantized bias. It leaves room for the sums in an i32 accumulator.
constexpr double kLargestBias = 1 << 29;

float rounded(float weight, float per_step, float top) { return std::rint(std::clamp(weight * per_step, -top, top)); }

/// The scale with the least squared error. With few levels, clipping the largest weights gives less error overall.
double least_error_scale(std::span<const float> row, double widest, float top) {
  double best = widest;
  double least = INFINITY;
  for (int percent = 100; percent >= 40; percent -= 4) {
    const double scale = widest * percent / 100;
    double error = 0;
    for (const float weight : row)
      error += std::pow(rounded(weight, static_cast<float>(1 / scale), top) * scale - weight, 2);
    if (error < least) std::tie(best, least) = std::pair(scale, error);
  }
  return best;
}

/// The scale of one output channel.
double scale_for_row(std::span<const float> row, double bias, float top, const WeightRequest& request) {
  float largest = 0;
  bool is_finite = std::isfinite(bias);
  for (const float weight : row) {
    largest = std::max(largest, std::fabs(weight));
    is_finite = is_finite && std::isfinite(weight);
  }
  if (!is_finite) unsupported("its weights hold an infinity or NaN, which no integer stands for");
  const double scale = request.bits == 4 && largest > 0 ? least_error_scale(row, largest / top, top) : largest / top;
  return static_cast<float>(
      std::max({scale, request.least_scale, std::fabs(bias) / (request.input_scale * kLargestBias), 1e-30}));
}

/// Takes the mean error of the rounded weights off the bias.
void correct_bias(IntegerWeights& weights, const Tensor& exact, int64_t groups, const Statistics& input) {
  const std::vector<Statistics::Channel> seen = input.channels();
  const int64_t outputs = exact.shape()[0];
  const int64_t length = exact.shape()[1];
  const int64_t depth = std::ssize(seen) / groups;
  for (int64_t output = 0; output < outputs; ++output) {
    const Statistics::Channel* channels = &seen[output / (outputs / groups) * depth];
    for (int64_t tap = output * length; tap < (output + 1) * length; tap += depth) {
      for (int64_t k = 0; k < depth; ++k) {
        const double error =
            weights.rows.data<int8_t>()[tap + k] * weights.scales[output] - exact.data<float>()[tap + k];
        weights.bias[output] -= error * channels[k].mean;
      }
    }
  }
}

}  // namespace

bool has_float_weights(const Node& node) {
  if (!node.is(op::conv) && !(node.is(op::matmul) && node.input_type(1).rank() == 2)) return false;
  const auto is_constant = [](const Value* value) { return produced_by(value, op::constant) != nullptr; };
  return node.type().dtype == DType::f32 && product(node.input_type(1).shape) != 0 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
}

Tensor weight_rows(const Node& product, const Tensor& weights) {
  if (weights.dtype() != DType::f32)
    return weight_rows(product, Tensor::of_reals(DType::f32, weights.shape(), weights.reals()));
  if (product.is(op::matmul)) return weights.transposed(Ints{1, 0});
  return weights.reshaped({weights.shape()[0], weights.count() / weights.shape()[0]});
}

IntegerWeights quantize_weights(const Node& product, const Tensor& weights, std::vector<double> bias,
                                const WeightRequest& request) {
  const Tensor rows = weight_rows(product, weights);
  const int64_t outputs = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  bias.resize(outputs);
  IntegerWeights result{Tensor(request.bits == 4 ? DType::i4 : DType::i8, rows.shape()), {}, std::move(bias)};
  const auto top = static_cast<float>(highest_integer(result.rows.dtype()));
  const auto* exact = rows.data<float>();
  for (int64_t output = 0; output < outputs; ++output)
    result.scales.push_back(
        scale_for_row(std::span(exact + output * length, length), result.bias[output], top, request));

  const bool corrects_bias =
      request.input != nullptr && product.input_type(0).shape.back() == std::ssize(request.input->channels());
  auto* stored = result.rows.mutable_data<int8_t>();
  if (request.moments != nullptr) {
    std::ranges::copy(request.moments->round(rows, result.scales, top, corrects_bias), stored);
  } else {
    for (int64_t i = 0; i < rows.count(); ++i)
      stored[i] = static_cast<int8_t>(rounded(exact[i], static_cast<float>(1 / result.scales[i / length]), top));
  }
  if (corrects_bias) correct_bias(result, rows, product.is(op::conv) ? product.integer("groups") : 1, *request.input);
  return result;
}

}  // namespace ingot::quant

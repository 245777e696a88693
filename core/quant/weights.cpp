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

IntegerWeights quantize_weights(const Node& product, const Tensor& weights, std::vector<double> bias, int bits,
                                double input_scale, const Statistics* input) {
  const Tensor rows = weight_rows(product, weights);
  const int64_t outputs = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  const int64_t depth = product.is(op::conv) ? weights.shape()[3] : length;
  const int64_t groups = product.is(op::conv) ? product.integer("groups") : 1;
  std::vector<Statistics::Channel> seen = input != nullptr ? input->channels() : std::vector<Statistics::Channel>();
  if (std::ssize(seen) != depth * groups) seen.assign(depth * groups, {});
  bias.resize(outputs);

  IntegerWeights result{Tensor(bits == 4 ? DType::i4 : DType::i8, rows.shape()), {}, std::move(bias)};
  const auto top = static_cast<float>(highest_integer(result.rows.dtype()));
  for (int64_t output = 0; output < outputs; ++output) {
    const std::span row(rows.data<float>() + output * length, length);
    float largest = 0;
    bool is_finite = std::isfinite(result.bias[output]);
    for (const float weight : row) {
      largest = std::max(largest, std::fabs(weight));
      is_finite = is_finite && std::isfinite(weight);
    }
    if (!is_finite) unsupported("its weights hold an infinity or NaN, which no integer stands for");
    double scale = bits == 4 && largest > 0 ? least_error_scale(row, largest / top, top) : largest / top;
    scale = static_cast<float>(std::max({scale, std::fabs(result.bias[output]) / (input_scale * kLargestBias), 1e-30}));

    const auto per_step = static_cast<float>(1 / scale);
    const Statistics::Channel* channels = &seen[output / (outputs / groups) * depth];
    int8_t* stored = result.rows.mutable_data<int8_t>() + output * length;
    double drift = 0;
    for (int64_t tap = 0; tap < length; tap += depth) {
      for (int64_t k = 0; k < depth; ++k) {
        stored[tap + k] = static_cast<int8_t>(rounded(row[tap + k], per_step, top));
        drift += (stored[tap + k] * scale - row[tap + k]) * channels[k].mean;
      }
    }
    result.bias[output] -= drift;
    result.scales.push_back(scale);
  }
  return result;
}

}  // namespace ingot::quant

// The quantizer's decisions: the range of each activation, and the integer weights of each product.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "core/quant/moments.h"
#include "core/quant/options.h"
#include "core/quant/samples.h"

namespace ingot::quant {

/// Runs the samples and keeps statistics of each computed value. The module must outlive this.
class Calibration {
 public:
  /// `adapts_rounding` also keeps the moments of each product's input.
  Calibration(const Module& module, const Samples& samples, const Host& host, std::string_view stage,
              bool adapts_rounding = false);

  /// Null for a constant, or a value inside a region.
  [[nodiscard]] const Statistics* find(const Value* value) const;
  /// The range that a grid of `dtype` should cover.
  [[nodiscard]] Range range(const Value* value, DType dtype, const Options& options) const;
  /// Null unless they were kept.
  [[nodiscard]] const InputMoments* moments(const Node& product) const;

 private:
  const Module& module_;
  std::unordered_map<const Node*, InputMoments> moments_;
  std::unordered_map<const Value*, Statistics> statistics_;
};

/// Whether this is a conv, or a matmul by a matrix, with float constants for weights and bias.
bool has_float_weights(const Node& node);
/// The weights of a conv or matmul, as f32 with a row for each output channel.
Tensor weight_rows(const Node& product, const Tensor& weights);

/// Rescales channels between layers so that one scale suits them all, by cross-layer equalization and outlier
/// smoothing. The module computes the same function afterwards.
Module balance_channels(const Module& module, const Samples& samples, const Host& host, const Options& options);

/// Symmetric, with a scale for each output channel.
struct IntegerWeights {
  Tensor rows;  // i8 or i4, a row for each output channel
  std::vector<double> scales;
  std::vector<double> bias;
};

struct WeightRequest {
  int bits = 8;
  /// That of the product's input. It keeps the bias within an i32 accumulator.
  double input_scale = 1;
  /// With the input's statistics, the bias makes up for the mean error of the rounded weights.
  const Statistics* input = nullptr;
  /// With these, each weight makes up for the errors of those that were rounded before it.
  const InputMoments* moments = nullptr;
  /// No channel gets a finer scale. Smaller integers compress better.
  double least_scale = 0;
};

IntegerWeights quantize_weights(const Node& product, const Tensor& weights, std::vector<double> bias,
                                const WeightRequest& request);

struct QuantizedProducts {
  Module module;
  /// For measuring accuracy: the float module after balancing, the results of its convs and matmuls, and a quantized
  /// module that outputs those results.
  Module reference;
  std::vector<const Value*> products;
  Module probes;
};

/// Puts quantize and dequantize before each conv and matmul with weights, which the CPU then runs in integers.
/// `saves_memory` also rounds what pools read, and gives all readers of a rounded value that form of it.
QuantizedProducts quantize_products(const Module& module, const Samples& samples, const Host& host,
                                    const Options& options, bool saves_memory = false);

}  // namespace ingot::quant

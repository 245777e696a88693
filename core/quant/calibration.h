// The quantizer's decisions: the range of each activation, and the integer weights of each product.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "core/quant/samples.h"
#include "core/quant/statistics.h"

namespace ingot::quant {

/// Settings for the source nodes whose names match `pattern`, in which * stands for any text.
struct Override {
  std::string pattern;
  std::optional<RangeMethod> method = {};
  std::optional<Range> range = {};
  std::optional<int> weight_bits = {};
  /// Keeps the result wider than 8 bits where its readers allow that. On the CPU, the node stays float.
  bool precise = false;
};

struct Options {
  RangeMethod method = RangeMethod::min_max;
  double percentile = 99.99;
  int weight_bits = 8;
  bool equalize = true, smooth = true, correct_bias = true;
  std::vector<Override> overrides = {};

  /// All matching overrides, merged. Later ones win.
  [[nodiscard]] Override override_for(const Node* node) const;
  /// Refuses an override that matches no node.
  void check_overrides(const Module& module) const;
};

using Runner = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// How samples are run.
struct Host {
  std::function<Runner(const Module&)> make_runner;
  std::function<void(std::string_view stage, int64_t done, int64_t total)> progress = {};
};

/// Runs the samples and keeps statistics of each computed value. The module must outlive this.
class Calibration {
 public:
  Calibration(const Module& module, const Samples& samples, const Host& host, std::string_view stage);

  /// Null for a constant, or a value inside a region.
  [[nodiscard]] const Statistics* find(const Value* value) const;
  /// The range that a grid of `dtype` should cover.
  [[nodiscard]] Range range(const Value* value, DType dtype, const Options& options) const;

 private:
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

/// `input` is what calibration saw of the product's input, if anything. With it, the bias makes up for the
/// mean error of the rounded weights. `input_scale` keeps the bias within an i32 accumulator.
IntegerWeights quantize_weights(const Node& product, const Tensor& weights, std::vector<double> bias, int bits,
                                double input_scale, const Statistics* input);

struct QuantizedProducts {
  Module module;
  /// For measuring accuracy: the float module after balancing, the results of its convs and matmuls, and a quantized
  /// module that outputs those results.
  Module reference;
  std::vector<const Value*> products;
  Module probes;
};

/// Puts quantize and dequantize before each conv and matmul with weights, which the CPU then runs in integers.
QuantizedProducts quantize_products(const Module& module, const Samples& samples, const Host& host,
                                    const Options& options);

}  // namespace ingot::quant

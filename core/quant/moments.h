// Error-aware rounding of weights. A product's inputs are correlated, so the error of one rounded weight can be made up
// for by those that are rounded after it. This is GPTQ's method, on blocks of neighbouring inputs.
#pragma once

#include "core/ir/graph.h"

namespace ingot::quant {

/// The covariance of the numbers that a conv or a matmul multiplies by one row of its weights.
class InputMoments {
 public:
  static bool suit(const Node& node);
  /// The node must outlive this.
  explicit InputMoments(const Node& product);

  /// Adds at most `windows` of the input's windows. Its content decides which, so the order of samples does not matter.
  void observe(const Tensor& input, int64_t windows);

  /// Rounds f32 `rows`, each in steps of its scale, to integers of at most `top`. With `ignores_mean` the mean error
  /// is left for the bias to cancel.
  [[nodiscard]] std::vector<int8_t> round(const Tensor& rows, const std::vector<double>& scales, float top,
                                          bool ignores_mean) const;

 private:
  /// Neighbouring inputs of one group, which start at `first` among those of all groups.
  struct Block {
    int64_t first, size;
    /// The lower triangle, in rows of `size`.
    std::vector<double> products;
  };

  /// Writes the inputs that make result `position`, group by group, `stride` apart.
  void read_window(const Tensor& input, int64_t position, float* numbers, int64_t stride) const;
  [[nodiscard]] Ints result_sizes(const Tensor& input) const;
  /// Row j says how much of weight j's error each earlier weight of the block takes over.
  [[nodiscard]] std::vector<float> feedback(const Block& block, bool ignores_mean) const;

  const Node& product_;
  int64_t groups_, length_, windows_ = 0;
  std::vector<Block> blocks_;
  std::vector<double> sums_;
  /// The last result of round(), since a search asks for the same one many times.
  mutable std::pair<std::vector<double>, std::vector<int8_t>> last_;
};

}  // namespace ingot::quant

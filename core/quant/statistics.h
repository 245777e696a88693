// Statistics of a tensor over all samples, in a fixed amount of memory, and the ranges chosen from them.
#pragma once

#include <cmath>
#include <vector>

#include "core/base/tensor.h"
#include "core/support/range.h"

namespace ingot::quant {

/// Quantization parameters. A stored integer stands for the real number scale × (stored − zero_point).
struct Grid {
  DType dtype = DType::i8;
  double scale = 1;
  int64_t zero_point = 0;

  bool operator==(const Grid&) const = default;
  /// The finest grid that holds `range` and zero. Only 8-bit grids have a zero point.
  static Grid covering(Range range, DType dtype);
  /// The nearest stored value, saturated.
  [[nodiscard]] int64_t store(double real) const;
  [[nodiscard]] double real(double stored) const { return scale * (stored - static_cast<double>(zero_point)); }
};

enum class RangeMethod { min_max, percentile, mse };
inline constexpr const char* kRangeMethodNames[] = {"minmax", "percentile", "mse"};
constexpr const char* name_of(RangeMethod method) { return kRangeMethodNames[static_cast<int>(method)]; }
using ingot::name_of;

/// Infinities and NaN are left out.
class Statistics {
 public:
  void observe(const Tensor& tensor);

  [[nodiscard]] Range extremes() const;
  /// Leaves out (100 − percent) % of the values at each end.
  [[nodiscard]] Range percentile(double percent) const;
  /// The range whose 8-bit grid has the least squared error, from rounding and from clipping.
  [[nodiscard]] Range least_error() const;

  /// For each index of the last axis.
  struct Channel {
    float low = INFINITY, high = -INFINITY;
    double mean = 0, mean_square = 0;
  };
  [[nodiscard]] std::vector<Channel> channels() const;

 private:
  void observe_channels(const float* values, int64_t rows);

  std::vector<float> lows_, highs_;
  std::vector<double> sums_, squares_;
  int64_t rows_ = 0;
  /// Bins are spaced logarithmically, like floats, so the range need not be known in advance.
  std::vector<uint32_t> histogram_;
};

}  // namespace ingot::quant

// Fixed-point arithmetic on integer tensors. Overflow would make a TOSA graph unpredictable, so each value carries a
// bound that holds for every input, and results are scaled by these bounds rather than by calibrated ranges.
// A value is "narrow" if it is i8 or i16 with one scale, and "wide" otherwise. A "step" is one stored unit.
#pragma once

#include "backends/tosa/ops.h"
#include "core/quant/statistics.h"

namespace ingot::tosa {

using quant::Grid;

/// The largest stored magnitude of a wide result. RESCALE needs it to be under 2^29.
inline constexpr double kWideSteps = 1 << 28;

/// scale × (stored − zero_point). Only i8 has a zero point.
struct Fixed {
  struct Channel {
    double scale;
    /// No |stored − zero_point| is larger.
    double bound;
  };

  Ref stored;
  /// One, or one for each index of the last axis.
  std::vector<Channel> channels;
  int64_t zero_point = 0;

  /// A tensor that may hold any value of the grid's type.
  static Fixed on_grid(Ref stored, const Grid& grid);
  static Fixed constant(GraphBuilder& builder, const Tensor& reals);
  static Fixed constant(GraphBuilder& builder, const Tensor& reals, const Grid& grid);

  /// Whether convs, matmuls, pools and tables can read it without a RESCALE.
  [[nodiscard]] bool is_narrow() const;
  [[nodiscard]] double scale() const { return channels[0].scale; }
  [[nodiscard]] double bound() const { return channels[0].bound; }
  /// An upper bound on the magnitude of its real values.
  [[nodiscard]] double reach() const;
  [[nodiscard]] Grid grid() const { return {stored.dtype(), scale(), zero_point}; }
  [[nodiscard]] Factor factor() const { return {stored, zero_point}; }
  /// Another tensor with the same scales, bounds and zero point.
  [[nodiscard]] Fixed with(Ref other) const { return {other, channels, zero_point}; }
};

// ---- fixed.cpp

/// Rounds to `grid`, saturating if that is narrow. An i32 grid must be able to hold x.reach().
Fixed rescale(const Fixed& x, const Grid& grid);
/// Converts to i32 with one scale, such that stored magnitudes are at most about `steps`.
Fixed widen(const Fixed& x, double steps = kWideSteps);
/// Converts all values to one i32 grid, which can also hold the real number `reach`.
std::vector<Fixed> align(std::vector<Fixed> values, double reach = 0);
Fixed operator+(const Fixed& a, const Fixed& b);
Fixed operator-(const Fixed& a, const Fixed& b);
Fixed multiply(const Fixed& a, const Fixed& b, double steps = kWideSteps);
inline Fixed operator*(const Fixed& a, const Fixed& b) { return multiply(a, b); }
/// Emits no operator if only the scale changes.
Fixed operator*(Fixed x, double factor);
Fixed operator*(Fixed x, const Tensor& factors);
Fixed clamp(const Fixed& x, Range range);
Fixed sum(const Fixed& x, const Ints& axes);
Fixed mean(const Fixed& x, const Ints& axes);
Fixed matmul(const Fixed& a, const Fixed& b);
/// Rounds down to whole numbers.
Fixed floor(const Fixed& x);

// ---- fused.cpp: the forms that an NPU runs in one pass, with the RESCALE that follows. Operands are narrow.

/// Whether the device fuses RESCALEs, and these can be its operands.
bool are_fusable(const Fixed& a, const Fixed& b);
/// ADD or SUB.
Fixed fused_sum(Op op, const Fixed& a, const Fixed& b);
Fixed fused_product(const Fixed& a, const Fixed& b);
/// MINIMUM or MAXIMUM, on `grid`.
Fixed fused_extreme(Op op, const Fixed& a, const Fixed& b, const Grid& grid);
/// x × factors + offsets along the last axis, as a depthwise convolution.
Fixed scale_channels(const Fixed& x, const std::vector<double>& factors, const std::vector<double>& offsets);
/// The sum of each window of an image, by depthwise convolutions.
Fixed window_sums(const Fixed& x, Ints kernel, Window window);
/// The sum of each channel of an image, in the same way.
Fixed image_sums(const Fixed& x);

// ---- functions.cpp

/// A function of one variable, evaluated on many points at once.
using Curve = std::function<std::vector<double>(const std::vector<double>&)>;

/// The real values at which a TABLE on `grid` has its entries.
std::vector<double> table_points(const Grid& grid);
/// Applies the curve to a narrow x, with one TABLE.
Fixed table(const Fixed& x, const Curve& curve, const Grid& result);
/// Applies the curve with 16 bits of precision. Inputs outside `domain` saturate.
Fixed interpolate(const Fixed& x, Range domain, const Curve& curve);
/// x^(−1 / root), for root 1 or 2. An x below `least` counts as `least`.
Fixed inverse_root(const Fixed& x, int root, double least);
/// The natural logarithm, as precise for small x as for large ones.
Fixed logarithm(const Fixed& x);
Fixed softmax(const Fixed& x);
/// softmax(scores) × values. The weights keep 15 bits, and the sums are divided after the product.
Fixed attend(const Fixed& scores, const Fixed& values);
/// x / sqrt(mean(x²) + epsilon) along the last axis.
Fixed unit_rms(const Fixed& x, double epsilon);
/// The same for an 8-bit x, less each row's mean if `is_centred`, in far fewer passes.
Fixed narrow_unit_rms(const Fixed& x, double epsilon, bool is_centred);

}  // namespace ingot::tosa

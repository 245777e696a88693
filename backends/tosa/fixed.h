// Real arithmetic on integer tensors. Overflow would make a TOSA graph unpredictable, so each value carries a
// bound that holds for every input, and results are scaled by their bounds and not by what calibration saw.
#pragma once

#include "backends/tosa/ops.h"
#include "core/quant/statistics.h"

namespace ingot::tosa {

using quant::Grid;

/// Wide results stay within this many steps. RESCALE needs them under 2^29.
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

  /// Any value of the grid.
  static Fixed on_grid(Ref stored, const Grid& grid);
  static Fixed constant(GraphBuilder& builder, const Tensor& reals);
  static Fixed constant(GraphBuilder& builder, const Tensor& reals, const Grid& grid);

  /// Whether products, pools and tables can read it as it is.
  [[nodiscard]] bool is_narrow() const;
  [[nodiscard]] double scale() const { return channels[0].scale; }
  [[nodiscard]] double bound() const { return channels[0].bound; }
  /// No real value is larger.
  [[nodiscard]] double reach() const;
  [[nodiscard]] Grid grid() const { return {stored.dtype(), scale(), zero_point}; }
  [[nodiscard]] Factor factor() const { return {stored, zero_point}; }
  /// Other elements, of the same kind.
  [[nodiscard]] Fixed with(Ref other) const { return {other, channels, zero_point}; }
};

// ---- fixed.cpp

/// Rounds, and saturates to a narrow grid. An i32 grid must hold the value's reach.
Fixed rescale(const Fixed& x, const Grid& grid);
/// i32 with one scale, and at most about `steps` of it.
Fixed widen(const Fixed& x, double steps = kWideSteps);
/// Puts them all on one i32 grid, which also holds `reach`.
std::vector<Fixed> align(std::vector<Fixed> values, double reach = 0);
Fixed operator+(const Fixed& a, const Fixed& b);
Fixed operator-(const Fixed& a, const Fixed& b);
Fixed multiply(const Fixed& a, const Fixed& b, double steps = kWideSteps);
inline Fixed operator*(const Fixed& a, const Fixed& b) { return multiply(a, b); }
/// Free where it only changes the scale.
Fixed operator*(Fixed x, double factor);
Fixed operator*(Fixed x, const Tensor& factors);
Fixed clamp(const Fixed& x, Range range);
Fixed sum(const Fixed& x, const Ints& axes);
Fixed mean(const Fixed& x, const Ints& axes);
Fixed matmul(const Fixed& a, const Fixed& b);

// ---- functions.cpp

/// A function of one variable, evaluated on many points at once.
using Curve = std::function<std::vector<double>(const std::vector<double>&)>;

/// The real values at which a TABLE on `grid` has its entries.
std::vector<double> table_points(const Grid& grid);
/// One TABLE, of a narrow x.
Fixed table(const Fixed& x, const Curve& curve, const Grid& result);
/// The curve to 16 bits within `domain`, and saturated outside.
Fixed interpolate(const Fixed& x, Range domain, const Curve& curve);
/// x^(−1 / root), for root 1 or 2. An x below `least` counts as `least`.
Fixed inverse_root(const Fixed& x, int root, double least);
Fixed softmax(const Fixed& x);
/// softmax(scores) × values. The weights keep 15 bits, and the sums are divided after the product.
Fixed attend(const Fixed& scores, const Fixed& values);
/// x / sqrt(mean(x²) + epsilon) along the last axis.
Fixed unit_rms(const Fixed& x, double epsilon);

}  // namespace ingot::tosa

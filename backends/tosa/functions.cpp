// Curves, quotients, softmax and norms in fixed point. They use no GATHER, INTDIV or comparison, which some NPUs lack.
#include <algorithm>
#include <bit>

#include "backends/tosa/fixed.h"

namespace ingot::tosa {
namespace {

/// exp() of less than this is zero in 15 bits.
constexpr double kExpFloor = -11.2;
/// The largest number that two signed bytes hold, as 256 × high + low.
constexpr double kTwoDigits = 127 * 256 + 127;
/// A 16-bit TABLE has an entry every 2^7 input steps, and its interpolated result has 7 more fractional bits.
constexpr double kTableStride = 128;
/// A lower bound on softmax's denominator. Its largest term is 1, or somewhat less if the row's maximum was rounded up.
constexpr double kLeastSoftmaxSum = 0.25;

Curve pointwise(const std::function<double(double)>& function) {
  return [function](std::vector<double> points) {
    std::ranges::transform(points, points.begin(), function);
    return points;
  };
}

double magnitude(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  return std::max({-low, high, 1e-30});
}

bool has_wide_table(const Fixed& x) {
  const Target& target = x.stored.builder().target();
  return target.has(kExtInt16) && target.npu != Npu::ethos_u55;
}

Fixed look_up(const Fixed& x, const std::vector<double>& values, const Grid& grid) {
  const Fixed entries =
      Fixed::constant(x.stored.builder(), Tensor::of_reals(DType::f64, {std::ssize(values)}, values), grid);
  if (grid.dtype == DType::i8) return entries.with(elementwise(Op::table, DType::i8, {x.stored}, {entries.stored}));
  return {elementwise(Op::table, DType::i32, {x.stored}, {entries.stored}),
          {{grid.scale / kTableStride, entries.bound() * kTableStride}}};
}

/// Two 8-bit tables, whose sum is `values` to 16 bits.
std::array<Fixed, 2> look_up_digits(const Fixed& x, std::vector<double> values) {
  const Grid low{DType::i8, magnitude(values) / kTwoDigits};
  const Grid high{DType::i8, 256 * low.scale};
  std::vector<double> leading = values;
  for (size_t i = 0; i < values.size(); ++i) {
    leading[i] = high.real(std::floor((std::nearbyint(values[i] / low.scale) + 128) / 256));
    values[i] -= leading[i];
  }
  return {look_up(x, leading, high), look_up(x, values, low)};
}

Ref shift_right(Ref x, Ref amount) {
  return elementwise(Op::arithmetic_right_shift, DType::i32, {x, amount}, {}, {.round = true});
}

/// An upper bound on the maximum of each row of a wide x, on the same grid.
Fixed row_maximum(const Fixed& x) {
  const Ints last{x.stored.rank() - 1};
  if (x.stored.builder().target().npu != Npu::ethos_u55) return x.with(reduce(Op::reduce_max, x.stored, last));
  // This NPU compares 16 bits at most.
  const double step = std::exp2(std::ceil(std::log2(std::max(x.bound() / INT16_MAX, 1.0))));
  const Fixed coarse = rescale(x, {DType::i16, x.scale() * step});
  const Fixed rounded = rescale(coarse.with(reduce(Op::reduce_max, coarse.stored, last)), x.grid());
  return {apply(Op::add, rounded.stored, std::floor(step / 2)), {{x.scale(), rounded.bound() + step}}};
}

Fixed below_row_maximum(const Fixed& x) {
  const Fixed wide = widen(x, kWideSteps / 2);
  const Fixed largest = row_maximum(wide);
  return {apply(Op::sub, wide.stored, largest.stored), {{wide.scale(), wide.bound() + largest.bound()}}};
}

Curve exponential() {
  return pointwise([](double x) { return x <= kExpFloor + 0.05 ? 0 : std::exp(std::min(x, 0.05)); });
}

Fixed inverse_row_sum(const Fixed& x) { return inverse_root(sum(x, {x.stored.rank() - 1}), 1, kLeastSoftmaxSum); }

}  // namespace

std::vector<double> table_points(const Grid& grid) {
  const bool is_wide = grid.dtype == DType::i16;
  std::vector<double> points;
  for (int i = 0; i < (is_wide ? 513 : 256); ++i)
    points.push_back(grid.real(is_wide ? (i - 256) * kTableStride : i - 128));
  return points;
}

Fixed table(const Fixed& x, const Curve& curve, const Grid& result) {
  if (x.stored.dtype() == DType::i8 && result.dtype == DType::i8)
    return look_up(x, curve(table_points(x.grid())), result);
  return rescale(interpolate(x, {-x.reach(), x.reach()}, curve), result);
}

Fixed interpolate(const Fixed& x, Range domain, const Curve& curve) {
  if (x.is_narrow() && x.stored.dtype() == DType::i8) {
    const auto [high, low] = look_up_digits(x, curve(table_points(x.grid())));
    return high + low;
  }
  if (has_wide_table(x)) {
    const Fixed index = x.is_narrow() ? x : rescale(x, Grid::covering(domain, DType::i16));
    const std::vector<double> values = curve(table_points(index.grid()));
    // Neighbouring entries may differ by 15 bits at most.
    return look_up(index, values,
                   {DType::i16, magnitude(values) / (std::ranges::min(values) < 0 ? INT16_MAX / 2 : INT16_MAX)});
  }
  const Fixed index = rescale(x, Grid::covering(domain, DType::i8));
  const double step = index.scale();
  const auto beside = [&](double offset) {
    std::vector<double> points = table_points(index.grid());
    for (double& point : points) point += offset * step;
    return curve(points);
  };
  std::vector<double> slopes = beside(0.5);
  std::ranges::transform(slopes, beside(-0.5), slopes.begin(),
                         [&](double after, double before) { return (after - before) / step; });
  const Fixed remainder = rescale(x - index, {DType::i8, step / 254});
  return interpolate(index, domain, curve) + look_up(index, slopes, {DType::i8, magnitude(slopes) / 127}) * remainder;
}

Fixed inverse_root(const Fixed& x, int root, double least) {
  const Fixed wide = align({x}, least)[0];
  const double least_steps = std::max(std::floor(least / wide.scale()), 1.0);
  const Ref positive = apply(Op::maximum, wide.stored, least_steps);
  // Shifts left by whole multiples of `root`, to a mantissa just under 2^30.
  const Ref zeros = apply(Op::clz, positive);
  const Ref units = root == 1 ? apply(Op::sub, zeros, 2) : shift_right(apply(Op::sub, zeros, 3), like(zeros, 1));
  const int most_units = (std::countl_zero(static_cast<uint32_t>(least_steps)) - 2) / root;
  const Fixed mantissa{apply(Op::logical_left_shift, positive, root == 1 ? units : apply(Op::add, units, units)),
                       {{0x1p-30, 0x1p30}}};
  const double lowest = std::exp2(-root) * 0.98;
  const Fixed power = align({interpolate(
      mantissa, {0, 1}, pointwise([&](double m) { return std::pow(std::max(m, lowest), -1.0 / root); }))})[0];
  const Ref result = shift_right(power.stored, apply(Op::sub, like(units, most_units), units));
  return power.with(result) * (std::exp2(most_units) * std::pow(0x1p30 * wide.scale(), -1.0 / root));
}

Fixed softmax(const Fixed& x) {
  const Fixed weights = interpolate(below_row_maximum(x), {kExpFloor, 0}, exponential());
  return weights * inverse_row_sum(weights);
}

Fixed attend(const Fixed& scores, const Fixed& values) {
  const Fixed exponents = below_row_maximum(scores);
  if (values.stored.dtype() == DType::i16) {
    const Fixed weights =
        rescale(interpolate(exponents, {kExpFloor, 0}, exponential()), Grid::covering({0, 1}, DType::i16));
    return matmul(weights, values) * inverse_row_sum(weights);
  }
  const Fixed index = rescale(exponents, Grid::covering({kExpFloor, 0}, DType::i8));
  const auto [high, low] = look_up_digits(index, exponential()(table_points(index.grid())));
  const Fixed coarse = matmul(high, values);
  const Fixed sums = coarse + matmul(low, values);
  return sums * inverse_row_sum(high + low);
}

Fixed unit_rms(const Fixed& x, double epsilon) {
  // The result does not depend on a row's scale, so each row is shifted left until its largest element fills 29 bits.
  // The squares then keep their precision, however small the row's values are.
  const double root_epsilon = std::sqrt(std::max(epsilon, 0.0));
  const Fixed wide = align({x}, root_epsilon)[0];
  const double epsilon_steps = std::round(root_epsilon / wide.scale());
  const Ref peak =
      apply(Op::maximum, row_maximum(wide.with(apply(Op::abs, wide.stored))).stored, std::max(epsilon_steps, 1.0));
  const Ref shift = apply(Op::sub, apply(Op::clz, peak), 3);
  const auto shifted = [&](Ref value) {
    return Fixed{apply(Op::logical_left_shift, value, shift), {{0x1p-29, 0x1p29}}};
  };

  const Fixed full = shifted(wide.stored);
  const auto length = static_cast<double>(x.stored.dim(-1));
  Fixed power = mean(multiply(full, full, std::floor(kWideSteps / length)), {x.stored.rank() - 1});
  if (epsilon_steps > 0) {
    const Fixed floor = shifted(broadcast(like(peak, epsilon_steps), peak.shape()));
    power = power + floor * floor;
  }
  return full * inverse_root(power, 2, 1 / (16 * length));
}

}  // namespace ingot::tosa

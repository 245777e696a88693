// Curves, quotients, softmax and norms in fixed point. They use no GATHER, INTDIV or comparison, which some NPUs lack.
#include <algorithm>
#include <bit>
#include <numbers>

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
/// For an 8-bit softmax: the longest row whose denominator one table inverts well enough, and the longest for which 16
/// bits hold the inverse well enough.
constexpr int64_t kMostTermsForTable = 32, kMostTermsFor16Bits = 512;
/// An 8-bit row whose deviation is less than this many steps holds only rounding noise.
constexpr double kLeastDeviation = 0.5;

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

bool has_wide_table(const Fixed& x) { return x.stored.builder().target().has(kExtInt16); }

Fixed look_up(const Fixed& x, const std::vector<double>& values, const Grid& grid) {
  const Fixed entries =
      Fixed::constant(x.stored.builder(), Tensor::of_reals(DType::f64, {std::ssize(values)}, values), grid);
  if (grid.dtype == DType::i8) return entries.with(elementwise(Op::table, DType::i8, {x.stored}, {entries.stored}));
  const Fixed result{elementwise(Op::table, DType::i32, {x.stored}, {entries.stored}),
                     {{grid.scale / kTableStride, entries.bound() * kTableStride}}};
  // Only with this RESCALE is it an activation function for the NPU.
  return x.stored.device().fuses_rescales ? rescale(result, grid) : result;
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
  if (x.stored.device().has_wide_operands) return x.with(reduce(Op::reduce_max, x.stored, last));
  // This NPU compares 16 bits at most.
  const double step = std::exp2(std::ceil(std::log2(std::max(x.bound() / INT16_MAX, 1.0))));
  const Fixed coarse = rescale(x, {DType::i16, x.scale() * step});
  const Fixed rounded = rescale(coarse.with(reduce(Op::reduce_max, coarse.stored, last)), x.grid());
  return {apply(Op::add, rounded.stored, std::floor(step / 2)), {{x.scale(), rounded.bound() + step}}};
}

Fixed below_row_maximum(const Fixed& x) {
  if (are_fusable(x, x)) {
    const Fixed largest = x.with(reduce(Op::reduce_max, x.stored, {x.stored.rank() - 1}));
    return rescale(x - largest, Grid::covering({kExpFloor, 0}, DType::i16));
  }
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
  if (x.stored.dtype() == DType::i16 && result.dtype == DType::i16 && are_fusable(x, x)) {
    const std::vector<double> values = curve(table_points(x.grid()));
    const auto is_too_steep = [&](double a, double b) {
      return std::abs(result.store(a) - result.store(b)) > INT16_MAX;
    };
    if (std::ranges::adjacent_find(values, is_too_steep) == values.end()) return look_up(x, values, result);
  }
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

Fixed logarithm(const Fixed& x) {
  const Fixed wide = align({x})[0];
  const Ref positive = apply(Op::maximum, wide.stored, 1);
  const Ref zeros = apply(Op::clz, positive);
  const Fixed mantissa{apply(Op::logical_left_shift, positive, apply(Op::sub, zeros, 2)), {{0x1p-30, 0x1p30}}};
  const Fixed fraction = interpolate(mantissa, {0, 1}, pointwise([](double m) { return std::log(std::max(m, 0.49)); }));
  const Fixed octaves{zeros, {{std::numbers::ln2, 32}}};
  const Tensor offset =
      Tensor::of_reals(DType::f64, Ints(zeros.rank(), 1), std::array{std::log(0x1p32 * wide.scale())});
  return fraction - octaves + Fixed::constant(zeros.builder(), offset);
}

Fixed softmax(const Fixed& x) {
  const Fixed weights = interpolate(below_row_maximum(x), {kExpFloor, 0}, exponential());
  const int64_t terms = x.stored.dim(-1);
  if (!are_fusable(x, weights) || x.stored.dtype() != DType::i8 || terms > kMostTermsFor16Bits)
    return weights * inverse_row_sum(weights);
  const Grid shares = Grid::covering({0, 1}, DType::i16);
  if (terms > kMostTermsForTable) return weights * rescale(inverse_row_sum(weights), shares);
  // The sum is at least 1, which a power of two puts on an entry of the table.
  const Grid sums{DType::i16, static_cast<double>(std::bit_ceil<uint64_t>(terms + 1)) * 0x1p-15};
  const Fixed total = rescale(sum(weights, {x.stored.rank() - 1}), sums);
  return weights * table(total, pointwise([](double at) { return 1 / std::max(at, 1.0); }), shares);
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

Fixed narrow_unit_rms(const Fixed& x, double epsilon, bool is_centred) {
  const Ints last{x.stored.rank() - 1};
  const Fixed centred = rescale(is_centred ? x - rescale(mean(x, last), x.grid()) : x, {DType::i16, x.scale()});
  const Fixed power = mean(centred * centred, last);
  const double least = std::pow(kLeastDeviation * x.scale(), 2);
  const Curve exact = pointwise([=](double at) { return 1 / std::sqrt(std::max(at + epsilon, least)); });
  const Grid inverses = Grid::covering({0, exact({0})[0]}, DType::i16);

  // One table cannot follow the curve over all powers. A fine one has the small ones and gives 0 where its index
  // saturates, and a coarse one has the large ones and is flat below them.
  const double most = std::pow(std::min(x.bound(), is_centred ? 128 : x.bound()) * x.scale(), 2);
  const Grid coarse = Grid::covering({0, most}, DType::i16);
  const Grid fine{DType::i16, coarse.scale / 64};
  const double border = fine.real(INT16_MAX - kTableStride);
  const Fixed large = table(rescale(power, coarse),
                            pointwise([&](double at) { return exact({std::max(at, 0.7 * border)})[0]; }), inverses);
  const Fixed small =
      table(rescale(power, fine), pointwise([&](double at) { return at > border ? 0 : exact({at})[0]; }), inverses);
  return centred * fused_extreme(Op::maximum, small, large, inverses);
}

}  // namespace ingot::tosa

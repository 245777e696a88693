#include "backends/tosa/fixed.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// A RESCALE is defined only while input × ratio stays under this.
constexpr double kRescaleLimit = 1 << 29;
/// At this ratio, every value other than zero saturates a narrow type.
constexpr double kSaturatingRatio = 1 << 16;
/// align() reuses an i32 operand's scale, which saves a RESCALE, if the shared range spans this many steps of it.
constexpr double kFineSteps = 1 << 24;

/// The finest of `scale` × 2^k at which `reach` is at most `steps`. Powers of two rescale exactly.
double scale_for(double reach, double steps, double scale = 1) {
  return reach > 0 ? scale * std::exp2(std::ceil(std::log2(reach / (steps * scale)))) : scale;
}

bool is_plain_wide(const Fixed& x) { return x.stored.dtype() == DType::i32 && x.channels.size() == 1; }

/// Clamps values that would saturate anyway, so that RESCALE's input is within its defined range.
Ref limited(const Fixed& x, const std::vector<double>& ratios) {
  Ints shape(x.stored.rank(), 1);
  if (ratios.size() > 1) shape.back() = std::ssize(ratios);
  Tensor high(DType::i32, shape);
  Tensor low(DType::i32, shape);
  for (int64_t c = 0; c < high.count(); ++c) {
    high.set_real(c, std::min<double>(kWideSteps / ratios[c], INT32_MAX));
    low.set_integer(c, -high.integer(c));
  }
  GraphBuilder& builder = x.stored.builder();
  return apply(Op::minimum, apply(Op::maximum, x.stored, builder.constant(low)), builder.constant(high));
}

Fixed combine(Op op, const Fixed& a, const Fixed& b) {
  if (are_fusable(a, b)) return fused_sum(op, a, b);
  const std::vector<Fixed> both = align({a, b}, a.reach() + b.reach());
  return {apply(op, both[0].stored, both[1].stored), {{both[0].scale(), both[0].bound() + both[1].bound()}}};
}

double count_along(const Fixed& x, const Ints& axes) {
  return static_cast<double>(element_count(permuted(x.stored.shape(), axes)));
}

/// An 8-bit x as it is, and a 16-bit one as two 8-bit tensors that add up to it.
std::vector<Fixed> digits_of(const Fixed& x) {
  if (x.stored.dtype() == DType::i8) return {x};
  const Fixed high = rescale(x, {DType::i8, 256 * x.scale()});
  return {high, rescale(x - high, {DType::i8, x.scale()})};
}

/// For an NPU whose MATMUL takes only 8 bits. The product of the two low digits is too small to matter.
Fixed matmul_by_digits(const Fixed& a, const Fixed& b) {
  const std::vector<Fixed> left = digits_of(a);
  const std::vector<Fixed> right = digits_of(b);
  Fixed total = matmul(left[0], right[0]);
  if (left.size() > 1) total = total + matmul(left[1], right[0]);
  return right.size() > 1 ? total + matmul(left[0], right[1]) : total;
}

}  // namespace

Fixed Fixed::on_grid(Ref stored, const Grid& grid) {
  const int64_t bound =
      std::max(highest_integer(grid.dtype) - grid.zero_point, grid.zero_point - lowest_integer(grid.dtype));
  return {stored, {{grid.scale, static_cast<double>(bound)}}, grid.zero_point};
}

Fixed Fixed::constant(GraphBuilder& builder, const Tensor& reals) {
  double reach = 0;
  for (int64_t i = 0; i < reals.count(); ++i) {
    if (!std::isfinite(reals.real(i)))
      unsupported("it reads the constant {}, which no integer stands for", reals.real(i));
    reach = std::max(reach, std::fabs(reals.real(i)));
  }
  return constant(builder, reals, {DType::i32, scale_for(reach > 0 ? reach : 0x1p-60, kWideSteps)});
}

Fixed Fixed::constant(GraphBuilder& builder, const Tensor& reals, const Grid& grid) {
  Tensor stored(grid.dtype, reals.shape());
  int64_t bound = 1;
  for (int64_t i = 0; i < reals.count(); ++i) {
    const int64_t value = grid.store(reals.real(i));
    stored.set_integer(i, value);
    bound = std::max(bound, std::abs(value - grid.zero_point));
  }
  return {builder.constant(stored), {{grid.scale, static_cast<double>(bound)}}, grid.zero_point};
}

bool Fixed::is_narrow() const {
  const bool allowed =
      stored.dtype() == DType::i8 || (stored.dtype() == DType::i16 && stored.builder().target().has(kExtInt16));
  return allowed && channels.size() == 1;
}

double Fixed::reach() const {
  double largest = 0;
  for (const Channel& channel : channels) largest = std::max(largest, channel.scale * channel.bound);
  return largest;
}

Fixed rescale(const Fixed& x, const Grid& grid) {
  if (x.channels.size() == 1 && x.grid() == grid) return x;
  if (const std::optional<Tensor> data = x.stored.data()) {
    Tensor reals(DType::f64, data->shape());
    for (int64_t i = 0; i < reals.count(); ++i) {
      reals.set_real(i, x.channels[i % x.channels.size()].scale * static_cast<double>(data->integer(i) - x.zero_point));
    }
    return Fixed::constant(x.stored.builder(), reals, grid);
  }
  const bool saturates = grid.dtype != DType::i32;
  std::vector<double> ratios;
  double bound = 1;
  for (const Fixed::Channel& channel : x.channels) {
    ratios.push_back(std::min(channel.scale / grid.scale, saturates ? kSaturatingRatio : INFINITY));
    // A 16-bit multiplier may be too large by one part in 2^15.
    bound = std::max(bound, std::ceil(channel.bound * ratios.back() * (x.stored.dtype() == kInt48 ? 1.0001 : 1)));
  }
  Ref input = x.stored;
  if (bound >= kRescaleLimit) {
    if (!saturates) bug("a value of up to {} does not fit steps of {}", x.reach(), grid.scale);
    if (input.dtype() != DType::i32) return rescale(widen(x), grid);
    input = limited(x, ratios);
  }
  Fixed result = Fixed::on_grid(rescale(input, x.zero_point, ratios, grid.dtype, grid.zero_point), grid);
  result.channels[0].bound = std::min(result.bound(), bound);
  return result;
}

Fixed widen(const Fixed& x, double steps) {
  const bool keeps_scale = x.channels.size() == 1 && x.bound() <= steps;
  return rescale(x, {DType::i32, keeps_scale ? x.scale() : scale_for(x.reach(), steps, x.scale())});
}

std::vector<Fixed> align(std::vector<Fixed> values, double reach) {
  for (const Fixed& value : values) reach = std::max(reach, value.reach());
  const auto computed = std::ranges::find_if(values, [](const Fixed& value) { return !value.stored.data(); });
  double scale = scale_for(reach, kWideSteps, computed != values.end() ? computed->scale() : 1);
  for (const Fixed& value : values) {
    const double steps = reach / value.scale();
    if (is_plain_wide(value) && !value.stored.data() && steps >= kFineSteps && steps <= kWideSteps)
      scale = value.scale();
  }
  for (Fixed& value : values) value = rescale(value, {DType::i32, scale});
  return values;
}

Fixed operator+(const Fixed& a, const Fixed& b) { return combine(Op::add, a, b); }
Fixed operator-(const Fixed& a, const Fixed& b) { return combine(Op::sub, a, b); }

Fixed multiply(const Fixed& a, const Fixed& b, double steps) {
  if (are_fusable(a, b) && steps == kWideSteps) return fused_product(a, b);
  const Fixed x = is_plain_wide(a) ? a : widen(a);
  const Fixed y = &a == &b ? x : is_plain_wide(b) ? b : widen(b);
  const double divisor = std::max(scale_for(x.bound() * y.bound(), steps), 1.0);
  return {multiply(x.stored, y.stored, std::ilogb(divisor)),
          {{x.scale() * y.scale() * divisor, std::ceil(x.bound() * y.bound() / divisor)}}};
}

Fixed operator*(Fixed x, double factor) {
  if (factor <= 0 || !std::isfinite(factor)) {
    return x *
           Fixed::constant(x.stored.builder(), Tensor::of_reals(DType::f64, Ints(x.stored.rank(), 1), {&factor, 1}));
  }
  for (Fixed::Channel& channel : x.channels) channel.scale *= factor;
  return x;
}

Fixed operator*(Fixed x, const Tensor& factors) {
  if (factors.count() == 1) return std::move(x) * factors.real(0);
  const std::vector<double> values = factors.reals();
  const bool joins_scales = x.channels.size() == values.size() && factors.shape().back() == factors.count() &&
                            std::ranges::all_of(values, [](double value) { return value > 0 && std::isfinite(value); });
  if (!joins_scales) return x * Fixed::constant(x.stored.builder(), factors);
  for (size_t c = 0; c < values.size(); ++c) x.channels[c].scale *= values[c];
  return x;
}

Fixed clamp(const Fixed& x, Range range) {
  // The grid must hold a clamp limit even if it lies outside the value's range. A finer grid also makes it more exact.
  const double reach = std::max({range.low, -range.high, 0.0});
  Fixed result = x.is_narrow() && reach == 0 ? x : align({x}, reach)[0];
  const Grid grid = result.grid();
  const int64_t low = range.low > -result.reach() ? grid.store(range.low) : lowest_integer(grid.dtype);
  const int64_t high = range.high < result.reach() ? grid.store(range.high) : highest_integer(grid.dtype);
  if (low == lowest_integer(grid.dtype) && high == highest_integer(grid.dtype)) return result;
  result.stored = clamp(result.stored, static_cast<double>(low), static_cast<double>(high));
  result.channels[0].bound = std::ceil(std::min(std::max(result.reach(), reach), range.magnitude()) / grid.scale) + 1;
  return result;
}

Fixed sum(const Fixed& x, const Ints& axes) {
  if (are_fusable(x, x) && x.stored.rank() == 4 && axes == Ints{1, 2} && x.stored.dim(3) > 1) return image_sums(x);
  const double count = count_along(x, axes);
  if (count > kWideSteps / 16) unsupported("a sum of {} terms leaves too few of 32 bits for each", count);
  const Fixed terms = widen(x, std::floor(kWideSteps / count));
  return {reduce(Op::reduce_sum, terms.stored, axes), {{terms.scale(), terms.bound() * count}}};
}

Fixed mean(const Fixed& x, const Ints& axes) { return sum(x, axes) * (1 / count_along(x, axes)); }

Fixed floor(const Fixed& x) {
  if (x.reach() >= kWideSteps) unsupported("it rounds numbers of up to {}, which 32 bits do not hold", x.reach());
  const Tensor half = Tensor::of_reals(DType::f64, Ints(x.stored.rank(), 1), std::array{0.5});
  // RESCALE rounds halves up.
  return rescale(x - Fixed::constant(x.stored.builder(), half), {DType::i32, 1});
}

Fixed matmul(const Fixed& a, const Fixed& b) {
  const bool has_16_bits = a.stored.dtype() == DType::i16 || b.stored.dtype() == DType::i16;
  if (has_16_bits && !a.stored.device().has_wide_operands) return matmul_by_digits(a, b);
  if (a.stored.dtype() != b.stored.dtype()) {
    return matmul(rescale(a, {DType::i16, a.scale()}), rescale(b, {DType::i16, b.scale()}));
  }
  const double bound = a.bound() * b.bound() * static_cast<double>(a.stored.dim(-1));
  if (bound >= (a.stored.dtype() == DType::i8 ? 0x1p31 : 0x1p47)) {
    unsupported("a sum of {} products could overflow the accumulator", a.stored.dim(-1));
  }
  return {matmul(a.factor(), b.factor()), {{a.scale() * b.scale(), bound}}};
}

}  // namespace ingot::tosa

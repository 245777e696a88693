#include <algorithm>
#include <utility>

#include "backends/tosa/fixed.h"

namespace ingot::tosa {
namespace {

/// The largest multiplier that Ethos-U55 applies to an operand of ADD, rounded down to a power of two.
constexpr double kMostMultiplier = 1 << 14;
/// Larger filters are split, also where the device would take them.
constexpr int64_t kMostFilterHeight = 64, kMostFilterTaps = 4096;
constexpr double kLargestOffset = 1 << 29;

/// The operands of one operator need one type.
Fixed in_type_of(const Fixed& x, const Fixed& other) {
  return size_of(x.stored.dtype()) < size_of(other.stored.dtype()) ? rescale(x, {DType::i16, x.scale() / 128}) : x;
}

/// Unlike rescale(), it does not fold a constant, since the NPU needs both operands in this form.
Ref multiplied(const Fixed& x, double multiplier) {
  return rescale(x.stored, x.zero_point, std::array{multiplier}, DType::i32, 0);
}

/// Whole numbers of at most `most` whose quotient is nearest to `ratio`, which is at most 1.
std::pair<double, double> nearest_fraction(double ratio, double most) {
  std::pair<double, double> best;
  double least = INFINITY;
  for (auto whole = static_cast<int64_t>(most); whole > static_cast<int64_t>(most) / 2; --whole) {
    const auto below = static_cast<double>(whole);
    const double above = std::round(ratio * below);
    if (const double error = std::fabs(above / below - ratio); error < least)
      std::tie(best, least) = std::pair(std::pair(above, below), error);
  }
  return best;
}

Fixed in_16_bits(const Fixed& x) { return rescale(x, {DType::i16, std::max(x.scale(), x.reach() / INT16_MAX)}); }

bool is_small_filter(const Ints& kernel) {
  return kernel[0] <= kMostFilterHeight && kernel[0] * kernel[1] <= kMostFilterTaps;
}

}  // namespace

bool are_fusable(const Fixed& a, const Fixed& b) {
  return a.stored.device().fuses_rescales && a.is_narrow() && b.is_narrow();
}

Fixed fused_sum(Op op, const Fixed& a, const Fixed& b) {
  const Fixed x = in_type_of(a, b);
  const Fixed y = in_type_of(b, a);
  const double most = std::min(kMostMultiplier, std::floor(kWideSteps / (x.bound() + y.bound())));
  const double coarser = std::max(x.scale(), y.scale());
  auto [of_x, of_y] =
      x.scale() == y.scale() ? std::pair(1.0, 1.0) : nearest_fraction(std::min(x.scale(), y.scale()) / coarser, most);
  const double scale = coarser / of_y;
  if (x.scale() > y.scale()) std::swap(of_x, of_y);
  const Ref first = multiplied(x, of_x);
  return {apply(op, first, multiplied(y, of_y)), {{scale, of_x * x.bound() + of_y * y.bound()}}};
}

Fixed fused_product(const Fixed& a, const Fixed& b) {
  const Fixed x = in_type_of(a, b);
  const Fixed y = in_type_of(b, a);
  const Ref first = multiplied(x, 1);
  return {multiply(first, multiplied(y, 1), 0), {{x.scale() * y.scale(), x.bound() * y.bound()}}};
}

Fixed fused_extreme(Op op, const Fixed& a, const Fixed& b, const Grid& grid) {
  const Fixed x = rescale(a, grid);
  const Fixed y = rescale(b, grid);
  const Ref first = multiplied(x, 1);
  return rescale({apply(op, first, multiplied(y, 1)), {{grid.scale, std::max(x.bound(), y.bound())}}}, grid);
}

Fixed scale_channels(const Fixed& x, const std::vector<double>& factors, const std::vector<double>& offsets) {
  GraphBuilder& builder = x.stored.builder();
  const int64_t count = x.stored.dim(-1);
  Tensor weights(DType::i8, {count, 1, 1, 1});
  Tensor bias(sum_type(x.stored.dtype()), {count});
  Fixed result;
  for (int64_t c = 0; c < count; ++c) {
    const double step =
        std::max({std::fabs(factors[c]) / INT8_MAX, std::fabs(offsets[c]) / (x.scale() * kLargestOffset), 1e-30});
    weights.set_real(c, std::round(factors[c] / step));
    bias.set_real(c, std::round(offsets[c] / (x.scale() * step)));
    result.channels.push_back(
        {x.scale() * step, std::max(std::fabs(weights.real(c)) * x.bound() + std::fabs(bias.real(c)), 1.0)});
  }
  const bool is_image = x.stored.rank() == 4 && x.stored.dim(0) == 1;
  const Ref image = is_image ? x.stored : reshape(x.stored, {1, 1, x.stored.count() / count, count});
  const Ref sums = conv({image, x.zero_point}, {builder.constant(weights)}, builder.constant(bias), {}, count);
  return result.with(reshape(sums, x.stored.shape()));
}

Fixed window_sums(const Fixed& x, Ints kernel, Window window) {
  if (const Ints first = take_first_pool(x.stored, kernel, window); first != Ints{1, 1})
    return window_sums(in_16_bits(window_sums(x, first, {.strides = first})), kernel, window);
  if (is_small_filter(kernel) || !x.stored.device().fuses_rescales)
    return {window_sums(x.factor(), kernel, window),
            {{x.scale(), x.bound() * static_cast<double>(kernel[0] * kernel[1])}}};

  // Adds the sums of the window's two halves.
  const Ints pads = to_ints(std::exchange(window.pads, Shape(4, 0)));
  const Ref padded =
      pad(x.stored, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0}, static_cast<double>(x.zero_point));
  const int64_t axis = kernel[0] > kMostFilterHeight ? 0 : 1;
  const auto part = [&](int64_t first, int64_t taps) {
    const int64_t dilation = window.dilations[axis];
    const Ref read = slice(padded, axis + 1, first * dilation, padded.dim(axis + 1) - (kernel[axis] - taps) * dilation);
    return window_sums(x.with(read), axis == 0 ? Ints{taps, kernel[1]} : Ints{kernel[0], taps}, window);
  };
  const Fixed upper = part(0, kernel[axis] / 2);
  return upper + part(kernel[axis] / 2, kernel[axis] - kernel[axis] / 2);
}

Fixed image_sums(const Fixed& x) {
  // A filter with a single result leaves most of the NPU idle, so the columns are summed first.
  const Fixed columns = x.stored.dim(1) == 1 ? x : window_sums(x, {x.stored.dim(1), 1}, {});
  return x.stored.dim(2) == 1
             ? columns
             : window_sums(columns.is_narrow() ? columns : in_16_bits(columns), {1, x.stored.dim(2)}, {});
}

}  // namespace ingot::tosa

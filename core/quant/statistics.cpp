#include "core/quant/statistics.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <numeric>

namespace ingot::quant {
namespace {

// 32 bins to an octave, from 2^-32 to 2^32, for each sign.
constexpr int kDroppedBits = 18;
constexpr int64_t kFirstKey = (127 - 32) * 32, kBinsPerSign = 64 * 32;
/// A larger tensor is sampled for the histogram. Its extremes are always exact.
constexpr int64_t kHistogramValues = 1 << 16;
/// A longer last axis is unlikely to be channels, and is treated as a single channel.
constexpr int64_t kMaxChannels = 1 << 15;

int64_t bin_of(float value) {
  const int64_t key = std::bit_cast<uint32_t>(std::fabs(value)) >> kDroppedBits;
  const int64_t step = std::clamp<int64_t>(key - kFirstKey, 0, kBinsPerSign - 1);
  return value < 0 ? kBinsPerSign - 1 - step : kBinsPerSign + step;
}

double centre_of(int64_t bin) {
  const int64_t step = bin < kBinsPerSign ? kBinsPerSign - 1 - bin : bin - kBinsPerSign;
  const auto bits = static_cast<uint32_t>((2 * (step + kFirstKey) + 1) << (kDroppedBits - 1));
  return (bin < kBinsPerSign ? -1.0 : 1.0) * (step == 0 ? 0 : std::bit_cast<float>(bits));
}

}  // namespace

Grid Grid::covering(Range range, DType dtype) {
  const double low = std::min(range.low, 0.0);
  const double high = std::max(range.high, 0.0);
  const bool is_offset = size_of(dtype) == 1;
  const double exact = is_offset ? (high - low) / 255 : range.magnitude() / static_cast<double>(highest_integer(dtype));
  // Scales are rounded to f32, as files store them. A tensor that was always zero gets an arbitrary small range.
  const double scale = static_cast<float>(exact > FLT_MIN ? exact : 1.0 / 256);
  return {dtype, scale, is_offset ? lowest_integer(dtype) + std::min<int64_t>(std::llround(-low / scale), 255) : 0};
}

int64_t Grid::store(double real) const {
  const double stored = std::nearbyint(real / scale) + static_cast<double>(zero_point);
  if (std::isnan(stored)) return zero_point;
  return std::llround(std::clamp<double>(stored, lowest_integer(dtype), highest_integer(dtype)));
}

void Statistics::observe(const Tensor& tensor) {
  if (tensor.count() == 0) return;
  if (tensor.dtype() != DType::f32) return observe(Tensor::of_reals(DType::f32, tensor.shape(), tensor.reals()));
  int64_t width = tensor.rank() > 0 && tensor.shape().back() <= kMaxChannels ? tensor.shape().back() : 1;
  if (!lows_.empty() && width != std::ssize(lows_)) {  // an axis whose size varies holds no channels
    const Range all = extremes();
    lows_[0] = static_cast<float>(all.low);
    highs_[0] = static_cast<float>(all.high);
    width = 1;
  }
  lows_.resize(width, INFINITY);
  highs_.resize(width, -INFINITY);
  sums_.resize(width);
  squares_.resize(width);
  histogram_.resize(2 * kBinsPerSign);

  const auto* values = tensor.data<float>();
  int64_t stride = (tensor.count() + kHistogramValues - 1) / kHistogramValues;
  while (std::gcd(stride, tensor.count()) != 1) ++stride;  // so that the samples cover every channel and column
  for (int64_t i = rows_ % stride; i < tensor.count(); i += stride) {
    uint32_t& count = histogram_[bin_of(values[i])];
    if (std::isfinite(values[i]) && count < UINT32_MAX) ++count;
  }
  observe_channels(values, tensor.count() / width);
}

void Statistics::observe_channels(const float* values, int64_t rows) {
  const size_t width = lows_.size();
  for (int64_t row = 0; row < rows; ++row, values += width) {
    for (size_t c = 0; c < width; ++c) {
      const float value = values[c];
      if (!std::isfinite(value)) continue;
      lows_[c] = std::min(lows_[c], value);
      highs_[c] = std::max(highs_[c], value);
      sums_[c] += value;
      squares_[c] += double{value} * value;
    }
  }
  rows_ += rows;
}

std::vector<Statistics::Channel> Statistics::channels() const {
  std::vector<Channel> result;
  const auto rows = static_cast<double>(rows_);
  for (size_t c = 0; c < lows_.size(); ++c)
    result.push_back({lows_[c], highs_[c], sums_[c] / rows, squares_[c] / rows});
  return result;
}

Range Statistics::extremes() const {
  if (lows_.empty()) return {};
  const Range range{std::ranges::min(lows_), std::ranges::max(highs_)};
  return range.low <= range.high ? range : Range{};
}

Range Statistics::percentile(double percent) const {
  const Range all = extremes();
  const double total = std::accumulate(histogram_.begin(), histogram_.end(), 0.0);
  const double spare = std::floor(total * (100 - percent) / 100);
  if (spare < 1) return all;
  const auto cut = [&](int64_t bin, int64_t step) {
    for (double passed = histogram_[bin]; passed <= spare; passed += histogram_[bin]) bin += step;
    return std::clamp(centre_of(bin), all.low, all.high);
  };
  return {cut(0, 1), cut(2 * kBinsPerSign - 1, -1)};
}

Range Statistics::least_error() const {
  constexpr int kCandidates = 64;
  constexpr double kShrink = 0.95;
  const Range all = extremes();
  std::vector<std::pair<double, double>> bins;
  for (const double end : {all.low, all.high}) {
    if (!histogram_.empty() && histogram_[bin_of(static_cast<float>(end))] == 0) bins.emplace_back(end, 1);
  }
  for (int64_t bin = 0; bin < std::ssize(histogram_); ++bin) {
    // Zero is on every grid, so it has no error.
    if (histogram_[bin] > 0 && centre_of(bin) != 0)
      bins.emplace_back(std::clamp(centre_of(bin), all.low, all.high), histogram_[bin]);
  }
  const auto error = [&](Range range) {
    const double step = (range.high - range.low) / 255;
    double total = 0;
    for (const auto& [value, count] : bins) {
      const double clipped = std::max({range.low - value, value - range.high, 0.0});
      total += count * (clipped * clipped + step * step / 12);
    }
    return total;
  };
  Range best{std::min(all.low, 0.0), std::max(all.high, 0.0)};
  double least = error(best);
  for (double Range::*end : {&Range::high, &Range::low}) {
    Range candidate = best;
    for (int i = 0; i < kCandidates; ++i) {
      candidate.*end *= kShrink;
      if (const double found = error(candidate); found < least) std::tie(best, least) = std::pair(candidate, found);
    }
  }
  return best;
}

}  // namespace ingot::quant

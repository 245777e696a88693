// The matrices are computed from the image's size, so that one artifact takes any size. Where the size is fixed, they
// fold to constants.
#include <algorithm>

#include "core/ops/interpolation.h"
#include "core/ops/resize.h"

namespace ingot {
namespace {

// Positions are whole numbers held in f64, which is exact. As integers, short lists of them would be folded into lists
// of symbolic sizes.
Val real(Builder& builder, const Dim& size) { return size_as(builder, size, DType::f64); }
Val count_up(Builder& builder, const Dim& length) { return cast(iota(builder, length), DType::f64); }

/// The index in the resized image of each pixel that is taken.
Val places(Builder& builder, const ImageSpan& span) {
  return count_up(builder, span.taken) + real(builder, span.offset);
}

/// Distances are measured in units of 1 / (2 × resized) source pixels, in which all pixel centres are whole numbers.
/// This is the distance at which a triangle filter reaches zero.
Dim reach(const ImageSpan& span, const ResizeFilter& filter) {
  return (filter.antialias ? max(span.resized, span.source) : span.resized) * 2;
}

/// f64[taken, source]: the weight of each source pixel in each pixel of the result.
Val weights(Builder& builder, const ImageSpan& span, const ResizeFilter& filter) {
  const Val resized = real(builder, span.resized);
  const Val theirs = (count_up(builder, span.source) * 2 + 1) * resized;
  const Val ours = (places(builder, span) * 2 + 1) * real(builder, span.source);
  const Val gap = unsqueeze(theirs, 0) - unsqueeze(ours, 1);
  if (filter.kind == ResizeFilter::Kind::nearest)
    return cast(less(-resized, gap) & less_equal(gap, resized), DType::f64);
  const Val distance = abs(gap) * (1 / real(builder, reach(span, filter)));
  const Val raw = filter_weight(distance, filter.coefficient());
  // Rows in the padding have no weights to add up.
  return raw * (1 / maximum(reduce(op::reduce_sum, raw, {1}), 1e-6));
}

/// Multiplies by a matrix of weights. Most models were trained with Pillow's resize, which has weights of 22 fractional
/// bits and rounds its sums to bytes. To match it, the weights are split into two 11-bit halves, whose sums are exact
/// in f32.
class WeightMatrix {
 public:
  WeightMatrix(Val weights, const ResizeFilter& filter) {
    if (!filter.antialias || filter.kind == ResizeFilter::Kind::nearest) {
      high_ = cast(weights, DType::f32);
      return;
    }
    const Val fixed = cast(floor(weights * (kHalf * kHalf) + 0.5), DType::f32);
    high_ = floor(fixed * (1 / kHalf) + 0.5);
    low_ = fixed - high_ * kHalf;
  }

  [[nodiscard]] Val apply(const std::function<Val(Val)>& product) const {
    if (!low_) return product(high_);
    const Val carry = floor(product(low_) * (1 / kHalf));
    return clamp(floor((product(high_) + carry) * (1 / kHalf) + 0.5), 0, 255);
  }

 private:
  static constexpr double kHalf = 1 << 11;
  Val high_, low_;
};

/// Most weights are zero, so each block of the result is made from only the band of pixels that its filters cover.
/// A large image is thus never whole in f32.
Val along_rows(Val planes, const ImageSpan& span, const ResizeFilter& filter) {
  constexpr int64_t kBlock = 16;
  const WeightMatrix matrix(weights(planes.builder(), span, filter), filter);
  const auto source_at = [&](int64_t place, int64_t reaches) {
    return floor_div(((span.offset + place) * 2 + 1) * span.source + reach(span, filter) * reaches, span.resized * 2);
  };
  const Dim lines = planes.dim(0) * planes.dim(1);
  Vals blocks;
  for (int64_t first = 0; first < span.taken.value(); first += kBlock) {
    const int64_t count = std::min(kBlock, span.taken.value() - first);
    const Dim start = min(max(source_at(first, -2), 0), span.source - 1);
    const Dim length = max(min(source_at(first + count - 1, 2) + 1, span.source) - start, 1);
    const Val band = cast(reshape(slice(planes, 2, start, length), {lines, length}), DType::f32);
    blocks.push_back(matrix.apply([&](Val all) {
      return matmul(band, transpose(slice(slice(all, 0, first, count), 1, start, length), {1, 0}));
    }));
  }
  return reshape(concat(blocks, 1), {planes.dim(0), planes.dim(1), span.taken});
}

Val is_not_padding(Builder& builder, const ImageSpan& span) { return is_inside(places(builder, span), span.resized); }

}  // namespace

Val resize_image(Val planes, const ImageSpan& rows, const ImageSpan& columns, const ResizeFilter& filter,
                 std::optional<double> fill) {
  Builder& builder = planes.builder();
  const Val narrow = along_rows(planes, columns, filter);
  const Val resized = WeightMatrix(weights(builder, rows, filter), filter).apply([&](Val all) {
    return matmul(unsqueeze(all, 0), narrow);
  });
  if (!fill) return resized;
  return select(unsqueeze(is_not_padding(builder, rows), 1) & is_not_padding(builder, columns), resized, *fill);
}

}  // namespace ingot

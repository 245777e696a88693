// A resize is a matrix product along each axis. The matrices are computed from the image's size, so that one
// artifact takes any size; where that is fixed, they fold to constants.
#include <cmath>

#include "core/route/stages.h"
#include "core/support/fail.h"

namespace ingot::route {
namespace {

Dim rounded_quotient(const Dim& a, const Dim& b) { return floor_div(a * 2 + b, b * 2); }

/// Halves go to the even side, as in torchvision's centre crop.
Dim half_of(const Dim& size) { return floor_div(size + floor_div(size, 2) - floor_div(size, 4) * 2, 2); }

/// Keys's kernel with a = -1/2.
Val cubic(Val distance) {
  const Val near = (1.5 * distance - 2.5) * distance * distance + 1;
  const Val far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2;
  return select(less(distance, 1), near, select(less(distance, 2), far, 0));
}

/// Doubles hold these whole numbers exactly. As integers, a short list of them would become a list of symbolic sizes.
Val real(Builder& builder, const Dim& size) { return cast(builder.dim(size), DType::f64); }
Val count_up(Builder& builder, const Dim& length) { return cast(iota(builder, length), DType::f64); }

/// The place of each of the model's pixels in the resized image.
Val places(Builder& builder, const Span& span) { return count_up(builder, span.taken) + real(builder, span.offset); }

/// Pixel centres are whole numbers in units of 1 / (2 × resized) source pixels. This is the filter's unit in those.
/// Shrinking widens the filter, which is what keeps fine patterns from aliasing.
Dim reach(const Span& span, const ImageRequest& request) {
  return (request.no_antialias ? span.resized : max(span.resized, span.source)) * 2;
}

/// f64[taken, source]: how much of each source pixel goes into each of the model's.
Val weights(Builder& builder, const Span& span, const ImageRequest& request) {
  const Val resized = real(builder, span.resized);
  const Val theirs = (count_up(builder, span.source) * 2 + 1) * resized;
  const Val ours = (places(builder, span) * 2 + 1) * real(builder, span.source);
  const Val gap = unsqueeze(theirs, 0) - unsqueeze(ours, 1);
  if (request.interpolation == "nearest") return cast(less(-resized, gap) & less_equal(gap, resized), DType::f64);
  const Val distance = abs(gap) * (1 / real(builder, reach(span, request)));
  const Val raw = request.interpolation == "bicubic" ? cubic(distance) : maximum(1 - distance, 0);
  // Rows in the padding have no weights to add up.
  return raw * (1 / maximum(reduce(op::reduce_sum, raw, {1}), 1e-6));
}

/// Applies weights through `product`. Pillow, whose resize most models were trained with, has weights of 22 fractional
/// bits and rounds its sums to bytes. Cut into two halves, such weights give sums that floats hold exactly.
class Filter {
 public:
  Filter(Val weights, const ImageRequest& request) {
    if (request.no_antialias || request.interpolation == "nearest") {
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
Val along_rows(Val planes, const Span& span, const ImageRequest& request) {
  constexpr int64_t kBlock = 64;
  const Filter filter(weights(planes.builder(), span, request), request);
  const auto source_at = [&](int64_t place, int64_t reaches) {
    return floor_div(((span.offset + place) * 2 + 1) * span.source + reach(span, request) * reaches, span.resized * 2);
  };
  Vals blocks;
  for (int64_t first = 0; first < span.taken.value(); first += kBlock) {
    const int64_t count = std::min(kBlock, span.taken.value() - first);
    const Dim start = min(max(source_at(first, -2), 0), span.source - 1);
    const Dim length = max(min(source_at(first + count - 1, 2) + 1, span.source) - start, 1);
    blocks.push_back(filter.apply([&](Val all) {
      return matmul(slice(planes, 2, start, length),
                    transpose(slice(slice(all, 0, first, count), 1, start, length), {1, 0}));
    }));
  }
  return concat(blocks, 2);
}

Val is_inside(Builder& builder, const Span& span) {
  const Val place = places(builder, span);
  return less_equal(0, place) & less(place, real(builder, span.resized));
}

}  // namespace

Geometry place_image(const Dim& height, const Dim& width, const ImagePort& port, const ImageRequest& request) {
  Geometry geometry{{height, port.height, 0, port.height}, {width, port.width, 0, port.width}};
  const auto place = [&](Span& span, const Span& across) {
    if (request.resize == "letterbox") {
      span.resized = max(min(span.taken, rounded_quotient(across.taken * span.source, across.source)), 1);
      span.offset = -floor_div(span.taken - span.resized, 2);
    } else if (request.resize == "crop") {
      const auto covered = [&](const Span& side) {
        return Dim(static_cast<int64_t>(std::floor(static_cast<double>(side.taken.value()) / request.crop_fraction)));
      };
      span.resized = max(covered(span), floor_div(covered(across) * span.source, across.source));
      span.offset = half_of(span.resized - span.taken);
    }
  };
  place(geometry.rows, geometry.columns);
  place(geometry.columns, geometry.rows);
  return geometry;
}

Val resample(Val planes, const Geometry& geometry, const ImageRequest& request) {
  Builder& builder = planes.builder();
  const Val narrow = along_rows(planes, geometry.columns, request);
  const Val resized = Filter(weights(builder, geometry.rows, request), request).apply([&](Val all) {
    return matmul(unsqueeze(all, 0), narrow);
  });
  if (request.resize != "letterbox") return resized;
  return select(unsqueeze(is_inside(builder, geometry.rows), 1) & is_inside(builder, geometry.columns), resized,
                request.fill);
}

}  // namespace ingot::route

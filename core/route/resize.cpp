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

/// The place of each of the model's pixels in the resized image.
Val places(Builder& builder, const Span& span) { return iota(builder, span.taken) + builder.dim(span.offset); }

/// [taken, source]: how much of each source pixel goes into each of the model's.
Val weights(Builder& builder, const Span& span, const ImageRequest& request) {
  // Centres are whole numbers in units of 1 / (2 × resized) source pixels, so no rounding moves one across an edge.
  const Val resized = builder.dim(span.resized);
  const Val theirs = (iota(builder, span.source) * 2 + 1) * resized;
  const Val ours = (places(builder, span) * 2 + 1) * builder.dim(span.source);
  const Val gap = unsqueeze(theirs, 0) - unsqueeze(ours, 1);
  if (request.interpolation == "nearest") return cast(less(-resized, gap) & less_equal(gap, resized), DType::f32);
  // Shrinking widens the filter, which is what keeps fine patterns from aliasing.
  const Dim reach = (request.no_antialias ? span.resized : max(span.resized, span.source)) * 2;
  const Val distance = abs(cast(gap, DType::f32)) / cast(builder.dim(reach), DType::f32);
  const Val raw = request.interpolation == "bicubic" ? cubic(distance) : maximum(1 - distance, 0);
  // Rows in the padding have no weights to add up.
  return raw / maximum(reduce(op::reduce_sum, raw, {1}), 1e-6);
}

Val is_inside(Builder& builder, const Span& span) {
  const Val place = places(builder, span);
  return less_equal(0, place) & less(place, builder.dim(span.resized));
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
  // Pillow, whose resize most models were trained with, stores bytes after each axis.
  const auto stored = [&](Val x) { return request.no_antialias ? x : clamp(floor(x + 0.5), 0, 255); };
  const Val narrow = stored(matmul(planes, transpose(weights(builder, geometry.columns, request), {1, 0})));
  const Val resized = stored(matmul(unsqueeze(weights(builder, geometry.rows, request), 0), narrow));
  if (request.resize != "letterbox") return resized;
  return select(unsqueeze(is_inside(builder, geometry.rows), 1) & is_inside(builder, geometry.columns), resized,
                request.fill);
}

}  // namespace ingot::route

// How an image is fitted to the model's size: stretched, letterboxed or cropped.
#include <cmath>

#include "core/route/stages.h"

namespace ingot::route {
namespace {

Dim rounded_quotient(const Dim& a, const Dim& b) { return floor_div(a * 2 + b, b * 2); }

/// size / 2, with ties rounded to even, as in torchvision's centre crop.
Dim half_of(const Dim& size) { return floor_div(size + floor_div(size, 2) - floor_div(size, 4) * 2, 2); }

}  // namespace

Geometry place_image(const Dim& height, const Dim& width, const ImagePort& port, const ImageRequest& request) {
  Geometry geometry{{height, port.height, 0, port.height}, {width, port.width, 0, port.width}};
  const auto place = [&](ImageSpan& span, const ImageSpan& across) {
    if (request.resize == "letterbox") {
      span.resized = max(min(span.taken, rounded_quotient(across.taken * span.source, across.source)), 1);
      span.offset = -floor_div(span.taken - span.resized, 2);
    } else if (request.resize == "crop") {
      const auto covered = [&](const ImageSpan& side) {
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
  using enum ResizeFilter::Kind;
  const std::string& name = request.interpolation;
  const ResizeFilter filter{.kind = name == "nearest"   ? nearest
                                    : name == "bicubic" ? cubic
                                                        : linear,
                            .antialias = !request.no_antialias};
  return resize_image(cast(planes, DType::u8), geometry.rows, geometry.columns, filter,
                      request.resize == "letterbox" ? std::optional(request.fill) : std::nullopt);
}

}  // namespace ingot::route

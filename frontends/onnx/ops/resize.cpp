// Resize, one axis at a time. Indices and weights are computed in the graph, so sizes may be symbolic;
// where they are not, constant folding leaves only the gathers and the blend.
#include <cmath>

#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/ops/interpolation.h"

namespace ingot::onnx_import {
namespace {

struct ResizedAxis {
  int64_t axis;
  Dim size;
  /// Empty where it is the ratio of the sizes, which is then applied exactly.
  std::optional<double> scale;
  Val roi_start, roi_end;
};

Dim scaled_size(const Dim& size, double scale) {
  if (!(scale > 0) || scale > 1e9) invalid("cannot scale by {}", scale);
  if (size.is_static()) return static_cast<int64_t>(static_cast<float>(size.value()) * static_cast<float>(scale));
  for (int64_t divisor = 1; divisor <= 1024; ++divisor) {
    const double multiple = std::round(scale * static_cast<double>(divisor));
    if (static_cast<float>(multiple / static_cast<double>(divisor)) == scale)
      return floor_div(size * static_cast<int64_t>(multiple), divisor);
  }
  unsupported("the scale {} of the dynamic size {} is no simple fraction; fix the size with --dim", scale, size.text());
}

void keep_aspect_ratio(Val x, bool not_larger, std::vector<ResizedAxis>& axes) {
  double scale = not_larger ? INFINITY : 0;
  for (const ResizedAxis& each : axes) {
    const double ratio = static_cast<double>(each.size.value()) / static_cast<double>(x.dim(each.axis).value());
    scale = not_larger ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  for (ResizedAxis& each : axes) {
    each.scale = scale;
    each.size = std::lround(scale * static_cast<double>(x.dim(each.axis).value()));
  }
}

class Resizer {
 public:
  Resizer(Call& call, bool legacy)
      : c_(call),
        legacy_(legacy),
        mode_(call.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        coordinates_(legacy ? "asymmetric"
                            : call.choice("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_coefficient_(call.real("cubic_coeff_a", -0.75)),
        extrapolation_(call.real("extrapolation_value", 0)),
        exclude_outside_(call.flag("exclude_outside")),
        antialias_(call.flag("antialias")) {}

  Val run() {
    const DType dtype = c_[0].dtype();
    Val x = mode_ == "nearest" ? c_[0] : is_float(dtype) ? widened(c_[0]) : cast(c_[0], DType::f32);
    Val inside;
    for (const ResizedAxis& each : read_axes()) {
      const Dim extent = x.dim(each.axis);
      if (each.size == extent && each.scale.value_or(1) == 1 && !coordinates_.starts_with("tf_")) continue;
      const Val position = source_positions(each, extent);
      x = mode_ == "nearest" ? gather(x, clamped_index(nearest(position, each), extent), each.axis)
                             : blend(x, each, position);
      if (!each.roi_start) continue;
      const Val here = along_axis(is_inside(position, extent), each.axis, x.rank());
      inside = inside ? inside & here : here;
    }
    if (inside) x = select(inside, x, extrapolation_);
    if (is_float(dtype) || mode_ == "nearest") return cast(x, dtype);
    return cast(clamp(apply(op::round, x), static_cast<double>(lowest_integer(dtype)),
                      static_cast<double>(highest_integer(dtype))),
                dtype);
  }

 private:
  std::vector<ResizedAxis> read_axes() {
    const Val x = c_[0];
    const Ints numbers = c_.ints("axes", axis_range(0, x.rank()));
    const Val scales_input = c_.optional(legacy_ ? 1 : 2);
    const Val roi = legacy_ ? Val() : c_.optional(1);
    std::vector<double> scales;
    if (const AttributeDef* listed = c_.attribute("scales")) scales = listed->reals;
    if (scales_input && scales_input.count() != 0) scales = c_.known(scales_input).reals();
    const std::string policy = c_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const Shape sizes = !c_.has(3) ? Shape() : policy == "stretch" ? c_.sizes(c_[3]) : to_shape(c_.known_ints(3));
    if ((sizes.empty() ? scales.size() : sizes.size()) != numbers.size())
      invalid("expected {} scales or sizes", numbers.size());
    std::vector<ResizedAxis> axes;
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      ResizedAxis& each = axes.emplace_back(ResizedAxis{normalize_axis(numbers[i], x.rank())});
      each.size = sizes.empty() ? scaled_size(x.dim(each.axis), scales[i]) : sizes[i];
      if (sizes.empty()) each.scale = scales[i];
      if (coordinates_ != "tf_crop_and_resize") continue;
      if (!roi) invalid("tf_crop_and_resize needs a region of interest");
      each.roi_start = cast(pick(roi, 0, i), DType::f64);
      each.roi_end = cast(pick(roi, 0, std::ssize(numbers) + i), DType::f64);
    }
    if (policy != "stretch" && !sizes.empty()) keep_aspect_ratio(x, policy == "not_larger", axes);
    return axes;
  }

  [[nodiscard]] Val number(const Dim& size) const { return size_as(c_.builder, size, DType::f64); }

  [[nodiscard]] Val source_positions(const ResizedAxis& each, const Dim& extent) const {
    const Val index = cast(iota(c_.builder, each.size), DType::f64);
    const Val length = each.scale ? number(extent) * *each.scale : number(each.size);
    const Val last = number(extent - 1);
    // A stated scale is an f32, so 3 / 0.6 must come out as 5 does in f32.
    const auto unscaled = [&](Val x) {
      return each.scale ? cast(cast(x / *each.scale, DType::f32), DType::f64) : x * number(extent) / length;
    };
    const Val several = less(1, length);
    if (coordinates_ == "asymmetric") return unscaled(index);
    if (coordinates_ == "tf_half_pixel_for_nn") return unscaled(index + 0.5);
    if (coordinates_ == "align_corners") return select(several, index * last / (length - 1), 0);
    if (each.roi_start) {
      return select(several, index * (each.roi_end - each.roi_start) * last / (length - 1) + each.roi_start * last,
                    (each.roi_start + each.roi_end) * last * 0.5);
    }
    const Val centred = unscaled(index + 0.5) - 0.5;
    if (coordinates_ == "pytorch_half_pixel") return select(several, centred, 0);
    return coordinates_ == "half_pixel" ? centred : centred + number(extent) * 0.5 * (1 - number(each.size) / length);
  }

  [[nodiscard]] Val nearest(Val position, const ResizedAxis& each) const {
    const std::string rounding = !legacy_ ? rounding_ : each.scale.value_or(1) < 1 ? "ceil" : "floor";
    if (rounding == "round_prefer_floor") return apply(op::ceil, position - 0.5);
    if (rounding == "round_prefer_ceil") return floor(position + 0.5);
    return apply(rounding == "floor" ? op::floor : op::ceil, position);
  }

  [[nodiscard]] Val blend(Val x, const ResizedAxis& each, Val position) const {
    const Dim extent = x.dim(each.axis);
    const std::optional<double> cubic = mode_ == "cubic" ? std::optional(cubic_coefficient_) : std::nullopt;
    Taps taps = filter_taps(position, cubic);
    if (antialias_) {
      const double least = each.scale.value_or(static_cast<double>(std::max<int64_t>(each.size.bounds().min, 1)) /
                                               static_cast<double>(extent.bounds().max));
      const Val scale = each.scale ? c_.builder.scalar(DType::f64, least) : number(each.size) / number(extent);
      taps = filter_taps(position, cubic, minimum(scale, 1), std::min(least, 1.0));
    }
    Val total;
    for (Tap& tap : taps) {
      if (exclude_outside_) tap.weight = select(is_inside(tap.index, extent), tap.weight, 0);
      total = total ? total + tap.weight : tap.weight;
    }
    Val sum;
    for (const Tap& tap : taps) {
      const Val weight = along_axis(cast(tap.weight / total, x.dtype()), each.axis, x.rank());
      const Val term = gather(x, clamped_index(tap.index, extent), each.axis) * weight;
      sum = sum ? sum + term : term;
    }
    return sum;
  }

  Call& c_;
  bool legacy_;
  std::string mode_, coordinates_, rounding_;
  double cubic_coefficient_, extrapolation_;
  bool exclude_outside_, antialias_;
};

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", [](Call& c) { return Resizer(c, c.opset < 11).run(); },
       "scales must be known when compiling; sizes need not be"},
      {"Upsample", [](Call& c) { return Resizer(c, true).run(); }},
  };
}

}  // namespace ingot::onnx_import

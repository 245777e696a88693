// Resize and Upsample: their attributes and inputs. core/ops/resize.h does the resizing.
#include "core/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

/// The product is an f32, as in ONNX Runtime.
Dim measured_size(Call& c, const Dim& size, Val scale, int64_t most) {
  Dim scaled = c.symbols().of_data({0, most});
  measure(cast(size_as(c.builder, size, DType::f32) * cast(scale, DType::f32), DType::i64), scaled);
  return scaled;
}

Dim scaled_size(Call& c, const Dim& size, double scale) {
  if (!(scale > 0) || scale > 1e9) invalid("cannot scale by {}", scale);
  if (size.is_static()) return static_cast<int64_t>(static_cast<float>(size.value()) * static_cast<float>(scale));
  for (int64_t divisor = 1; divisor <= 1024; ++divisor) {
    const double multiple = std::round(scale * static_cast<double>(divisor));
    if (static_cast<float>(multiple / static_cast<double>(divisor)) == scale)
      return floor_div(size * static_cast<int64_t>(multiple), divisor);
  }
  return measured_size(c, size, c.builder.scalar(DType::f32, scale),
                       inherited_bound(size * std::lround(std::ceil(scale))));
}

/// Each as a scalar, and as a constant where it is known. Exporters join constant ones to those that they compute.
Vals scales_in(Call& c, Val list) {
  Vals scales;
  if (const std::optional<Tensor> known = c.try_known(list)) {
    for (const double scale : known->reals()) scales.push_back(c.builder.scalar(DType::f64, scale));
  } else if (list.is(op::concat)) {
    for (const Val part : list.operands()) std::ranges::copy(scales_in(c, part), std::back_inserter(scales));
  } else {
    for (int64_t i = 0; i < list.count().value(); ++i) scales.push_back(cast(pick(flatten(list), 0, i), DType::f64));
  }
  return scales;
}

void scale_axis(Call& c, const Dim& extent, Val scale, ResizedAxis& axis) {
  axis.scale = scale.scalar();
  if (!axis.scale) axis.run_time_scale = scale;
  axis.size = axis.scale ? scaled_size(c, extent, *axis.scale) : measured_size(c, extent, scale, kNoBound);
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

/// `names` are in the order of the enumerators. The first is the default.
template <class Enum>
Enum enum_choice(Call& c, std::string_view attribute, const std::vector<std::string>& names) {
  return static_cast<Enum>(std::ranges::find(names, c.choice(attribute, names)) - names.begin());
}

ResizeOptions read_options(Call& c, bool is_legacy) {
  using Kind = ResizeFilter::Kind;
  ResizeOptions options;
  const std::string mode = c.choice("mode", {"nearest", "linear", "cubic", "bilinear"});
  options.filter.kind = mode == "nearest" ? Kind::nearest : mode == "cubic" ? Kind::cubic : Kind::linear;
  options.coordinates = is_legacy ? ResizeOptions::Coordinates::asymmetric
                                  : enum_choice<ResizeOptions::Coordinates>(
                                        c, "coordinate_transformation_mode",
                                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  options.rounding = enum_choice<ResizeOptions::Rounding>(c, "nearest_mode",
                                                          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_legacy) options.rounding = ResizeOptions::Rounding::ceil_if_shrinking;
  options.filter.cubic_coefficient = c.real("cubic_coeff_a", -0.75);
  options.extrapolation_value = c.real("extrapolation_value", 0);
  options.exclude_outside = c.flag("exclude_outside");
  options.filter.antialias = c.flag("antialias");
  return options;
}

std::vector<ResizedAxis> read_axes(Call& c, bool is_legacy, bool crops) {
  const Val x = c[0];
  const Ints numbers = c.ints("axes", axis_range(0, x.rank()));
  const Val scales_input = c.optional(is_legacy ? 1 : 2);
  const Val roi = is_legacy ? Val() : c.optional(1);
  Vals scales;
  if (const AttributeDef* listed = c.attribute("scales"))
    scales = scales_in(c, c.builder.constant(Tensor::of_reals(DType::f64, {std::ssize(listed->reals)}, listed->reals)));
  if (scales_input && scales_input.count() != 0) scales = scales_in(c, scales_input);
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Shape sizes = !c.has(3) ? Shape() : policy == "stretch" ? c.sizes(c[3]) : to_shape(c.known_ints(3));
  if ((sizes.empty() ? scales.size() : sizes.size()) != numbers.size())
    invalid("expected {} scales or sizes", numbers.size());
  std::vector<ResizedAxis> axes;
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    ResizedAxis& each = axes.emplace_back(ResizedAxis{normalize_axis(numbers[i], x.rank())});
    if (sizes.empty()) {
      scale_axis(c, x.dim(each.axis), scales[i], each);
    } else {
      each.size = sizes[i];
    }
    if (!crops) continue;
    if (!roi) invalid("tf_crop_and_resize needs a region of interest");
    each.roi_start = cast(pick(roi, 0, i), DType::f64);
    each.roi_end = cast(pick(roi, 0, std::ssize(numbers) + i), DType::f64);
  }
  if (policy != "stretch" && !sizes.empty()) keep_aspect_ratio(x, policy == "not_larger", axes);
  return axes;
}

/// `is_legacy` is for Upsample, and for Resize before opset 11.
Val import_resize(Call& c, bool is_legacy) {
  const ResizeOptions options = read_options(c, is_legacy);
  const bool is_nearest = options.filter.kind == ResizeFilter::Kind::nearest;
  const DType dtype = c[0].dtype();
  const Val x = is_nearest ? c[0] : is_float(dtype) ? widened(c[0]) : cast(c[0], DType::f32);
  const bool crops = options.coordinates == ResizeOptions::Coordinates::tf_crop_and_resize;
  const Val resized = resize(x, read_axes(c, is_legacy, crops), options);
  if (is_float(dtype) || is_nearest) return cast(resized, dtype);
  return cast(clamp(apply(op::round, resized), static_cast<double>(lowest_integer(dtype)),
                    static_cast<double>(highest_integer(dtype))),
              dtype);
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", [](Call& c) { return import_resize(c, c.opset < 11); },
       "`keep_aspect_ratio_policy` needs sizes that are known when compiling"},
      {"Upsample", [](Call& c) { return import_resize(c, true); }},
  };
}

}  // namespace ingot::onnx_import

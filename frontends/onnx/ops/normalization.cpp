#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Val mean(Val x, const Ints& axes) { return reduce(op::reduce_mean, x, axes); }

/// Shapes a parameter that starts at the channel axis so that it broadcasts against `x`.
Val per_channel(Val parameter, Val x) {
  Shape shape = joined({1}, parameter.shape());
  shape.resize(x.rank(), 1);
  return cast(reshape(parameter, shape), x.dtype());
}

Items batch_normalization(Call& c) {
  if (c[0].rank() == 0) invalid("expected channels, found {}", c[0].type().text());
  const Val x = widened(c[0].rank() == 1 ? unsqueeze(c[0], 1) : c[0]);
  const double momentum = c.real("momentum", 0.9);
  c.attribute("spatial");
  Val centre = per_channel(c[3], x);
  Val variance = per_channel(c[4], x);
  Items results(1);
  if (c.flag("training_mode")) {
    Ints axes = axis_range(1, x.rank());
    axes[0] = 0;
    centre = mean(x, axes);
    variance = mean((x - centre) * (x - centre), axes);
    for (const auto& [running, seen] : {std::pair(c[3], centre), std::pair(c[4], variance)}) {
      results.emplace_back(running * momentum + cast(flatten(seen), running.dtype()) * (1 - momentum));
    }
  }
  const Val factor = per_channel(c[1], x) / sqrt(variance + c.real("epsilon", 1e-5));
  results[0] = reshape(cast(x * factor + (per_channel(c[2], x) - centre * factor), c[0].dtype()), c[0].shape());
  return results;
}

/// Normalizes each run of channels, with all its positions, as one row.
Val normalize_groups(Call& c, const Dim& groups, bool scale_is_per_group) {
  const Val x = widened(c[0]);
  c.attribute("stash_type");
  const Val rows = reshape(x, {x.dim(0), groups, floor_div(product(x.shape(), 1), groups)});
  Val y = layer_norm(rows, c.real("epsilon", 1e-5));
  if (!scale_is_per_group) y = reshape(y, x.shape());
  return cast(reshape(y * per_channel(c[1], y) + per_channel(c[2], y), x.shape()), c[0].dtype());
}

/// A norm over the axes from `axis` on, seen as one.
struct TrailingNorm {
  Call& c;
  Val x = widened(c[0]);
  int64_t axis = normalize_axis(c.integer("axis", -1), x.rank());
  double epsilon = c.real("epsilon", 1e-5);
  Ints axes = axis_range(axis, x.rank());
  Val rows = reshape(x, part_of(x.shape(), 0, axis, {product(x.shape(), axis)}));

  /// Whether the parameter is the same for every row, so that the kernel can apply it.
  [[nodiscard]] bool fits_rows(Val parameter) const {
    return product(with_rank(parameter, x.rank()).shape(), 0, axis) == 1;
  }
  [[nodiscard]] Val as_row(Val parameter) const {
    const Shape shape = joined(Shape(axis, 1), part_of(x.shape(), axis));
    return parameter ? flatten(broadcast(cast(parameter, x.dtype()), shape)) : Val();
  }
  [[nodiscard]] Val inverse_rms(Val deviations) const {
    return cast(1 / sqrt(mean(deviations * deviations, axes) + epsilon), c.dtype("stash_type", DType::f32));
  }
};

Items layer_normalization(Call& c) {
  const TrailingNorm norm{c};
  const Val bias = c.optional(2);
  Val y;
  if (norm.fits_rows(c[1]) && (!bias || norm.fits_rows(bias))) {
    y = reshape(layer_norm(norm.rows, norm.epsilon, norm.as_row(c[1]), norm.as_row(bias)), norm.x.shape());
  } else {
    y = reshape(layer_norm(norm.rows, norm.epsilon), norm.x.shape()) * widened(c[1]);
    if (bias) y = y + widened(bias);
  }
  const Val centre = mean(norm.x, norm.axes);
  return {cast(y, c[0].dtype()), cast(centre, c.dtype("stash_type", DType::f32)), norm.inverse_rms(norm.x - centre)};
}

Items rms_normalization(Call& c) {
  const TrailingNorm norm{c};
  const bool fits = norm.fits_rows(c[1]);
  const Val y = reshape(rms_norm(norm.rows, norm.epsilon, fits ? norm.as_row(c[1]) : Val()), norm.x.shape());
  return {cast(fits ? y : y * cast(c[1], y.dtype()), c[1].dtype()), norm.inverse_rms(norm.x)};
}

Val lp_normalization(Call& c) {
  const Val x = widened(c[0]);
  const Ints axes{c.integer("axis", -1)};
  const Val norm =
      c.integer("p", 2) == 1 ? reduce(op::reduce_sum, abs(x), axes) : sqrt(reduce(op::reduce_sum, x * x, axes));
  return cast(x / select(equal(norm, 0), 1, norm), c[0].dtype());
}

Val mean_variance_normalization(Call& c) {
  const Ints axes = c.ints("axes", {0, 2, 3});
  const Val deviations = widened(c[0]) - mean(widened(c[0]), axes);
  return cast(deviations / (sqrt(mean(deviations * deviations, axes)) + 1e-9), c[0].dtype());
}

Val local_response_normalization(Call& c) {
  const Val x = widened(c[0]);
  const int64_t size = c.integer("size");
  if (size < 1) invalid("size must be at least 1");
  // A window that is any wider adds only padding.
  const int64_t channels = inherited_bound(x.dim(1));
  const int64_t taps = size / 2 > channels ? 2 * channels + 1 : size;
  require_few_taps({taps});
  const Val squares = pad_axis(x * x, 1, (taps - 1) / 2, taps / 2);
  Val sum = slice(squares, 1, 0, x.dim(1));
  for (int64_t k = 1; k < taps; ++k) sum = sum + slice(squares, 1, k, x.dim(1));
  const Val base = sum * (c.real("alpha", 1e-4) / static_cast<double>(size)) + c.real("bias", 1);
  return cast(x / apply(op::pow, base, c.real("beta", 0.75)), c[0].dtype());
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"InstanceNormalization", [](Call& c) { return normalize_groups(c, c[0].dim(1), true); }},
      {"GroupNormalization", [](Call& c) { return normalize_groups(c, c.integer("num_groups"), c.opset < 21); }},
      {"LayerNormalization", layer_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},  // ONNX Runtime writes it in the default domain
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"LRN", local_response_normalization},
  };
}

}  // namespace ingot::onnx_import

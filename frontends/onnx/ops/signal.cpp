// Fourier transforms and windows.
#include <cmath>
#include <numbers>

#include "core/ir/fold.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
/// A longer transform is split into two shorter ones.
constexpr int64_t kDirectLength = 64;

struct Complex {
  Val real, imaginary;

  template <class Function>
  [[nodiscard]] Complex map(Function function) const {
    return {function(real), function(imaginary)};
  }
};

Complex multiplied(const Complex& a, const Complex& b, Val (*times)(Val, Val)) {
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

/// e^(∓2πi · row · column / period)
Complex roots_of_unity(Builder& builder, const Dim& rows, const Dim& columns, const Dim& period, bool inverse,
                       DType dtype) {
  const Val steps = apply(op::rem, positions(builder, rows, 0, 2) * iota(builder, columns), builder.dim(period));
  const Val angle = cast(steps, DType::f64) * (inverse ? kTurn : -kTurn) / size_as(builder, period, DType::f64);
  return Complex{apply(op::cos, angle), apply(op::sin, angle)}.map([&](Val part) {
    part = cast(select(less(abs(part), 1e-15), 0, part), dtype);
    constexpr int64_t kLargestTable = 1 << 22;  // a larger one would take many seconds here, and is made at run time
    const std::optional<Tensor> table =
        part.count().bounds().max <= kLargestTable ? evaluate_constant(part) : std::nullopt;
    return table ? builder.constant(*table) : part;
  });
}

/// Along the last axis, without the inverse's 1/n. Cooley and Tukey's split, down to matrix products.
Complex transform(const Complex& x, bool inverse) {
  Builder& builder = x.real.builder();
  const Shape shape = x.real.shape();
  const Dim& length = shape.back();
  int64_t factor =
      length.is_static() && length.value() > kDirectLength ? static_cast<int64_t>(std::sqrt(length.value())) : 1;
  while (factor > 1 && length.value() % factor != 0) --factor;
  if (factor == 1) {
    const Complex rows = x.map([&](Val part) { return reshape(part, {product(shape, 0, shape.size() - 1), length}); });
    const Complex roots = roots_of_unity(builder, length, length, length, inverse, x.real.dtype());
    return multiplied(rows, roots, [](Val a, Val b) { return matmul(a, b); }).map([&](Val part) {
      return reshape(part, shape);
    });
  }
  const int64_t rest = length.value() / factor;
  const auto swapped = [](Val part) { return transpose(part, {0, 2, 1}); };
  const Complex columns = x.map([&](Val part) {
    return swapped(reshape(part, {product(shape, 0, shape.size() - 1), factor, rest}));
  });
  const Complex twiddles = roots_of_unity(builder, rest, factor, length, inverse, x.real.dtype());
  const Complex turned = multiplied(transform(columns, inverse), twiddles, [](Val a, Val b) { return a * b; });
  return transform(turned.map(swapped), inverse).map([&](Val part) { return reshape(swapped(part), shape); });
}

/// ONNX keeps the real part, or both parts, along a last axis.
Complex parts_of(Val x) {
  const Val real = pick(widened(x), -1, 0);
  return {real, x.dim(-1) == 1 ? filled(x.builder(), real.dtype(), real.shape(), 0) : pick(widened(x), -1, 1)};
}

Complex resized(const Complex& x, const Dim& length) {
  return x.map([&](Val part) { return pad_axis(part, -1, 0, length - part.dim(-1)); });
}

Val dft(Call& c) {
  const int64_t stated_axis = c.opset < 20 ? c.integer("axis", 1)
                              : c.has(2)   ? c.known(reshape(c[2], {})).integer(0)
                                           : -2;
  const int64_t axis = normalize_axis(stated_axis, c[0].rank());
  const bool inverse = c.flag("inverse");
  const bool one_sided = c.flag("onesided");
  Complex x = parts_of(c[0]).map([&](Val part) { return move_axis(part, axis, -1); });
  const bool gives_real = inverse && one_sided;
  const Dim length = c.has(1) ? c.size(c[1]) : gives_real ? (x.real.dim(-1) - 1) * 2 : x.real.dim(-1);
  const Dim half = floor_div(length, 2) + 1;
  if (gives_real) {
    // By conjugate symmetry, each bin but the first and the middle one also counts for its mirror image.
    const Val bin = iota(c.builder, half);
    x = resized(x, half).map(
        [&](Val part) { return select(equal(bin, 0) | equal(bin * 2, c.builder.dim(length)), part, part * 2); });
  }
  Complex y = transform(resized(x, length), inverse);
  if (one_sided && !inverse) y = resized(y, half);
  y = y.map(
      [&](Val part) { return move_axis(inverse ? part / size_as(c.builder, length, part.dtype()) : part, -1, axis); });
  return cast(stack(gives_real ? Vals{y.real} : Vals{y.real, y.imaginary}, -1), c[0].dtype());
}

Val stft(Call& c) {
  const Val signal = c[0].rank() == 2 ? unsqueeze(c[0], 2) : c.ranked(0, 3);
  const Dim step = c.known(reshape(c[1], {})).integer(0);
  const Dim length = c.has(3) ? c.size(c[3]) : c.has(2) ? c[2].dim(0) : signal.dim(1);
  const Dim frames = floor_div(signal.dim(1) - length, step) + 1;
  const Val places = positions(c.builder, frames, 0, 2) * c.builder.dim(step) + iota(c.builder, length);
  Complex y = transform(parts_of(signal).map([&](Val part) {
    return c.has(2) ? gather(part, places, 1) * widened(c[2]) : gather(part, places, 1);
  }),
                        false);
  if (c.flag("onesided", true)) y = resized(y, floor_div(length, 2) + 1);
  return cast(stack({y.real, y.imaginary}, -1), signal.dtype());
}

Operator cosine_window(std::string_view name, double a0, double a1, double a2) {
  return {name, [=](Call& c) {
            const Dim size = c.size(c[0]);
            const Val angle = cast(iota(c.builder, size), DType::f64) * kTurn /
                              size_as(c.builder, c.flag("periodic", true) ? size : size - 1, DType::f64);
            return cast(a0 - apply(op::cos, angle) * a1 + apply(op::cos, angle * 2) * a2,
                        c.dtype("output_datatype", DType::f32));
          }};
}

Val mel_weight_matrix(Call& c) {
  const Dim bands = c.size(c[0]);
  const Dim length = c.size(c[1]);
  const auto number = [&](size_t index) { return cast(reshape(c[index], {}), DType::f64); };
  const auto mel = [](Val hertz) { return log(hertz / 700 + 1); };
  const Val step = (mel(number(4)) - mel(number(3))) / size_as(c.builder, bands + 2, DType::f64);
  const Val hertz = (exp(cast(iota(c.builder, bands + 2), DType::f64) * step + mel(number(3))) - 1) * 700;
  const Val edges = floor(hertz * size_as(c.builder, length + 1, DType::f64) / number(2));
  const Val low = slice(edges, 0, 0, bands);
  const Val centre = slice(edges, 0, 1, bands);
  const Val high = slice(edges, 0, 2, bands);
  const Val bin = positions(c.builder, floor_div(length, 2) + 1, 0, 2, DType::f64);
  const Val slope = select(less(bin, centre), (bin - low) / (centre - low), (high - bin) / (high - centre));
  return cast(select(equal(bin, centre), 1, maximum(select(less(low, bin) & less(bin, high), slope, 0), 0)),
              c.dtype("output_datatype", DType::f32));
}

}  // namespace

Operators signal_operators() {
  return {
      {"DFT", dft},
      {"STFT", stft},
      cosine_window("HannWindow", 0.5, 0.5, 0),
      cosine_window("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
      cosine_window("BlackmanWindow", 0.42, 0.5, 0.08),
      {"MelWeightMatrix", mel_weight_matrix},
  };
}

}  // namespace ingot::onnx_import

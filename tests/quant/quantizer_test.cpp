#include <doctest/doctest.h>

#include "core/eval/evaluator.h"
#include "core/ops/ops.h"
#include "core/quant/calibration.h"

namespace ingot::quant {
namespace {

Host reference_host() {
  return {[](const Module& module) -> Runner {
    return [module](std::span<const Tensor> inputs) { return evaluate(module, inputs); };
  }};
}

Tensor tabulated(Ints shape, const std::function<double(double)>& element) {
  Tensor tensor(DType::f32, std::move(shape));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_real(i, element(static_cast<double>(i)));
  return tensor;
}

double noise(double i) { return std::sin(i * i * 0.37 + i); }
double error_between(const Module& a, const Module& b, const Samples& samples) {
  const std::vector<double> x = evaluate(a, samples.load(0))[0].reals();
  const std::vector<double> y = evaluate(b, samples.load(0))[0].reals();
  double total = 0;
  for (size_t i = 0; i < x.size(); ++i) total += (x[i] - y[i]) * (x[i] - y[i]);
  return std::sqrt(total / static_cast<double>(x.size()));
}

Samples real_samples(const Module& module) {
  Samples samples = synthetic_samples(module);
  samples.is_synthetic = false;
  return samples;
}

/// Channel 0 between two layers is 50 times as wide as the others, and read 50 times as weakly.
Module lopsided_network(bool with_norm) {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {16, 8}});
  const auto gain = [](double channel) { return std::fmod(channel, 8) == 0 ? 50 : 1; };
  const Val hidden =
      with_norm
          ? layer_norm(x, 1e-5, builder.constant(tabulated({8}, gain)))
          : maximum(matmul(x, builder.constant(tabulated({8, 8}, [&](double i) { return noise(i) * gain(i); }))), 0);
  const Tensor second = tabulated({8, 8}, [&](double i) { return noise(i + 99) / gain(std::floor(i / 8)); });
  return builder.finish({matmul(hidden, builder.constant(second))}, {"y"});
}

TEST_CASE("a grid holds its range, and zero exactly") {
  const Grid grid = Grid::covering({-1, 4.1}, DType::i8);
  CHECK(grid.scale == doctest::Approx(0.02));
  CHECK(grid.zero_point == -78);
  CHECK(grid.store(4.1) == 127);
  CHECK(grid.store(-1e9) == -128);
  CHECK(Grid::covering({2, 3}, DType::u8).zero_point == 0);
  CHECK(Grid::covering({0, 0}, DType::i8).scale > 0);
}

TEST_CASE("min-max keeps an outlier, a percentile drops it, and least error lies between") {
  Statistics statistics;
  for (int i = 0; i < 20; ++i) statistics.observe(tabulated({50000}, [](double k) { return k / 50000; }));
  statistics.observe(tabulated({50000}, [](double k) { return k == 0 ? 30 : k == 1 ? INFINITY : 0.5; }));
  CHECK(statistics.extremes().high == 30);
  CHECK(statistics.percentile(99.9).high == doctest::Approx(1).epsilon(0.02));
  // The minimum of 1,050,000 (h / 255)² / 12 + (30 − h)² is at h = 12.8.
  CHECK(statistics.least_error().high == doctest::Approx(12.8).epsilon(0.06));
}

TEST_CASE("equalization and smoothing keep the function, and cut the error of quantizing it") {
  for (const bool with_norm : {false, true}) {
    const Module module = lopsided_network(with_norm);
    const Samples samples = real_samples(module);
    CHECK(error_between(module, balance_channels(module, samples, reference_host(), {}), samples) < 1e-5);
    const Module plain =
        quantize_products(module, samples, reference_host(), {.equalize = false, .smooth = false}).module;
    const Module balanced =
        quantize_products(module, samples, reference_host(), {.equalize = !with_norm, .smooth = with_norm}).module;
    CHECK(error_between(module, balanced, samples) < error_between(module, plain, samples) / 4);
  }
}

TEST_CASE("bias correction removes the mean error of rounded weights") {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {16, 32}}) + 20;
  const Module module = builder.finish({matmul(x, builder.constant(tabulated({32, 4}, noise)))}, {"y"});
  const Samples samples = real_samples(module);
  const auto error = [&](bool corrected) {
    return error_between(module,
                         quantize_products(module, samples, reference_host(),
                                           {.weight_bits = 4, .correct_bias = corrected, .adapt_rounding = false})
                             .module,
                         samples);
  };
  CHECK(error(true) < error(false) / 4);
}

}  // namespace
}  // namespace ingot::quant

#include "backends/tosa/fixed.h"

#include <doctest/doctest.h>

#include "core/eval/evaluator.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

using Reals = std::vector<double>;

/// Runs `function` on one row of i32 values, in steps of `scale` and bounded by `reach`.
Reals computed(const Reals& row, double scale, double reach, const std::function<Fixed(const Fixed&)>& function,
               const Target& target = {}) {
  GraphBuilder builder(target);
  Tensor input(DType::i32, {1, std::ssize(row)});
  for (int64_t i = 0; i < input.count(); ++i) input.set_real(i, std::round(row[i] / scale));
  const Fixed result = widen(function({builder.input("x", DType::i32, input.shape()), {{scale, reach / scale}}}));
  const Blocks graph{builder.finish({result.stored}, {"y"})};
  CHECK(validate(graph, target).empty());
  Reals values = evaluate(import_graph(graph), {&input, 1})[0].reals();
  for (double& value : values) {
    CHECK(std::fabs(value) <= result.bound());
    value *= result.scale();
  }
  return values;
}

void check_close(const Reals& found, const Reals& expected, double tolerance) {
  REQUIRE(found.size() == expected.size());
  for (size_t i = 0; i < found.size(); ++i) CHECK(std::fabs(found[i] - expected[i]) <= tolerance);
}

TEST_CASE("softmax in integers keeps 12 bits, also beside a mask") {
  const double total = 1 + std::exp(-1.25) + std::exp(-5);
  for (const Target& target : {Target{}, Target{.npu = Npu::ethos_u55}, Target{kProInt | kExtInt16}}) {
    const Reals found = computed(
        {7, 5.75, 2, -10000}, 0x1p-13, 10100, [](const Fixed& x) { return softmax(x); }, target);
    check_close(found, {1 / total, std::exp(-1.25) / total, std::exp(-5) / total, 0}, 0x1p-12);
  }
}

TEST_CASE("a norm is as precise on a quiet row as on a loud one") {
  for (const double level : {0x1p-10, 1.0, 250.0}) {
    const Reals found =
        computed({3 * level, -4 * level, 0, 0}, 0x1p-18, 1000, [](const Fixed& x) { return unit_rms(x, 0); });
    check_close(found, {1.2, -1.6, 0, 0}, 5e-4);
  }
  check_close(computed({3, -4, 0, 0}, 0x1p-18, 1000, [](const Fixed& x) { return unit_rms(x, 18.75); }),
              {0.6, -0.8, 0, 0}, 5e-4);
  check_close(computed({0, 0}, 0x1p-18, 1000, [](const Fixed& x) { return unit_rms(x, 0); }), {0, 0}, 0);
}

TEST_CASE("reciprocals hold over many octaves, and stop at the least divisor") {
  const Reals x{0, 0.25, 1, 3, 64};
  check_close(computed(x, 0x1p-20, 64, [](const Fixed& v) { return inverse_root(v, 1, 0.125); }),
              {8, 4, 1, 1.0 / 3, 1.0 / 64}, 1e-3);
  check_close(computed(x, 0x1p-20, 64, [](const Fixed& v) { return inverse_root(v, 2, 0.0625); }),
              {4, 2, 1, 1 / std::sqrt(3), 0.125}, 1e-3);
}

TEST_CASE("a value far beyond a narrow grid saturates and does not wrap") {
  const auto narrowed = [](const Fixed& x) { return rescale(x, {DType::i8, 0x1p-8}); };
  check_close(computed({-2e8, 0, 2e8}, 1, 2e8, narrowed), {-0.5, 0, 127.0 / 256}, 0);
}

}  // namespace
}  // namespace ingot::tosa

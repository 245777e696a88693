// Products in pairs round differently from plain sums. On a CPU that has no use for them, these check the plain sums.
#include "backends/cpu/compile.h"
#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/balancer.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

constexpr int64_t kRows = 24, kDepth = 400, kColumns = 272;

using Element = std::function<double(int64_t row, int64_t column)>;

Tensor matrix_of(int64_t rows, int64_t columns, const Element& element) {
  Tensor matrix(DType::f32, {rows, columns});
  for (int64_t i = 0; i < matrix.count(); ++i) matrix.set_real(i, element(i / columns, i % columns));
  return matrix;
}

double noise(Dice& dice) { return static_cast<double>(dice.below(200001) - 100000) / 100003; }

/// The largest error of an output, relative to the sum of its terms' sizes, which bounds that of a plain sum.
double worst_error(const Element& input, const Element& weight) {
  const Tensor x = matrix_of(kRows, kDepth, input);
  const Tensor w = matrix_of(kDepth, kColumns, weight);
  Builder builder;
  const Val product = matmul(builder.input("x", {DType::f32, {kRows, kDepth}}), builder.constant(w));
  const Tensor y = cpu::make_runner(builder.finish({product}, {"y"}), 1)(Tensors{x})[0];
  double worst = 0;
  for (int64_t i = 0; i < y.count(); ++i) {
    double sum = 0;
    double size = 0;
    for (int64_t k = 0; k < kDepth; ++k) {
      const double term = x.real(i / kColumns * kDepth + k) * w.real(k * kColumns + i % kColumns);
      sum += term;
      size += std::abs(term);
    }
    if (y.real(i) == sum || (std::isnan(sum) && std::isnan(y.real(i)))) continue;
    const double error = std::abs(y.real(i) - sum) / size;
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

bool are_paired(const Element& weight) {
  cpu::Balancer balancer(kDepth, kColumns);
  for (int64_t first = 0; first < kColumns; first += cpu::kPanelColumns) {
    Tensor panel =
        matrix_of(kDepth, cpu::kPanelColumns, [&](int64_t k, int64_t column) { return weight(k, first + column); });
    balancer.add(panel.mutable_data<float>());
  }
  return balancer.finish().back() == 1;
}

}  // namespace

TEST_CASE("products in pairs stay within the error bound of a plain sum") {
  constexpr double kBound = kDepth * 0x1p-24 / 10;
  Dice dice(0);
  const Element ordinary = [&](int64_t, int64_t) { return noise(dice); };
  const auto spread = [](int64_t index, int64_t decades) {
    return std::pow(10.0, index % (2 * decades + 1) - decades);
  };

  SUBCASE("rows and columns of any size, and of one sign") {
    const Element weights = [&](int64_t, int64_t column) { return column == 5 ? 0 : noise(dice) * spread(column, 6); };
    CHECK(are_paired(weights));
    CHECK(worst_error([&](int64_t row, int64_t) { return noise(dice) * spread(row * 2, 23); }, weights) < kBound);
    CHECK(worst_error([&](int64_t, int64_t) { return 5 + noise(dice); }, weights) < kBound);
  }
  SUBCASE("rows of zeros, infinities and NaN beside others") {
    const std::array<double, 4> odd{INFINITY, NAN, -INFINITY, 0};
    CHECK(worst_error([&](int64_t row, int64_t k) { return row == 9            ? 0
                                                           : row < 4 && k == 7 ? odd[row]
                                                                               : noise(dice); },
                      ordinary) < kBound);
  }
  SUBCASE("features of very different sizes, with weights to match") {
    const Element weights = [&](int64_t k, int64_t) { return noise(dice) / spread(k, 4); };
    CHECK(!are_paired(weights));
    CHECK(worst_error([&](int64_t, int64_t k) { return noise(dice) * spread(k, 4); }, weights) < kBound);
  }
  SUBCASE("a filter bank over a steep spectrum") {
    const Element bank = [&](int64_t k, int64_t column) {
      return std::abs(k - column * 3 / 2) < 9 ? std::abs(noise(dice)) : 0;
    };
    CHECK(!are_paired(bank));
    CHECK(worst_error([&](int64_t, int64_t k) { return std::exp(noise(dice) - static_cast<double>(k) / 10); }, bank) <
          kBound);
  }
  SUBCASE("whole numbers stay exact") {
    const Element whole = [&](int64_t, int64_t) { return static_cast<double>(dice.below(200) - 100); };
    CHECK(worst_error(whole, whole) == 0);
  }
}

}  // namespace ingot::test

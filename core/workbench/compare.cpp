#include "core/workbench/compare.h"

#include <fmt/core.h>

#include <cmath>

namespace ingot::workbench {
namespace {

double finite_range(const Tensor& tensor) {
  double low = INFINITY;
  double high = -INFINITY;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!std::isfinite(tensor.real(i))) continue;
    low = std::min(low, tensor.real(i));
    high = std::max(high, tensor.real(i));
  }
  return std::max(high - low, 0.0);
}

Ints index_of(int64_t flat, const Ints& shape) {
  Ints index = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] = flat / index[axis] % shape[axis];
  return index;
}

}  // namespace

std::string mismatch(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (describe(actual) != describe(expected))
    return fmt::format("expected {}, found {}", describe(expected), describe(actual));
  const bool is_real = is_float(expected.dtype());
  const double absolute = tolerance.absolute + tolerance.of_range * finite_range(expected);
  const double relative = tolerance.relative.value_or(expected.dtype() == DType::bf16 ? 1.0 / 64 : 1e-3);
  int64_t differing = 0;
  int64_t worst = 0;
  double worst_error = -1;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double got = actual.real(i);
    const double wanted = expected.real(i);
    const double error = std::isfinite(got - wanted) ? std::fabs(got - wanted) : INFINITY;
    const bool close = got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
                       (std::isfinite(error) && error <= absolute + relative * std::fabs(wanted));
    if (is_real ? close : actual.integer(i) == expected.integer(i)) continue;
    ++differing;
    if (error <= worst_error) continue;
    worst = i;
    worst_error = error;
  }
  if (differing == 0) return "";
  return fmt::format("{} of {} elements differ; the worst, at {}, is {:.7g} and should be {:.7g}", differing,
                     expected.count(), to_text(index_of(worst, expected.shape())), actual.real(worst),
                     expected.real(worst));
}

}  // namespace ingot::workbench

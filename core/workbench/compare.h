#pragma once

#include <optional>
#include <string>

#include "core/base/tensor.h"

namespace ingot::workbench {

/// A float may be off by the sum of these.
struct Tolerance {
  double absolute = 1e-7;
  /// Times the expected element's size. By default 1e-3, or 1/64 for bf16.
  std::optional<double> relative = {};
  /// Times the range of the expected tensor.
  double of_range = 1e-4;
};

/// Empty if the tensors agree; else how many elements differ, and the worst. Integers must be equal.
std::string mismatch(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

}  // namespace ingot::workbench

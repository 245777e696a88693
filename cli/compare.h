#pragma once

#include <string>

#include "core/base/tensor.h"

namespace ingot::cli {

/// Empty if the tensors agree; else how many elements differ, and the worst. Integers must be equal.
/// A float may be off by 1e-4 of the expected tensor's range plus 1e-3 of its own size (1/64 for bf16).
std::string mismatch(const Tensor& actual, const Tensor& expected);

}  // namespace ingot::cli

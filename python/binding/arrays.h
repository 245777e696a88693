// NumPy's arrays as tensors, and the reverse. Neither copies a dense array.
#pragma once

#include <nanobind/nanobind.h>

#include "core/base/tensor.h"

namespace ingot::python {

/// What is not an array, such as a list, becomes one of the type `usual`.
Tensor tensor_from(nanobind::handle value, DType usual);
/// The array owns the tensor's elements, and may change them.
nanobind::object array_from(const Tensor& tensor);

}  // namespace ingot::python

#pragma once

#include <string>
#include <vector>

#include "core/base/containers.h"

namespace ingot {

struct NamedTensor {
  std::string name;  // empty where neither the user nor the file gave one
  Tensor tensor;
  /// In place of `tensor`, for a sequence or an optional.
  std::optional<Contents> contents = {};

  /// Refuses a sequence or an optional.
  [[nodiscard]] const Tensor& plain() const;
};
using NamedTensors = std::vector<NamedTensor>;

/// The tensors for the ports with these names and types. Those given without a name fill the gaps, in order. Refuses
/// unknown and repeated inputs, and missing ones unless they are optional.
Tensors match_inputs(const NamedTensors& given, const std::vector<std::string>& names,
                     const std::vector<DType>& dtypes);

}  // namespace ingot

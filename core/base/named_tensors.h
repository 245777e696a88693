#pragma once

#include <string>
#include <vector>

#include "core/base/tensor.h"

namespace ingot {

struct NamedTensor {
  std::string name;  // empty where neither the user nor the file gave one
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

/// Puts the tensors in the order of `names`; those without a name fill the gaps. Refuses missing, unknown and repeated
/// inputs.
Tensors match_inputs(const NamedTensors& given, const std::vector<std::string>& names);

}  // namespace ingot

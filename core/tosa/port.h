#pragma once

#include <optional>

#include "core/ir/graph.h"
#include "core/support/range.h"

namespace ingot::tosa {

/// An input or output of a model, and the tensor that stands for it in a TOSA file:
/// physical = transpose(logical, perm), and real = scale × (stored − zero_point).
struct Port {
  std::string name;
  DType dtype = DType::f32;
  Ints shape;

  std::string physical_name = {};
  DType physical_dtype = DType::f32;
  /// Has one axis if the TOSA level does not allow the model's rank.
  Ints physical_shape = {};
  Ints perm = {};
  std::optional<double> scale = {};
  int64_t zero_point = 0;

  /// For an input: the range of the calibration samples.
  std::optional<Range> calibrated_range = {};
  /// For an input: the range outside which the graph's integers cannot hold what the model computes.
  std::optional<Range> valid_range = {};
};

struct Ports {
  std::vector<Port> inputs, outputs;
  bool is_narrowed_to_f16 = false;
};

}  // namespace ingot::tosa

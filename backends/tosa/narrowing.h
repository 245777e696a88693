// TOSA has no 64-bit types. These find the nodes whose results 32 bits might change.
#pragma once

#include "backends/tosa/lowering.h"

namespace ingot::tosa {

struct IntegerNarrowing {
  std::vector<Obstacle> obstacles;
  /// For each input that needs one, the range within which no i64 value leaves i32.
  quant::InputRanges valid_ranges;
};
IntegerNarrowing narrow_integers(const Module& module, const Constants& constants);

/// The nodes that need f64. It may become f32 only where that merely moves a rounding that the model does anyway.
std::vector<Obstacle> f64_obstacles(const Module& module, const Constants& constants);

}  // namespace ingot::tosa

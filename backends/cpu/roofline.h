// How fast this machine can multiply and read, measured with loops that do nothing else.
#pragma once

#include <utility>
#include <vector>

#include "backends/cpu/plan/cost.h"
#include "backends/cpu/runtime/isa.h"

namespace ingot::cpu {

/// Rates are per second, for all threads together.
struct Roofline {
  double float_operations = 0, integer_operations = 0;
  /// The rate of reading a working set of so many bytes over and over, smallest first.
  std::vector<std::pair<double, double>> bandwidths;

  [[nodiscard]] double bandwidth(double working_set) const;
  /// The seconds that arithmetic alone needs.
  [[nodiscard]] double compute_time(const Cost& cost) const;
  /// The same for memory. Activations stay in cache if they fit; weights, only if all of a run's do.
  [[nodiscard]] double memory_time(const Cost& cost, double all_weight_bytes) const;
};

/// Takes about half a second. Working sets go up to `largest_bytes`, or to one that no cache holds.
Roofline measure_roofline(Isa isa, int threads, double largest_bytes);

}  // namespace ingot::cpu

#pragma once

#include <cstdint>
#include <vector>

namespace ingot::cpu {

/// Balances a matrix as kernels/balance.h describes, one packed panel at a time.
class Balancer {
 public:
  Balancer(int64_t steps, int64_t columns);

  /// Scales the next panel in place.
  void add(float* panel);
  /// The list that goes with the weights, once all panels are added.
  [[nodiscard]] std::vector<float> finish() const;

 private:
  int64_t steps_, columns_;
  std::vector<float> factors_, terms_;
  /// For each step, the sum of its squares in each column of a panel.
  std::vector<float> step_energies_;
  int64_t live_columns_ = 0;
  int64_t tiny_weights_ = 0;
  bool has_odd_column_ = false;
  bool has_fractions_ = false;
};

}  // namespace ingot::cpu

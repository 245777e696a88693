// A pair's rounding error is relative to its whole row and column, where a plain sum's is relative to its own terms.
// The two agree when every input has a say in every output. So pairs are refused for sparse weights, such as a filter
// bank's, and for a step of small weights, which may meet large inputs. Whole numbers are refused because their sums
// are exact.
#include "backends/cpu/plan/balancer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backends/cpu/kernels/balance.h"
#include "backends/cpu/kernels/fields.h"

namespace ingot::cpu {
namespace {

/// One normally distributed weight in 1,300 is below this.
constexpr float kTinyWeight = kBalancedSize / 1024;
constexpr int64_t kWeightsPerTinyOne = 50;
constexpr int64_t kWeightsOfColumnPerTinyOne = 8;
constexpr float kLeastStepSize = kBalancedSize / 8;

}  // namespace

Balancer::Balancer(int64_t steps, int64_t columns)
    : steps_(steps), columns_(columns), step_energies_(steps * kPanelColumns) {}

void Balancer::add(float* panel) {
  using Lanes = std::array<float, kPanelColumns>;
  const int64_t count = steps_ * kPanelColumns;
  for (int64_t i = 0; i < count && !has_fractions_; ++i) has_fractions_ = std::floor(panel[i]) != panel[i];
  Lanes scales{};
  for (int64_t i = 0; i < count; i += kPanelColumns) {
    for (int lane = 0; lane < kPanelColumns; ++lane) scales[lane] += panel[i + lane] * panel[i + lane];
  }
  std::array<bool, kPanelColumns> is_live{};
  for (int lane = 0; lane < kPanelColumns; ++lane) {
    const float mean_square = scales[lane] / static_cast<float>(steps_);
    is_live[lane] = can_be_balanced(mean_square);
    scales[lane] = is_live[lane] ? balancing_scale(mean_square) : 1;
  }

  Lanes tiny{};
  for (int64_t i = 0; i < count; i += kPanelColumns) {
    Lanes weights;
    Lanes energies;
    std::copy_n(panel + i, kPanelColumns, weights.begin());
    std::copy_n(&step_energies_[i], kPanelColumns, energies.begin());
    for (int lane = 0; lane < kPanelColumns; ++lane) {
      weights[lane] *= scales[lane];
      energies[lane] += weights[lane] * weights[lane];
      tiny[lane] += std::abs(weights[lane]) < kTinyWeight ? 1.0F : 0.0F;
    }
    std::ranges::copy(weights, panel + i);
    std::ranges::copy(energies, &step_energies_[i]);
  }
  std::array<double, kPanelColumns> terms{};
  for (int64_t step = 0; step + kPairedSteps <= steps_; step += kPairedSteps) {
    const auto weight = [&](int64_t ahead, int lane) -> double { return panel[(step + ahead) * kPanelColumns + lane]; };
    for (int lane = 0; lane < kPanelColumns; ++lane)
      terms[lane] += weight(0, lane) * weight(1, lane) - weight(3, lane) * weight(4, lane);
  }

  for (int lane = 0; lane < kPanelColumns && std::ssize(factors_) < columns_; ++lane) {
    bool is_zero = !is_live[lane];
    for (int64_t i = lane; is_zero && i < count; i += kPanelColumns) is_zero = panel[i] == 0;
    // A factor of zero gives a column of zeros its exact result.
    factors_.push_back(is_zero ? 0 : 1 / scales[lane]);
    terms_.push_back(static_cast<float>(terms[lane]));
    if (is_zero) continue;
    ++live_columns_;
    tiny_weights_ += static_cast<int64_t>(tiny[lane]);
    has_odd_column_ |= !is_live[lane] || static_cast<int64_t>(tiny[lane]) * kWeightsOfColumnPerTinyOne > steps_;
  }
}

std::vector<float> Balancer::finish() const {
  bool suits_pairs = has_fractions_ && !has_odd_column_ && tiny_weights_ * kWeightsPerTinyOne <= steps_ * live_columns_;
  for (auto step = step_energies_.begin(); step != step_energies_.end(); step += kPanelColumns) {
    const float energy = std::accumulate(step, step + kPanelColumns, 0.0F);
    suits_pairs &= energy >= kLeastStepSize * kLeastStepSize * static_cast<float>(live_columns_);
  }
  std::vector<float> list = factors_;
  list.insert(list.end(), terms_.begin(), terms_.end());
  list.push_back(suits_pairs ? 1 : 0);
  return list;
}

}  // namespace ingot::cpu

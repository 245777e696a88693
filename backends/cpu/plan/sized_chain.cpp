#include "backends/cpu/plan/sized_chain.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::cpu {

std::optional<Launch> launch_at(const Instruction& call, const Ints& sizes) {
  constexpr int64_t kMostCost = int64_t{1} << 48;
  const KernelInfo& kernel = info(call.kernel);
  const Ints fields = field_values(call, sizes.data());
  if (std::ranges::min(fields) < 0 || !kernel.is_valid(fields)) return std::nullopt;
  try {
    Launch launch = kernel.launch(fields);
    launch.scratch_bytes = kernel.scratch(fields);
    return launch.items > 0 && launch.cost > 0 && launch.cost < kMostCost ? std::optional(launch) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

SizedChain::SizedChain(std::span<const Instruction> calls, const Ints& windows, const Ints& sizes, int64_t cache_bytes)
    : uses_(window_uses(calls, windows)) {
  for (const Instruction& call : calls) {
    Ints& own = values_.emplace_back(stage_slots(call));
    for (int64_t& value : own) value = sizes[value];
    const std::optional<Launch> launch = launch_at(call, sizes);
    if (!launch) return;
    stages_.push_back({.kernel = call.kernel,
                       .values = own.data(),
                       .outer_rank = std::ssize(call.program.outer_extents),
                       .call = {.items = launch->items, .cost = launch->cost, .scratch_bytes = launch->scratch_bytes}});
  }
  for (WindowUse& use : uses_) use.offset = sizes[use.offset];
  chain_ = {0, {stages_.data(), std::ssize(stages_)}, {uses_.data(), std::ssize(uses_)}, {}};
  chain_.layout = lay_out_bands(chain_, cache_bytes);
}

double SizedChain::overlap_cycles() const {
  const int64_t band_items = chain_.layout.band_items;
  const int64_t middle = call_of(chain_).items / 2 * band_items;
  if (middle == 0) return 0;
  const Band before = band_of(chain_, middle - band_items, middle);
  const Band fresh = band_of(chain_, middle, min(middle + band_items, stages_.back().call.items));
  double cycles = 0;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    const Call& own = stages_[stage].call;
    cycles += static_cast<double>(max(before.end[stage] - fresh.first[stage], 0)) / static_cast<double>(own.items) *
              static_cast<double>(own.cost);
  }
  return cycles;
}

}  // namespace ingot::cpu

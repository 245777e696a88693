#include "backends/cpu/plan/division.h"

#include "backends/cpu/plan/sized_chain.h"

namespace ingot::cpu {

double planned_speedup(const Plan& plan, const Ints& sizes, int64_t threads) {
  constexpr double kBarrierCycles = 3000;
  constexpr double kTurns = 100;
  std::vector<double> runs(plan.instructions.size(), 1);
  for (int64_t end = 0; end < std::ssize(runs); ++end) {
    if (plan.instructions[end].action != Action::jump_unless) continue;
    for (int64_t index = plan.instructions[end].target; index < end; ++index) runs[index] = kTurns;
  }
  double alone = 0;
  double shared = 0;
  const auto add = [&](int64_t index, int64_t items, int64_t most_parts, int64_t cost, double overlap) {
    const auto cycles = static_cast<double>(cost);
    const int64_t pieces = items * parts_for(items, most_parts, threads);
    const double share = static_cast<double>(ceil_div(pieces, threads)) / static_cast<double>(pieces);
    alone += runs[index] * cycles;
    shared += runs[index] * (cost < kSharedCost || pieces == 1 ? cycles : cycles * share + overlap + kBarrierCycles);
  };
  for (int64_t index = 0; index < std::ssize(plan.instructions); ++index) {
    const Instruction& each = plan.instructions[index];
    if (each.action == Action::call) {
      if (const std::optional<Launch> launch = launch_at(each, sizes))
        add(index, launch->items, launch->most_parts, launch->cost, 0);
    } else if (each.action == Action::chain) {
      const SizedChain sized(stages_of(plan, index), windows_of(each), sizes, kUsualCacheBytes);
      index += std::ssize(stages_of(plan, index));
      if (sized.chain() == nullptr) continue;
      const Call call = call_of(*sized.chain());
      add(index, call.items, call.most_parts, call.cost, sized.overlap_cycles());
    }
  }
  return shared > 0 ? alone / shared : 1;
}

}  // namespace ingot::cpu

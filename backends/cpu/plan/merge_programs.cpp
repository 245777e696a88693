#include "backends/cpu/plan/merge_programs.h"

#include <algorithm>

namespace ingot::cpu {

std::optional<ProgramViews> merged_programs(const ProgramViews& first, const ProgramViews& second) {
  if (first.streams[0].shape != second.streams[0].shape) return std::nullopt;
  ProgramViews merged = first;
  std::vector<uint8_t> places;
  bool reads_a_result = false;
  for (Step step : second.steps) {
    for (int i = 0; i < arity(step.opcode); ++i) step.operands[i] = places[step.operands[i]];
    if (step.opcode == Opcode::load || step.opcode == Opcode::store) {
      const View& stream = second.streams[step.immediate];
      const auto store = std::ranges::find_if(first.steps, [&](const Step& each) {
        return each.opcode == Opcode::store && first.streams[each.immediate].buffer == stream.buffer;
      });
      if (store == first.steps.end()) {
        step.immediate = merged.streams.size();
        merged.streams.push_back(stream);
      } else {
        const View& stored = first.streams[store->immediate];
        if (step.opcode == Opcode::store || stream != stored.broadcast_to(stored.shape) || step.dtype != store->dtype)
          return std::nullopt;
        reads_a_result = true;
        if (step.dtype == lane_of(step.dtype) || step.dtype == DType::boolean) {
          places.push_back(store->operands[0]);
          continue;
        }
        step = {Opcode::narrow, step.dtype, {store->operands[0]}};
      }
    }
    places.push_back(merged.steps.size());
    merged.steps.push_back(step);
  }
  const bool fits = merged.steps.size() <= kMaxSteps && merged.streams.size() <= kMaxStreams;
  return reads_a_result && fits ? std::optional(merged) : std::nullopt;
}

}  // namespace ingot::cpu

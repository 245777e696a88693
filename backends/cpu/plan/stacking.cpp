#include "backends/cpu/plan/stacking.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

/// The highest buffer at each time, so far.
class Skyline {
 public:
  /// Puts a buffer on top, and appends those that it covers to `below`.
  void cover(int64_t buffer, int64_t first, int64_t last, Ints& below) {
    if (first > last) return;
    const auto begin = split_at(first);
    const auto end = split_at(last + 1);
    for (auto part = begin; part != end; ++part) {
      if (part->second != kNoBuffer) below.push_back(part->second);
    }
    tops_.erase(std::next(begin), end);
    begin->second = buffer;
  }

 private:
  std::map<int64_t, int64_t>::iterator split_at(int64_t time) {
    return tops_.try_emplace(time, std::prev(tops_.upper_bound(time))->second).first;
  }

  /// Each holds from its time until the next entry's.
  std::map<int64_t, int64_t> tops_{{INT64_MIN, kNoBuffer}};
};

}  // namespace

Stacking stacking_of(const Plan& plan) {
  Stacking stacking;
  if (plan.has_fixed_arena()) return stacking;
  for (int64_t index = 0; index < std::ssize(plan.buffers); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight || buffer.bytes == 0) continue;
    const bool is_state = buffer.first < 0 && buffer.last == std::ssize(plan.instructions) &&
                          std::ranges::count(plan.inputs, index, &PortInfo::buffer) == 0;
    stacking.regions.push_back({index, buffer.grows ? 0 : buffer.bytes, buffer.first, buffer.last, 0, is_state});
  }
  // State, such as a KV cache, goes to the bottom, where only other state can move it.
  std::ranges::stable_sort(stacking.regions, {}, [&](const Region& region) {
    return region.is_state ? -1 : plan.buffers[region.buffer].offset;
  });
  Skyline skyline;
  for (Region& region : stacking.regions) {
    skyline.cover(region.buffer, region.first, region.last, stacking.below);
    region.below_end = std::ssize(stacking.below);
  }
  return stacking;
}

}  // namespace ingot::cpu

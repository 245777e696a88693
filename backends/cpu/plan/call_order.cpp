#include "backends/cpu/plan/call_order.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/plan/cost.h"
#include "backends/cpu/runtime/chain.h"

namespace ingot::cpu {
namespace {

/// These two keep the time linear.
constexpr int64_t kFurthestMove = 256;
constexpr int kMostFollowers = 4;

bool is_movable(const Instruction& each) {
  return each.action == Action::call && runs_in_bands(each.kernel) && written_buffers(each).size() == 1;
}

/// The bytes that stay alive longer if the call waits until the instruction `until`. Its producers may follow it.
int64_t held_bytes(const Plan& plan, int64_t call, int64_t until, int followers = kMostFollowers) {
  int64_t bytes = 0;
  for (const int64_t index : read_buffers(plan.instructions[call])) {
    const Buffer& input = plan.buffers[index];
    if (input.is_weight || input.last >= until) continue;
    const bool follows = followers > 0 && input.first >= 0 && input.last == call && input.first < call &&
                         is_movable(plan.instructions[input.first]);
    bytes += follows ? std::min(input.bytes, held_bytes(plan, input.first, until, followers - 1)) : input.bytes;
  }
  return bytes;
}

bool must_follow(const Instruction& later, int64_t written, const Ints& read) {
  bool depends = later.action != Action::call;
  for_each_location(later, [&](const Location& location) { depends |= location.buffer == written; });
  for (const int64_t buffer : written_buffers(later)) depends |= std::ranges::count(read, buffer) > 0;
  return depends;
}

}  // namespace

Ints order_for_chains(const Plan& plan, int64_t cache_bytes) {
  const int64_t count = std::ssize(plan.instructions);
  const std::vector<bool> is_target = jump_targets(plan);
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t index = count - 1; index >= 0; --index) {
    const Instruction& call = plan.instructions[index];
    if (!is_movable(call)) continue;
    const int64_t written = written_buffer(call);
    const Buffer& result = plan.buffers[written];
    // A buffer that grows has its bytes at sizes that are smaller than typical ones.
    if (result.bytes < cache_bytes / (result.grows ? 16 : 1)) continue;
    const Ints read = read_buffers(call);
    const int64_t furthest = std::min(index + kFurthestMove, count);
    int64_t next = index + 1;
    while (next < furthest && !is_target[next] && !must_follow(plan.instructions[order[next]], written, read)) ++next;
    if (next == furthest || next == index + 1 || !is_movable(plan.instructions[order[next]])) continue;
    if (held_bytes(plan, index, next) < result.bytes)
      std::rotate(order.begin() + index, order.begin() + index + 1, order.begin() + next);
  }
  return order;
}

}  // namespace ingot::cpu

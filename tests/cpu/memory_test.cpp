#include "backends/cpu/plan/memory.h"

#include "tests/helpers.h"

namespace ingot::test {
namespace {

using namespace cpu;

/// Some are empty, some weights, and some live from before the first instruction or until after the last.
std::vector<Buffer> random_buffers(int64_t count, Dice& dice) {
  const int64_t steps = std::max<int64_t>(count / dice.among({1, 3}), 1);
  const int64_t longest = dice.among({1, 3, 30});
  std::vector<Buffer> buffers;
  while (std::ssize(buffers) < count) {
    const int64_t first = dice.below(steps + 1) - 1;
    buffers.push_back({.is_weight = dice.below(20) == 0,
                       .bytes = dice.below(50) * dice.among({1, 1, 1, 100}) * kCacheLine,
                       .first = first,
                       .last = dice.below(100) == 0 ? steps : first + dice.below(longest)});
  }
  return buffers;
}

int64_t count_clashes(const std::vector<Buffer>& buffers) {
  int64_t clashes = 0;
  for (auto a = buffers.begin(); a != buffers.end(); ++a) {
    for (auto b = a + 1; b != buffers.end() && b->first <= a->last; ++b)
      clashes += a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes ? 1 : 0;
  }
  return clashes;
}

}  // namespace

TEST_CASE("buffers that are live together never overlap") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    std::vector<Buffer> buffers = random_buffers(seed % 50 == 0 ? 5000 : dice.below(100), dice);  // both strategies
    const int64_t arena = place_buffers(buffers);
    const int64_t bound = arena_lower_bound(buffers);
    std::erase_if(buffers, [](const Buffer& each) { return each.is_weight || each.bytes == 0; });
    std::ranges::sort(buffers, {}, &Buffer::first);
    INFO("seed ", seed);
    REQUIRE(count_clashes(buffers) == 0);
    REQUIRE(std::ranges::all_of(buffers, [&](const Buffer& each) {
      return each.offset >= 0 && each.offset % kCacheLine == 0 && each.offset + each.bytes <= arena;
    }));
    REQUIRE(arena >= bound);
    REQUIRE(arena < std::max<int64_t>(2 * bound, 1));
  }
}

}  // namespace ingot::test

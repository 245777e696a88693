#include "backends/cpu/runtime/arena.h"

#include "backends/cpu/kernels/fields.h"

namespace ingot::cpu {
namespace {

/// More than any machine has, and small enough to add up.
constexpr int64_t kImpossibleBytes = int64_t{1} << 60;

}  // namespace

Arena::Arena(const Signature& signature, Placement* placements, Allocator allocator)
    : signature_(signature), placements_(placements), allocator_(allocator) {
  if (!signature.has_fixed_arena()) {
    for (int64_t buffer = 0; buffer < signature_.buffer_count; ++buffer) placements_[buffer] = {};
    clear();
    return;
  }
  bytes_ = signature.arena_bytes;
  data_ = allocator.resize(allocator.owner, Allocator::Part::arena, bytes_);
}

void Arena::clear() {
  for (const Region& region : signature_.regions) {
    Placement& own = placements_[region.buffer];
    if (!region.is_state) own = {};
    own.next_room = max(own.room, region.fixed_bytes);
  }
  is_settled_ = false;
}

void Arena::want(int64_t buffer, int64_t bytes, bool may_grow_again) {
  int64_t& room = placements_[buffer].next_room;
  bytes = min(max(bytes, 0), kImpossibleBytes) + kByteTensorSlack;
  if (bytes <= room) return;
  room = round_up(may_grow_again ? max(bytes, room + room / 2) : bytes, kCacheLine);
  is_settled_ = false;
}

bool Arena::settle(int64_t instruction) {
  if (is_settled_) return true;
  bytes_ = 0;
  int64_t next_below = 0;
  for (const Region& region : signature_.regions) {
    int64_t offset = 0;
    for (; next_below < region.below_end; ++next_below) {
      const Placement& below = placements_[signature_.below[next_below]];
      offset = max(offset, below.next_offset + below.next_room);
    }
    Placement& own = placements_[region.buffer];
    // A cache grows a little with each token, and moves all that lies on it when it does.
    if (region.is_state && own.room > 0 && own.next_room > own.room)
      own.next_room = max(own.next_room, round_up(own.room + own.room / 4, kCacheLine));
    own.next_offset = min(offset, kImpossibleBytes);
    bytes_ = max(bytes_, own.next_offset + own.next_room);
  }
  char* const memory = allocator_.resize(allocator_.owner, Allocator::Part::arena, bytes_);
  if (memory == nullptr) return false;
  data_ = memory;
  // From the top down, so that none lands on one that has yet to move.
  for (int64_t index = signature_.regions.count; index-- > 0;) {
    const Region& region = signature_.regions[index];
    Placement& own = placements_[region.buffer];
    if (own.next_offset != own.offset && region.first < instruction && instruction <= region.last)
      __builtin_memmove(data_ + own.next_offset, data_ + own.offset, own.room);
    own.offset = own.next_offset;
    own.room = own.next_room;
  }
  return is_settled_ = true;
}

}  // namespace ingot::cpu

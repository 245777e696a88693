#include "backends/cpu/plan/memory.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cpu {
namespace {

/// Placing by size packs best, but takes quadratic time.
constexpr size_t kMaxPlacedBySize = 4096;
constexpr size_t kMostTries = 200;

using Order = std::vector<Buffer*>;

/// Puts each buffer in the lowest gap that is free for its whole lifetime.
int64_t place_lowest(const Order& order) {
  Order placed;  // by offset
  int64_t end = 0;
  for (Buffer* buffer : order) {
    buffer->offset = 0;
    for (const Buffer* other : placed) {
      if (other->last < buffer->first || buffer->last < other->first) continue;
      if (other->offset >= buffer->offset + buffer->bytes) break;
      buffer->offset = std::max(buffer->offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &Buffer::offset), buffer);
    end = std::max(end, buffer->offset + buffer->bytes);
  }
  return end;
}

/// Places the largest buffers first. While the arena exceeds `bound`, retries with the topmost buffer placed first.
int64_t place_by_size(Order order, int64_t bound) {
  std::ranges::stable_sort(order, std::greater(), &Buffer::bytes);
  int64_t least = place_lowest(order);
  Order best = order;
  const size_t tries = std::min(kMostTries, kMaxPlacedBySize * kMaxPlacedBySize / (order.size() * order.size() + 1));
  if (least == bound) return least;
  for (size_t turn = 0; turn < tries && least > bound; ++turn) {
    const auto highest =
        std::ranges::max_element(order, {}, [](const Buffer* each) { return each->offset + each->bytes; });
    std::rotate(order.begin(), highest, highest + 1);
    if (const int64_t end = place_lowest(order); end < least) {
      least = end;
      best = order;
    }
  }
  return place_lowest(best);
}

class FreeList {
 public:
  [[nodiscard]] int64_t peak() const { return peak_; }

  int64_t take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best == by_size_.end()) {
      peak_ = std::max(peak_, end_ += bytes);
      return end_ - bytes;
    }
    const auto [size, offset] = *best;
    remove(by_offset_.find(offset));
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto after = by_offset_.find(offset + bytes); after != by_offset_.end()) bytes += remove(after);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove(before);
      }
    }
    if (offset + bytes == end_) {
      end_ = offset;
    } else {
      add(offset, bytes);
    }
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(std::map<int64_t, int64_t>::iterator gap) {
    const int64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_offset_.erase(gap);
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
  int64_t peak_ = 0;
};

/// Places the buffers in program order, each in the gap that fits it best.
int64_t place_in_order(Order order) {
  std::ranges::stable_sort(order, {}, &Buffer::first);
  std::multimap<int64_t, const Buffer*> live;
  FreeList free;
  for (Buffer* buffer : order) {
    for (; !live.empty() && live.begin()->first < buffer->first; live.erase(live.begin())) {
      free.give_back(live.begin()->second->offset, live.begin()->second->bytes);
    }
    buffer->offset = free.take(buffer->bytes);
    live.emplace(buffer->last, buffer);
  }
  return free.peak();
}

}  // namespace

int64_t place_buffers(std::span<Buffer> buffers) {
  Order order;
  for (Buffer& buffer : buffers) {
    if (!buffer.is_weight && buffer.bytes > 0) order.push_back(&buffer);
  }
  const int64_t in_order = place_in_order(order);
  if (order.size() > kMaxPlacedBySize) return in_order;
  const int64_t by_size = place_by_size(order, arena_lower_bound(buffers));
  return by_size <= in_order ? by_size : place_in_order(order);
}

int64_t arena_lower_bound(std::span<const Buffer> buffers) {
  std::map<int64_t, int64_t> changes;
  for (const Buffer& buffer : buffers) {
    if (buffer.is_weight) continue;
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, live += change);
  return peak;
}

void too_large(const std::string& what) {
  unsupported("{} may need more than {}; bound the dynamic sizes more tightly with --dim NAME=MIN..MAX", what,
              byte_text(kMaxArenaBytes));
}

}  // namespace ingot::cpu

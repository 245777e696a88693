#pragma once

#include <cstdint>

namespace ingot::cpu {

/// The size of a core's own cache that plans assume.
inline constexpr int64_t kUsualCacheBytes = 1 << 20;

/// One thread's share of a kernel call: `for (int64_t item; work.next(item);)`.
/// Items mostly come in order, so a kernel may keep what it prepared for the one before.
struct Work {
  int64_t begin, end;
  char* scratch;
  /// The call has this many times its kernel's work() items. It is at most the kernel's most_parts().
  int64_t parts = 1;
  int64_t cache_bytes = kUsualCacheBytes;
  /// The first item plus the last, of the stretch that `begin` lies in.
  int64_t mirror = begin + end - 1;
  /// Gives the work more items, if any are left. Null where one thread does it all.
  bool (*claim)(Work&) = nullptr;
  void* claimant = nullptr;
  bool bad_index = false;

  [[gnu::always_inline]] bool next(int64_t& item) {
    if (begin == end && (claim == nullptr || !claim(*this))) return false;
    item = begin++;
    return true;
  }
};

/// Into how many parts to cut each item, so that `threads` threads end together. Each cut costs a little.
constexpr int64_t parts_for(int64_t items, int64_t most_parts, int64_t threads) {
  constexpr int64_t kCutsPerItem = 25;
  const auto time = [&](int64_t parts) { return (items * parts + threads - 1) / threads * (kCutsPerItem + parts); };
  int64_t best = 1;
  for (int64_t parts = 2; parts <= most_parts && items * (parts - 1) < kCutsPerItem * threads; ++parts) {
    if (time(parts) * best < time(best) * parts) best = parts;
  }
  return best;
}

using Operands = char* const*;
using KernelFunction = void (*)(const void* context, Operands operands, Work& work);

}  // namespace ingot::cpu

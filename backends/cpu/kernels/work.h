#pragma once

#include <cstdint>

namespace ingot::cpu {

/// One thread's share of a kernel call: `for (int64_t item; work.next(item);)`.
/// Items mostly come in order, so a kernel may keep what it prepared for the one before.
struct Work {
  int64_t begin, end;
  char* scratch;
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

using Operands = char* const*;
using KernelFunction = void (*)(const void* context, Operands operands, Work& work);

}  // namespace ingot::cpu

#pragma once

#include <cstdint>

namespace ingot::cpu {

class ThreadPool;

/// One thread's share of a kernel call: `for (int64_t item; work.next(item);)`.
/// Items mostly come in order, so a kernel may keep what it prepared for the one before.
struct Work {
  int64_t begin, end;
  char* scratch;
  ThreadPool* pool;  // null where one thread does it all
  int thread;
  bool bad_index = false;

  [[gnu::always_inline]] bool next(int64_t& item) {
    if (begin == end && (pool == nullptr || !claim_more())) return false;
    item = begin++;
    return true;
  }

 private:
  bool claim_more();
};

using Operands = char* const*;
using KernelFunction = void (*)(const void* context, Operands operands, Work& work);

}  // namespace ingot::cpu

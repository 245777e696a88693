// The threads and the memory that an operating system gives a machine. It uses the C library alone.
#pragma once

#include "backends/cpu/runtime/mapping.h"
#include "backends/cpu/runtime/thread_pool.h"

namespace ingot::cpu {

/// Its memory grows to the largest that was needed, and stays.
class Host {
 public:
  Host(const Signature& signature, int threads) : pool(threads), has_fixed_arena_(signature.has_fixed_arena()) {}
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  Allocator allocator();

  ThreadPool pool;

 private:
  char* resize(Allocator::Part part, int64_t bytes);
  [[nodiscard]] bool can_afford(int64_t more_bytes) const;

  bool has_fixed_arena_;
  Mapping arena_, scratch_;
};

}  // namespace ingot::cpu

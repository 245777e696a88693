#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "backends/cpu/kernels/work.h"

namespace ingot::cpu {

inline constexpr int kMaxThreads = 256;

/// The cores that this process may run on.
int available_threads();

/// Shares a kernel's items among threads. Each thread starts on its own stretch of them, so it keeps
/// meeting the same data, and then helps the others. Workers spin between calls, and sleep when idle.
class ThreadPool {
 public:
  /// The caller is one of the threads. Each gets `scratch_bytes` of `scratch`.
  ThreadPool(int threads, char* scratch, int64_t scratch_bytes);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Returns false if the kernel met an index that is out of range.
  bool run(KernelFunction function, const void* context, Operands operands, int64_t items, int64_t cost);
  /// Gives `work` more items, if any are left.
  bool claim(Work& work);

 private:
  struct alignas(128) Stretch {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };
  struct Job {
    KernelFunction function;
    const void* context;
    Operands operands;
    int64_t grain;
  };
  static constexpr uint32_t kClosed = 1U << 31;

  void stop();
  void serve(int thread);
  void take_part(int thread);

  char* scratch_;
  int64_t scratch_bytes_;
  std::vector<Stretch> stretches_;
  std::vector<std::thread> workers_;
  std::atomic<bool> bad_index_{false};
  std::atomic<bool> stopping_{false};

  alignas(128) std::atomic<uint32_t> epoch_{0};
  /// Counts the workers inside the job. Once it is closed none may enter, so the caller never waits
  /// for a worker that the system has not let run.
  std::atomic<uint32_t> gate_{kClosed};
  Job job_{};
};

}  // namespace ingot::cpu

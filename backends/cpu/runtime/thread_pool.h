#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "backends/cpu/runtime/machine.h"

namespace ingot::cpu {

inline constexpr int kMaxThreads = 256;

/// The cores that this process may run on, as far as its control group's quota lets it use them.
int available_threads();

/// Shares a kernel's items among threads. Each thread starts on its own stretch of them, so it keeps
/// meeting the same data, and then helps the others. Workers spin between calls, and sleep when idle.
/// It uses the C library alone, because it is linked into C programs. In a forked child, which has none of the
/// workers, the caller does all the work.
class ThreadPool {
 public:
  /// The caller is one of the threads.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Fewer than were asked for, if the system refused some.
  [[nodiscard]] int threads() const { return threads_; }

  /// Returns false if the kernel met an index that is out of range.
  bool run(const Call& call);

 private:
  /// A thread, and its stretch of the items.
  struct alignas(128) Member {
    std::atomic<int64_t> next{0};
    int64_t first = 0, end = 0;
    ThreadPool* pool = nullptr;
    pthread_t id{};
  };

  static constexpr uint32_t kClosed = 1U << 31;

  static bool claim(Work& work);
  [[nodiscard]] bool has_workers() const;
  void start_epoch();
  void await_epoch_after(uint32_t seen);
  void serve(Member& member);
  void take_part(Member& member);

  int threads_ = 1;
  int64_t cache_bytes_;
  uint32_t forks_at_start_ = 0;
  std::atomic<bool> bad_index_{false};
  std::atomic<bool> stopping_{false};
  alignas(128) std::atomic<uint32_t> epoch_{0};
  std::atomic<uint32_t> sleepers_{0};
  /// Counts the workers inside the job. Once it is closed none may enter, so the caller never waits
  /// for a worker that the system has not let run.
  std::atomic<uint32_t> gate_{kClosed};
  Call job_{};
  int64_t parts_ = 1;
  int64_t grain_ = 1;
  Member members_[kMaxThreads];
};

}  // namespace ingot::cpu

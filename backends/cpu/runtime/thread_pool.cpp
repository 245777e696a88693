#include "backends/cpu/runtime/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <system_error>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

/// Below about this many cycles, handing work to another core costs more than it saves.
constexpr int64_t kSharedCost = 12000;
constexpr int64_t kClaimsPerThread = 12;
constexpr int kSpinsBeforeSleep = 1 << 15;
constexpr int kSpinsBeforeYield = 1 << 11;

void relax(int spins) {
  if (spins % kSpinsBeforeYield == kSpinsBeforeYield - 1) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

int available_threads() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::clamp(CPU_COUNT(&cores), 1, kMaxThreads) : 1;
}

bool Work::claim_more() { return pool->claim(*this); }

ThreadPool::ThreadPool(int threads, char* scratch, int64_t scratch_bytes)
    : scratch_(scratch), scratch_bytes_(scratch_bytes), stretches_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    throw Error(Status::invalid, std::string("cannot start the threads: ") + error.what() + "; lower --threads");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++epoch_;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool ThreadPool::run(KernelFunction function, const void* context, Operands operands, int64_t items, int64_t cost) {
  if (workers_.empty() || items == 1 || cost < kSharedCost) {
    Work work{0, items, scratch_, nullptr, 0};
    function(context, operands, work);
    return !work.bad_index;
  }
  const int64_t threads = std::ssize(stretches_);
  for (int64_t thread = 0; thread < threads; ++thread) {
    stretches_[thread].next.store(items * thread / threads, std::memory_order_relaxed);
    stretches_[thread].end = items * (thread + 1) / threads;
  }
  job_ = {function, context, operands, std::max<int64_t>(items / (threads * kClaimsPerThread), 1)};
  gate_.fetch_and(~kClosed);
  ++epoch_;
  epoch_.notify_all();
  take_part(0);
  gate_.fetch_or(kClosed);
  for (int spins = 0; gate_.load() != kClosed; spins = (spins + 1) % kSpinsBeforeSleep) relax(spins);
  return !bad_index_.exchange(false, std::memory_order_relaxed);
}

bool ThreadPool::claim(Work& work) {
  for (size_t i = 0; i < stretches_.size(); ++i) {
    Stretch& stretch = stretches_[(work.thread + i) % stretches_.size()];
    if (stretch.next.load(std::memory_order_relaxed) >= stretch.end) continue;
    const int64_t begin = stretch.next.fetch_add(job_.grain, std::memory_order_relaxed);
    if (begin >= stretch.end) continue;
    work.begin = begin;
    work.end = std::min(begin + job_.grain, stretch.end);
    return true;
  }
  return false;
}

void ThreadPool::take_part(int thread) {
  Work work{0, 0, scratch_ + thread * scratch_bytes_, this, thread};
  job_.function(job_.context, job_.operands, work);
  if (work.bad_index) bad_index_.store(true, std::memory_order_relaxed);
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = 0;;) {
    for (int spins = 0; spins < kSpinsBeforeSleep && epoch_.load() == seen; ++spins) relax(spins);
    epoch_.wait(seen);
    seen = epoch_.load();
    if (stopping_) return;
    if ((gate_.fetch_add(1) & kClosed) == 0) take_part(thread);
    gate_.fetch_sub(1);
  }
}

}  // namespace ingot::cpu

#include "backends/cpu/runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "backends/cpu/runtime/quotas.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kClaimsPerThread = 32;
constexpr int kSpinsBeforeSleep = 1 << 15;
constexpr int kSpinsBeforeYield = 1 << 11;

void relax(int spins) {
  if (spins % kSpinsBeforeYield == kSpinsBeforeYield - 1) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// How many forks lie between this process and the one that first made a pool.
std::atomic<uint32_t> forks{0};

uint32_t count_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { ++forks; }); });
  return forks;
}

/// The L2 cache of one core, where the C library knows it.
int64_t own_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return kUsualCacheBytes;
}

}  // namespace

int available_threads() {
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::clamp(std::min(allowed, cpu_quota()), 1, kMaxThreads);
}

ThreadPool::ThreadPool(int threads) : cache_bytes_(own_cache_bytes()), forks_at_start_(count_forks()) {
  const auto start = [](void* member) -> void* {
    static_cast<Member*>(member)->pool->serve(*static_cast<Member*>(member));
    return nullptr;
  };
  for (Member& member : members_) member.pool = this;
  while (threads_ < std::min(threads, kMaxThreads) &&
         pthread_create(&members_[threads_].id, nullptr, start, &members_[threads_]) == 0)
    ++threads_;
}

ThreadPool::~ThreadPool() {
  if (!has_workers()) return;
  stopping_ = true;
  start_epoch();
  for (int thread = 1; thread < threads_; ++thread) pthread_join(members_[thread].id, nullptr);
}

bool ThreadPool::has_workers() const {
  return threads_ > 1 && forks.load(std::memory_order_relaxed) == forks_at_start_;
}

void ThreadPool::start_epoch() {
  ++epoch_;
  if (sleepers_.load() > 0) syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, kMaxThreads);
}

void ThreadPool::await_epoch_after(uint32_t seen) {
  for (int spins = 0; spins < kSpinsBeforeSleep; ++spins) {
    if (epoch_.load() != seen) return;
    relax(spins);
  }
  ++sleepers_;
  while (epoch_.load() == seen) syscall(SYS_futex, &epoch_, FUTEX_WAIT_PRIVATE, seen, nullptr);
  --sleepers_;
}

bool ThreadPool::run(const Call& call) {
  const bool is_shared = has_workers() && call.cost >= kSharedCost;
  parts_ = is_shared ? parts_for(call.items, call.most_parts, threads_) : 1;
  const int64_t items = call.items * parts_;
  if (!is_shared || items == 1) {
    Work work{0, call.items, call.scratch, 1, cache_bytes_};
    call.function(call.context, call.operands, work);
    return !work.bad_index;
  }
  for (int thread = 0; thread < threads_; ++thread) {
    Member& member = members_[thread];
    member.first = items * thread / threads_;
    member.end = items * (thread + 1) / threads_;
    member.next.store(member.first, std::memory_order_relaxed);
  }
  job_ = call;
  grain_ = std::max<int64_t>(items / (threads_ * kClaimsPerThread), 1);
  gate_.fetch_and(~kClosed);
  start_epoch();

  take_part(members_[0]);
  gate_.fetch_or(kClosed);
  for (int spins = 0; gate_.load() != kClosed; spins = (spins + 1) % kSpinsBeforeSleep) relax(spins);
  return !bad_index_.exchange(false, std::memory_order_relaxed);
}

bool ThreadPool::claim(Work& work) {
  auto* own = static_cast<Member*>(work.claimant);
  ThreadPool& pool = *own->pool;
  for (int i = 0; i < pool.threads_; ++i) {
    Member& member = pool.members_[(own - pool.members_ + i) % pool.threads_];
    if (member.next.load(std::memory_order_relaxed) >= member.end) continue;
    const int64_t begin = member.next.fetch_add(pool.grain_, std::memory_order_relaxed);
    if (begin >= member.end) continue;
    work.begin = begin;
    work.mirror = member.first + member.end - 1;
    work.end = std::min(begin + pool.grain_, member.end);
    return true;
  }
  return false;
}

void ThreadPool::take_part(Member& member) {
  Work work{0, 0, job_.scratch + (&member - members_) * job_.scratch_bytes, parts_, cache_bytes_, 0, claim, &member};
  job_.function(job_.context, job_.operands, work);
  if (work.bad_index) bad_index_.store(true, std::memory_order_relaxed);
}

void ThreadPool::serve(Member& member) {
  for (uint32_t seen = 0;;) {
    await_epoch_after(seen);
    seen = epoch_.load();
    if (stopping_) return;
    if ((gate_.fetch_add(1) & kClosed) == 0) take_part(member);
    gate_.fetch_sub(1);
  }
}

}  // namespace ingot::cpu

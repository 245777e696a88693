#include "backends/cpu/roofline.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <barrier>
#include <cmath>
#include <cstring>
#include <thread>

#include "backends/cpu/runtime/pages.h"
#include "core/support/stopwatch.h"

namespace ingot::cpu {
namespace {

/// Independent sums, enough to fill every multiplier's pipeline and few enough for AVX2's registers.
constexpr int kChains = 12;
constexpr int64_t kTurns = 200'000;
constexpr int64_t kSmallestSet = 16 << 10, kLargestSet = 256 << 20, kLeastBytesRead = 32 << 20;
/// Other programs only ever slow a trial down, so the best one counts.
constexpr int kTrials = 9;

/// Makes the compiler compute `value`.
template <class T>
[[gnu::always_inline]] inline void keep(const T& value) {
  const T copy = value;
  asm volatile("" : : "r"(&copy) : "memory");
}

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

template <class Floats>
struct Lanes {
  /// Each returns how many operations or bytes it got through.
  [[gnu::always_inline]] static double multiply() {
    const volatile float unknown = 0.5F;
    const Floats factor = Floats{} + unknown;
    Floats sums[kChains];
#pragma GCC unroll 12
    for (Floats& sum : sums) sum = Floats{} + unknown;
    for (int64_t turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = sum * factor + factor;
    }
#pragma GCC unroll 12
    for (const Floats& sum : sums) keep(sum);
    return 2.0 * kTurns * kChains * sizeof(Floats) / sizeof(float);
  }

  [[gnu::always_inline]] static double read(const char* data, int64_t bytes) {
    constexpr int kAtOnce = 8;
    Floats sums[kAtOnce] = {};
    int64_t done = 0;
    for (; done < kLeastBytesRead; done += bytes) {
      for (const char* at = data; at < data + bytes; at += kAtOnce * sizeof(Floats)) {
#pragma GCC unroll 8
        for (int k = 0; k < kAtOnce; ++k) sums[k] += reinterpret_cast<const Floats*>(at)[k];
      }
    }
#pragma GCC unroll 8
    for (const Floats& sum : sums) keep(sum);
    return static_cast<double>(done);
  }
};

struct Loops {
  double (*floats)();
  double (*integers)();
  double (*read)(const char*, int64_t);
};

double generic_floats() { return Lanes<Floats4>::multiply(); }
double generic_read(const char* data, int64_t bytes) { return Lanes<Floats4>::read(data, bytes); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] double avx2_floats() { return Lanes<Floats8>::multiply(); }
[[gnu::target("avx2")]] double avx2_read(const char* data, int64_t bytes) { return Lanes<Floats8>::read(data, bytes); }
[[gnu::target("avx512f")]] double avx512_floats() { return Lanes<Floats16>::multiply(); }
[[gnu::target("avx512f")]] double avx512_read(const char* data, int64_t bytes) {
  return Lanes<Floats16>::read(data, bytes);
}

[[gnu::target("avx2")]] double avx2_integers() {
  const volatile int unknown = 1;
  const __m256i factor = _mm256_set1_epi16(static_cast<int16_t>(unknown));
  __m256i sums[kChains];
#pragma GCC unroll 12
  for (__m256i& sum : sums) sum = _mm256_set1_epi32(unknown);
  for (int64_t turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
    for (__m256i& sum : sums) sum = _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(sum, factor), factor));
  }
#pragma GCC unroll 12
  for (const __m256i& sum : sums) keep(sum);
  return 2.0 * kTurns * kChains * sizeof(__m256i);
}

[[gnu::target("avx512f,avx512vnni")]] double vnni_integers() {
  const volatile int unknown = 1;
  const __m512i factor = _mm512_set1_epi32(unknown);
  __m512i sums[kChains];
#pragma GCC unroll 12
  for (__m512i& sum : sums) sum = _mm512_set1_epi32(unknown);
  for (int64_t turn = 0; turn < kTurns; ++turn) {
    // GCC 12 copies the sum before and after the intrinsic, which would halve the rate.
#pragma GCC unroll 12
    for (__m512i& sum : sums) asm("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(factor));
  }
#pragma GCC unroll 12
  for (const __m512i& sum : sums) keep(sum);
  return 2.0 * kTurns * kChains * sizeof(__m512i);
}
#endif

Loops loops_for([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa == Isa::avx512)
    return {avx512_floats, __builtin_cpu_supports("avx512vnni") ? vnni_integers : avx2_integers, avx512_read};
  if (isa == Isa::avx2) return {avx2_floats, avx2_integers, avx2_read};
#endif
  return {generic_floats, generic_floats, generic_read};
}

double best_rate(int threads, const std::function<double(int thread)>& work) {
  std::vector<double> amounts(threads);
  double best = 0;
  Stopwatch trial;
  std::barrier all_done(threads, [&]() noexcept {
    double total = 0;
    for (const double amount : amounts) total += amount;
    best = std::max(best, 1000 * total / trial.milliseconds());
    trial = Stopwatch();
  });
  const auto take_part = [&](int thread) {
    for (int turn = 0; turn < kTrials; ++turn) {
      amounts[thread] = work(thread);
      all_done.arrive_and_wait();
    }
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(take_part, thread);
  take_part(0);
  others.clear();
  return best;
}

}  // namespace

double Roofline::bandwidth(double working_set) const {
  const auto above = std::ranges::find_if(bandwidths, [&](const auto& each) { return each.first >= working_set; });
  if (above == bandwidths.end()) return bandwidths.back().second;
  if (above == bandwidths.begin()) return above->second;
  const auto below = above - 1;
  return std::lerp(below->second, above->second,
                   std::log(working_set / below->first) / std::log(above->first / below->first));
}

double Roofline::compute_time(const Cost& cost) const {
  return cost.executed / (cost.is_integer ? integer_operations : float_operations);
}

double Roofline::memory_time(const Cost& cost, double all_weight_bytes) const {
  return cost.weight_bytes / bandwidth(all_weight_bytes) + cost.activation_bytes / bandwidth(cost.activation_bytes);
}

Roofline measure_roofline(Isa isa, int threads, double largest_bytes) {
  const Loops loops = loops_for(isa);
  Roofline roofline{best_rate(threads, [&](int) { return loops.floats(); }),
                    best_rate(threads, [&](int) { return loops.integers(); })};
  for (int64_t each = kSmallestSet;; each *= 4) {
    const Pages pages(each * threads);
    std::memset(pages.data(), 0, each * threads);  // pages that were never written would all be one page
    const auto bytes = static_cast<double>(each * threads);
    roofline.bandwidths.emplace_back(
        bytes, best_rate(threads, [&](int thread) { return loops.read(pages.data() + thread * each, each); }));
    if (bytes >= std::min<double>(largest_bytes, kLargestSet)) return roofline;
  }
}

}  // namespace ingot::cpu

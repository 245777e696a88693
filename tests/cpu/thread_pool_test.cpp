// `make test-sanitized` also builds this file alone, under TSan.
#include "backends/cpu/runtime/thread_pool.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

namespace ingot::cpu {
namespace {

/// Counts each item in the first operand, by way of the thread's scratch. Item 90 stands for a bad index.
void count_items(const void* /*context*/, Operands at, Work& work) {
  for (int64_t item; work.next(item);) {
    *work.scratch = 1;
    reinterpret_cast<int*>(at[0])[item] += *work.scratch;
    if (item == 90) work.bad_index = true;
  }
}

}  // namespace

TEST_CASE("the thread pool runs every item once, also after its workers slept, and reports a bad index once") {
  for (const int threads : {1, 2, 5}) {
    std::vector<char> scratch(threads);
    ThreadPool pool(threads);
    for (int call = 0; call < 2000; ++call) {
      if (call % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
      std::vector<int> runs(1 + call * 31 % 150);
      char* const operands[] = {reinterpret_cast<char*>(runs.data())};
      REQUIRE(pool.run({0, count_items, nullptr, operands, std::ssize(runs), INT64_MAX, 1, scratch.data()}) ==
              (runs.size() <= 90));
      REQUIRE(std::ranges::count(runs, 1) == std::ssize(runs));
    }
  }
}

}  // namespace ingot::cpu

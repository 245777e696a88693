// Timing for `ingot profile`, which does it in its own process for a tape and asks an executable to do it.
#pragma once

#include "backends/cpu/runtime/session.h"

namespace ingot::cpu {

/// All times are nanoseconds.
struct Measurement {
  int64_t warm_ups = 0;
  /// The most memory that the process had resident during the runs.
  int64_t peak_bytes = 0;
  /// Of whole runs in which no kernel was timed, shortest first.
  Ints latencies;
  /// For each instruction, in one run: its calls, and their time as the mean over the middle fifth of the runs.
  Ints calls, times;
  /// The same in the median run, with when the first call began.
  Ints starts, durations;
  /// The model's sizes, as the last run left them.
  Ints sizes;
  /// Each buffer's place in that run, unless the arena is fixed.
  Ints offsets, rooms;
};

inline constexpr int64_t kChooseCount = -1;

/// A count of kChooseCount is chosen to fit a time budget.
Measurement measure(Session& session, std::span<const Tensor> inputs, int64_t warm_ups, int64_t runs);

/// As a list of i64 that starts with a version.
Tensor to_tensor(Measurement measurement);
Measurement to_measurement(const Tensor& tensor);

}  // namespace ingot::cpu

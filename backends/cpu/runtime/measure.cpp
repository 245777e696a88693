#include "backends/cpu/runtime/measure.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <cstdio>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMeasurementVersion = 1;
constexpr int64_t kWarmUpNanoseconds = 200'000'000, kMeasuringNanoseconds = 1'500'000'000;
/// A median of fewer than the usual runs is unsteady, so a slow model gets more time to reach them.
constexpr int64_t kLeastRuns = 10, kUsualRuns = 50, kMostRuns = 2000, kLongestNanoseconds = 8'000'000'000;
/// Bounds the memory for timings.
constexpr int64_t kMostTimedRuns = 200;

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Resets the peak memory, so that it is that of the runs and not of a compile before them.
void reset_peak_memory() {
  if (std::FILE* file = std::fopen("/proc/self/clear_refs", "we")) {
    std::fputs("5", file);
    std::fclose(file);
  }
}

int64_t peak_memory() {
  int64_t kilobytes = 0;
  if (std::FILE* file = std::fopen("/proc/self/status", "re")) {
    for (char line[256]; std::fgets(line, sizeof line, file) != nullptr;)
      std::sscanf(line, "VmHWM: %" SCNd64, &kilobytes);
    std::fclose(file);
  }
  return kilobytes * 1024;
}

struct TimedRun {
  int64_t start, nanoseconds;
  std::vector<Timing> timings;
};

void summarize(std::vector<TimedRun> runs, Measurement& measurement) {
  constexpr double kPerMillisecond = 1e6;
  std::ranges::sort(runs, {}, &TimedRun::nanoseconds);
  const TimedRun& median = runs[runs.size() / 2];
  // Whole runs are kept or dropped. Each kernel's own median would leave out delays that strike a different one each
  // time.
  const size_t dropped = runs.size() * 2 / 5;
  const auto middle = std::span(runs).subspan(dropped, runs.size() - 2 * dropped);
  for (size_t index = 0; index < median.timings.size(); ++index) {
    double sum = 0;
    for (const TimedRun& run : middle) sum += run.timings[index].milliseconds;
    const Timing& timing = median.timings[index];
    measurement.calls.push_back(timing.calls);
    measurement.times.push_back(static_cast<int64_t>(sum / static_cast<double>(middle.size()) * kPerMillisecond));
    measurement.starts.push_back(timing.calls > 0 ? static_cast<int64_t>(timing.start * kPerMillisecond) - median.start
                                                  : 0);
    measurement.durations.push_back(static_cast<int64_t>(timing.milliseconds * kPerMillisecond));
  }
}

std::array<Ints*, 8> lists_of(Measurement& m) {
  return {&m.latencies, &m.calls, &m.times, &m.starts, &m.durations, &m.sizes, &m.offsets, &m.rooms};
}

}  // namespace

Measurement measure(Session& session, std::span<const Tensor> inputs, int64_t warm_ups, int64_t runs) {
  Measurement measurement;
  reset_peak_memory();
  const int64_t warm = nanoseconds_now() + kWarmUpNanoseconds;
  for (; warm_ups == kChooseCount ? nanoseconds_now() < warm : measurement.warm_ups < warm_ups; ++measurement.warm_ups)
    session.run(inputs);

  const int64_t begin = nanoseconds_now();
  const auto wants_more = [&](int64_t done) {
    if (runs != kChooseCount) return done < runs;
    const int64_t allowed = done < kUsualRuns ? kLongestNanoseconds : kMeasuringNanoseconds;
    return done < kLeastRuns || (done < kMostRuns && nanoseconds_now() - begin < allowed);
  };
  const auto one_run = [&] {
    const int64_t start = nanoseconds_now();
    session.run(inputs);
    return TimedRun{start, nanoseconds_now() - start, session.timings()};
  };
  // The two kinds of run take turns, so that what else the machine does slows both alike.
  std::vector<TimedRun> timed;
  while (wants_more(std::ssize(measurement.latencies))) {
    measurement.latencies.push_back(one_run().nanoseconds);
    if (timed.empty()) measurement.peak_bytes = peak_memory();
    if (std::ssize(timed) == kMostTimedRuns) continue;
    session.start_timing();
    timed.push_back(one_run());
    session.stop_timing();
  }
  std::ranges::sort(measurement.latencies);
  summarize(std::move(timed), measurement);
  for (int64_t slot = 0; slot < session.signature().size_count; ++slot) measurement.sizes.push_back(session.size(slot));
  for (int64_t buffer = 0; buffer < session.signature().buffer_count; ++buffer) {
    measurement.offsets.push_back(session.arena().placement(buffer).offset);
    measurement.rooms.push_back(session.arena().placement(buffer).room);
  }
  return measurement;
}

Tensor to_tensor(Measurement measurement) {
  Ints numbers{kMeasurementVersion, measurement.warm_ups, measurement.peak_bytes};
  for (const Ints* list : lists_of(measurement)) {
    numbers.push_back(std::ssize(*list));
    numbers.insert(numbers.end(), list->begin(), list->end());
  }
  return Tensor::of_integers(DType::i64, {std::ssize(numbers)}, numbers);
}

Measurement to_measurement(const Tensor& tensor) {
  int64_t at = 0;
  const auto next = [&] {
    if (at == tensor.count()) throw Error(Status::invalid, "its timings are cut off");
    return tensor.integer(at++);
  };
  if (const int64_t version = next(); version != kMeasurementVersion) {
    throw Error(Status::unsupported, "its timings have format " + std::to_string(version) + ", and this Ingot reads " +
                                         std::to_string(kMeasurementVersion));
  }
  Measurement measurement{next(), next()};
  for (Ints* list : lists_of(measurement)) {
    if (list == &measurement.offsets && at == tensor.count()) break;  // as a stored executable's may end
    for (int64_t left = next(); left > 0; --left) list->push_back(next());
  }
  return measurement;
}

}  // namespace ingot::cpu

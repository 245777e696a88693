#include <sys/resource.h>

#include <numeric>

#include "cli/contract.h"
#include "cli/driver.h"
#include "cli/loaded.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

constexpr double kWarmUpMilliseconds = 100;
constexpr double kBudgetMilliseconds = 500;
constexpr int kLeastRuns = 5;
constexpr int kMostRuns = 100000;

/// Sorted. With `runs` at 0, as many as fit the budget.
std::vector<double> time_runs(const Loaded& loaded, int runs) {
  std::vector<double> times;
  const auto wants_more = [&, total = Stopwatch()] {
    const auto done = std::ssize(times);
    return runs > 0 ? done < runs
                    : done < kLeastRuns || (done < kMostRuns && total.milliseconds() < kBudgetMilliseconds);
  };
  while (wants_more()) {
    const Stopwatch stopwatch;
    loaded.session->run(loaded.inputs);
    times.push_back(stopwatch.milliseconds());
  }
  std::ranges::sort(times);
  return times;
}

/// Slowest first.
Json kernel_rows(const Loaded& loaded, int runs) {
  loaded.session->start_timing();
  time_runs(loaded, runs);
  const std::vector<cpu::Timing>& timings = loaded.session->timings();
  const double total = std::accumulate(timings.begin(), timings.end(), 0.0,
                                       [](double sum, const cpu::Timing& each) { return sum + each.milliseconds; });
  std::vector<Json> rows;
  for (size_t index = 0; index < timings.size(); ++index) {
    const auto [milliseconds, calls, start] = timings[index];
    if (calls == 0) continue;
    const cpu::Instruction& instruction = loaded.interpreter->plan().instructions[index];
    Json row{{"instruction", index},
             {"kernel", name_of(instruction)},
             {"sources", instruction.sources},
             {"ms", milliseconds / runs},
             {"share", milliseconds / total}};
    if (const auto operations = static_cast<double>(loaded.session->size(instruction.operations) * calls);
        operations > 0)
      row["gflops"] = operations / milliseconds / 1e6;
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Json& row) { return row["ms"].get<double>(); });
  return rows;
}

Json measure(const ProfileFlags& flags) {
  const Loaded loaded = load(flags.run, true);
  return in_context(flags.run.path, [&] {
    for (const Stopwatch warm_up; warm_up.milliseconds() < kWarmUpMilliseconds;) loaded.session->run(loaded.inputs);
    const std::vector<double> times = time_runs(loaded, flags.run.repeat);
    Json inputs = Json::object();
    for (size_t i = 0; i < loaded.inputs.size(); ++i)
      inputs[loaded.interpreter->plan().inputs[i].name] = loaded.inputs[i].shape();
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return Json{{"format", 1},
                {"isa", name_of(cpu::chosen_isa())},
                {"threads", loaded.threads},
                {"runs", times.size()},
                {"inputs", inputs},
                {"latency_ms",
                 {{"min", times.front()},
                  {"median", times[times.size() / 2]},
                  {"p90", times[times.size() * 9 / 10]},
                  {"max", times.back()}}},
                {"peak_memory_bytes", usage.ru_maxrss * 1024},
                {"kernels", kernel_rows(loaded, static_cast<int>(times.size()))}};
  });
}

void print_table(const Json& report) {
  const auto latency = [&](const char* key) { return report["latency_ms"][key].get<double>(); };
  fmt::print("median {:.3f} ms, best {:.3f}, p90 {:.3f}, over {} runs on {} threads ({}); peak memory {}\n\n",
             latency("median"), latency("min"), latency("p90"), report["runs"].get<int>(), report["threads"].get<int>(),
             report["isa"].get<std::string>(), byte_text(report["peak_memory_bytes"]));
  fmt::print("{:>9} {:>6} {:>8}  {:<10} {}\n", "ms", "share", "GFLOP/s", "kernel", "source nodes");
  for (const Json& row : report["kernels"]) {
    constexpr size_t kShownSources = 3;
    Strings sources;
    for (const Json& source : row["sources"])
      sources.push_back(sources.size() < kShownSources ? display(source.get<std::string>()) : "...");
    sources.resize(std::min(sources.size(), kShownSources + 1));
    fmt::print("{:9.4f} {:5.1f}% {:>8}  {:<10} {}\n", row["ms"].get<double>(), 100 * row["share"].get<double>(),
               row.contains("gflops") ? fmt::format("{:.1f}", row["gflops"].get<double>()) : "",
               row["kernel"].get<std::string>(), join(sources));
  }
}

}  // namespace

Status profile(const ProfileFlags& flags) {
  if (kind_of(flags.run.path) == FileKind::native) {
    unsupported("{}: an executable cannot be profiled by kernel; profile its model or a tape, or time it with --repeat",
                flags.run.path);
  }
  const Json report = measure(flags);
  flags.json ? fmt::print("{}", to_text(report)) : print_table(report);
  return Status::done;
}

}  // namespace ingot::cli

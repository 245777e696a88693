#include <numeric>

#include "backends/cpu/plan/memory.h"
#include "backends/cpu/runtime/measure.h"
#include "backends/cpu/runtime/run_io.h"
#include "cli/baseline.h"
#include "cli/flags.h"
#include "cli/loaded.h"
#include "cli/log.h"
#include "cli/native_file.h"
#include "cli/output_files.h"
#include "cli/page.h"
#include "cli/plan_report.h"
#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

double milliseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

cpu::Measurement measure(const std::string& path, const Loaded& loaded, const ProfileFlags& flags) {
  if (loaded.interpreter) {
    cpu::Session session(*loaded.interpreter, loaded.threads);
    return cpu::measure(session, loaded.inputs, flags.warm_up.value_or(cpu::kChooseCount),
                        flags.run.repeat.value_or(cpu::kChooseCount));
  }
  const TemporaryFolder scratch;
  const std::string stem = scratch.path() / "timings";
  Strings arguments{"--measure=" + stem, fmt::format("--threads={}", loaded.threads)};
  if (flags.warm_up) arguments.push_back(fmt::format("--warm-up={}", *flags.warm_up));
  if (flags.run.repeat) arguments.push_back(fmt::format("--repeat={}", *flags.run.repeat));
  run_executable(path, loaded.inputs, arguments, scratch);
  cpu::Measurement measurement = cpu::to_measurement(read_tensor(stem + ".npy"));
  for (const Ints* list : {&measurement.calls, &measurement.times, &measurement.starts, &measurement.durations}) {
    if (list->size() != loaded.plan.instructions.size() || measurement.sizes.size() != loaded.plan.sizes.size() ||
        measurement.latencies.empty())
      invalid("its timings do not fit its plan");
  }
  measurement.sizes = all_sizes(loaded.plan, measurement.sizes);  // generated code keeps only those that vary
  return measurement;
}

/// Slowest first.
Json kernel_rows(const cpu::Plan& plan, const cpu::Measurement& measurement, const cpu::Roofline& roofline) {
  std::vector<size_t> order;
  std::vector<cpu::Cost> costs(plan.instructions.size());
  double weight_bytes = 0;
  for (size_t index = 0; index < costs.size(); ++index) {
    if (measurement.calls[index] == 0) continue;
    order.push_back(index);
    costs[index] = cpu::cost_of(plan, plan.instructions[index], measurement.sizes);
    weight_bytes += costs[index].weight_bytes;
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return measurement.times[index]; });
  const double total = milliseconds(std::reduce(measurement.times.begin(), measurement.times.end()));
  Json rows = Json::array();
  for (const size_t index : order) {
    const cpu::Cost& cost = costs[index];
    const double time = milliseconds(std::max<int64_t>(measurement.times[index], 1));
    const double calls_per_second = static_cast<double>(measurement.calls[index]) / time * 1000;
    const double computing = roofline.compute_time(cost);
    const double moving = roofline.memory_time(cost, weight_bytes);
    Json row{{"instruction", index},
             {"kernel", name_of(plan.instructions[index])},
             {"sources", plan.instructions[index].sources},
             {"calls", measurement.calls[index]},
             {"ms", time},
             {"share", time / total},
             {"gbps", (cost.weight_bytes + cost.activation_bytes) * calls_per_second / 1e9},
             {"roofline", std::max(computing, moving) * calls_per_second},
             {"bound", computing > moving ? "compute" : "memory"}};
    if (cost.operations > 0) row["gflops"] = cost.operations * calls_per_second / 1e9;
    rows.push_back(row);
  }
  return rows;
}

Json make_report(const Loaded& loaded, const cpu::Measurement& measurement) {
  const cpu::Isa isa = isa_in_use(loaded.contract);
  const cpu::Roofline roofline = roofline_for(loaded.plan, isa, loaded.threads);
  const Ints& times = measurement.latencies;
  const auto percentile = [&](size_t percent) {
    return milliseconds(times[std::min(times.size() * percent / 100, times.size() - 1)]);
  };
  Json inputs = Json::object();
  for (size_t i = 0; i < loaded.inputs.size(); ++i) inputs[loaded.plan.inputs[i].name] = loaded.inputs[i].shape();
  return {{"format", kProfileFormat},
          {"model", loaded.contract.value("model", Json())},
          {"target", loaded.contract.value("target", Json())},
          {"isa", name_of(isa)},
          {"threads", loaded.threads},
          {"warm_up_runs", measurement.warm_ups},
          {"runs", times.size()},
          {"inputs", inputs},
          {"latency_ms",
           {{"min", percentile(0)},
            {"median", percentile(50)},
            {"p90", percentile(90)},
            {"p99", percentile(99)},
            {"max", percentile(100)}}},
          {"kernel_sum_ms", milliseconds(std::reduce(measurement.times.begin(), measurement.times.end()))},
          {"peak_memory_bytes", measurement.peak_bytes},
          {"arena_bytes", loaded.plan.arena_bytes},
          {"arena_lower_bound", cpu::arena_lower_bound(loaded.plan.buffers)},
          {"weight_bytes", loaded.plan.weight_bytes},
          {"roofline", roofline_report(roofline)},
          {"kernels", kernel_rows(loaded.plan, measurement, roofline)}};
}

/// The Trace Event format, whose times are microseconds. A kernel in a loop is one slice for all its calls, and may
/// reach past the next one's start, so each slice goes on the first track that is free.
Json trace(const cpu::Plan& plan, const cpu::Measurement& measurement, const Json& model) {
  Json events = Json::array({{{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", model}}}}});
  Ints track_ends;
  for (size_t index = 0; index < plan.instructions.size(); ++index) {
    if (measurement.calls[index] == 0) continue;
    const cpu::Instruction& instruction = plan.instructions[index];
    const int64_t start = measurement.starts[index];
    const size_t track =
        std::ranges::find_if(track_ends, [&](int64_t end) { return end <= start; }) - track_ends.begin();
    track_ends.resize(std::max(track_ends.size(), track + 1));
    track_ends[track] = start + measurement.durations[index];
    events.push_back(
        {{"name", instruction.sources.empty() ? name_of(instruction) : instruction.sources[0]},
         {"cat", name_of(instruction)},
         {"ph", "X"},
         {"pid", 1},
         {"tid", track + 1},
         {"ts", 1000 * milliseconds(start)},
         {"dur", 1000 * milliseconds(measurement.durations[index])},
         {"args", {{"instruction", index}, {"sources", instruction.sources}, {"calls", measurement.calls[index]}}}});
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ms"}};
}

void print_rows(std::FILE* to, const Json& rows) {
  constexpr size_t kShownSources = 3;
  fmt::print(to, "{:>9} {:>6} {:>8} {:>7} {:>16}  {:<16} {}\n", "ms", "share", "GFLOP/s", "GB/s", "of the roofline",
             "kernel", "source nodes");
  for (const Json& row : rows) {
    Strings sources;
    for (const Json& source : row["sources"])
      sources.push_back(sources.size() < kShownSources ? display(source.get<std::string>()) : "...");
    sources.resize(std::min(sources.size(), kShownSources + 1));
    fmt::print(to, "{:9.4f} {:5.1f}% {:>8} {:7.1f} {:7.0f}% {:<7}  {:<16} {}\n", row["ms"].get<double>(),
               100 * row["share"].get<double>(),
               row.contains("gflops") ? fmt::format("{:.1f}", row["gflops"].get<double>()) : "",
               row["gbps"].get<double>(), 100 * row["roofline"].get<double>(), row["bound"].get<std::string>(),
               row["kernel"].get<std::string>(), join(sources));
  }
}

std::string shares_by_kind(const Json& rows) {
  std::map<std::string, double> shares;
  for (const Json& row : rows) shares[row["kernel"]] += row["share"].get<double>();
  std::multimap<double, std::string, std::greater<>> largest_first;
  for (const auto& [kernel, share] : shares) largest_first.emplace(share, kernel);
  Strings parts;
  for (const auto& [share, kernel] : largest_first) parts.push_back(fmt::format("{} {:.1f}%", kernel, 100 * share));
  return join(parts);
}

void print_table(std::FILE* to, const Json& report) {
  const auto number = [&](const char* pointer) { return report[Json::json_pointer(pointer)].get<double>(); };
  Strings inputs;
  for (const auto& [name, shape] : report["inputs"].items())
    inputs.push_back(display(name) + " " + ingot::to_text(shape.get<Ints>()));
  const Json& bandwidths = report["roofline"]["bandwidths"];
  fmt::print(to, "latency   median {:.3f} ms, best {:.3f}, p90 {:.3f}, p99 {:.3f}; the rows add up to {:.3f}\n",
             number("/latency_ms/median"), number("/latency_ms/min"), number("/latency_ms/p90"),
             number("/latency_ms/p99"), number("/kernel_sum_ms"));
  fmt::print(to, "runs      {} after {} to warm up; threads {} ({}); {}\n", number("/runs"), number("/warm_up_runs"),
             number("/threads"), report["isa"].get<std::string>(), join(inputs));
  fmt::print(to, "memory    peak {}; weights {}, arena {}\n", byte_text(report["peak_memory_bytes"]),
             byte_text(report["weight_bytes"]), byte_text(report["arena_bytes"]));
  fmt::print(
      to,
      "roofline  {:.0f} GFLOP/s, {:.0f} GOP/s in int8; reads {:.0f} GB/s from the nearest cache, {:.0f} GB/s from {}\n",
      number("/roofline/gflops"), number("/roofline/int8_gops"), bandwidths.front()["gbps"].get<double>(),
      bandwidths.back()["gbps"].get<double>(), byte_text(bandwidths.back()["working_set_bytes"]));
  fmt::print(to, "kernels   {}\n", shares_by_kind(report["kernels"]));
  if (report.contains("baseline")) {
    fmt::print(to, "baseline  median {:.3f} ms; now {:+.1f}%\n", number("/baseline/median_ms"),
               100 * number("/baseline/change"));
    for (const Json& each : report["baseline"]["largest_changes"])
      fmt::print(to, "          {:.4f} -> {:.4f} ms  {}\n", each["before_ms"].get<double>(), each["ms"].get<double>(),
                 each["kernel"].get<std::string>());
  }
  fmt::print(to, "\n");
  print_rows(to, report["kernels"]);
}

}  // namespace

Status profile(const BuildFlags& flags, const ProfileFlags& own) {
  if (own.baseline.empty() && flags.is_on_command_line("max-regression")) invalid("--max-regression needs --baseline");
  const std::optional<int64_t> max_arena = arena_limit(own.max_arena);
  Strings read = cpu::paths_in(own.run.inputs);
  read.insert(read.end(), {own.baseline, flags.model.weights});
  refuse_overwriting({own.html, own.trace}, files_read(flags, read));
  std::optional<Baseline> baseline;
  if (!own.baseline.empty()) baseline.emplace(own.baseline, own.max_regression);
  const Loaded loaded = load(flags, own.run, true);
  const cpu::Measurement measurement = in_context(flags.path, [&] { return measure(flags.path, loaded, own); });
  Json report = make_report(loaded, measurement);
  const bool is_fast_enough = !baseline || baseline->judge(report);

  // Files come first: a reader of stdout that has seen enough ends this process.
  if (!own.trace.empty()) write_report(own.trace, to_line(trace(loaded.plan, measurement, report["model"])));
  if (!own.html.empty()) {
    const Json data{{"contract", loaded.contract},
                    {"plan", plan_report(loaded.plan, measurement.sizes)},
                    {"roofline", report["roofline"]},
                    {"profile", report}};
    write_report(own.html, html_page(data));
  }
  std::FILE* results = results_beside({own.html, own.trace});
  own.json ? fmt::print(results, "{}", to_text(report)) : print_table(results, report);
  if (!is_fast_enough) {
    log_error(fmt::format("the median is {:.1f}% above the baseline's, and --max-regression allows {:g}%",
                          100 * report["baseline"]["change"].get<double>(),
                          100 * report["baseline"]["max_regression"].get<double>()));
  }
  return exceeds_arena(loaded.plan.arena_bytes, max_arena) || !is_fast_enough ? Status::check_failed : Status::done;
}

}  // namespace ingot::cli

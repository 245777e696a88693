#include "cli/report/profile_report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/report/device_report.h"

namespace ingot::cli {

using compiler::Json;

namespace {

using compiler::KernelTime;
using compiler::Profile;

/// One kernel's figures, as both the table and the JSON give them.
struct KernelRow {
  const compiler::PlanReport::Instruction& call;
  double share, gbps;
  /// Only for a product.
  std::optional<double> gflops;
  const char* bound;
};

KernelRow row_of(const KernelTime& time, const Profile& profile) {
  const compiler::PlanReport::Instruction& call = profile.plan.instructions[time.instruction];
  const compiler::InstructionCost cost = call.cost.value_or(compiler::InstructionCost());
  const double calls_per_second = static_cast<double>(time.calls) / time.milliseconds * 1000;
  return {.call = call,
          .share = time.milliseconds / profile.kernel_sum_ms,
          .gbps = (cost.weight_bytes + cost.activation_bytes) * calls_per_second / 1e9,
          .gflops = cost.operations > 0 ? std::optional(cost.operations * calls_per_second / 1e9) : std::nullopt,
          .bound = time.is_compute_bound ? "compute" : "memory"};
}

Json kernels_json(const Profile& profile) {
  Json rows = Json::array();
  for (const KernelTime& time : profile.kernels) {
    const KernelRow row = row_of(time, profile);
    rows.push_back({{"instruction", time.instruction},
                    {"kernel", row.call.kernel},
                    {"sources", row.call.sources},
                    {"calls", time.calls},
                    {"ms", time.milliseconds},
                    {"share", row.share},
                    {"gbps", row.gbps},
                    {"roofline", time.roofline_share},
                    {"bound", row.bound}});
    if (row.gflops) rows.back()["gflops"] = *row.gflops;
  }
  return rows;
}

Json regression_json(const workbench::Regression& regression, double limit) {
  Json changes = Json::array();
  for (const auto& [name, before, now] : regression.largest_changes)
    changes.push_back({{"kernel", name}, {"before_ms", before}, {"ms", now}});
  return {{"median_ms", regression.before_ms},
          {"change", regression.change},
          {"max_regression", limit},
          {"largest_changes", changes}};
}

std::string kernel_table(const Profile& profile) {
  constexpr size_t kShownSources = 3;
  std::string text = fmt::format("{:>9} {:>6} {:>8} {:>7} {:>16}  {:<16} {}\n", "ms", "share", "GFLOP/s", "GB/s",
                                 "of the roofline", "kernel", "source nodes");
  for (const KernelTime& time : profile.kernels) {
    const KernelRow row = row_of(time, profile);
    Strings sources;
    for (const std::string& source : row.call.sources)
      sources.push_back(sources.size() < kShownSources ? display(source) : "...");
    sources.resize(std::min(sources.size(), kShownSources + 1));
    text += fmt::format("{:9.4f} {:5.1f}% {:>8} {:7.1f} {:7.0f}% {:<7}  {:<16} {}\n", time.milliseconds,
                        100 * row.share, row.gflops ? fmt::format("{:.1f}", *row.gflops) : "", row.gbps,
                        100 * time.roofline_share, row.bound, row.call.kernel, join(sources));
  }
  return text;
}

std::string shares_by_kind(const Profile& profile) {
  std::map<std::string, double> shares;
  for (const KernelTime& time : profile.kernels) {
    const KernelRow row = row_of(time, profile);
    shares[row.call.kernel] += row.share;
  }
  std::multimap<double, std::string, std::greater<>> largest_first;
  for (const auto& [kernel, share] : shares) largest_first.emplace(share, kernel);
  Strings parts;
  for (const auto& [share, kernel] : largest_first) parts.push_back(fmt::format("{} {:.1f}%", kernel, 100 * share));
  return join(parts);
}

}  // namespace

Json as_json(const compiler::MachineRates& rates) {
  Json bandwidths = Json::array();
  for (const auto& [bytes, rate] : rates.bandwidths)
    bandwidths.push_back({{"working_set_bytes", bytes}, {"gbps", rate / 1e9}});
  return {{"gflops", rates.float_operations / 1e9},
          {"int8_gops", rates.integer_operations / 1e9},
          {"bandwidths", bandwidths}};
}

Json as_json(const ProfileReport& report) {
  const Profile& profile = report.profile;
  Json inputs = Json::object();
  for (const auto& [name, shape] : profile.input_shapes) inputs[name] = shape;
  Json json{{"format", workbench::kProfileFormat},
            {"model", report.model},
            {"target", report.target},
            {"isa", profile.isa},
            {"threads", profile.threads},
            {"warm_up_runs", profile.warm_up_runs},
            {"runs", profile.latencies.size()},
            {"inputs", inputs},
            {"latency_ms",
             {{"min", profile.percentile(0)},
              {"median", profile.median()},
              {"p90", profile.percentile(90)},
              {"p99", profile.percentile(99)},
              {"max", profile.percentile(100)}}},
            {"kernel_sum_ms", profile.kernel_sum_ms},
            {"peak_memory_bytes", profile.peak_memory_bytes},
            {"arena_bytes", profile.arena_bytes},
            {"arena_lower_bound", profile.arena_lower_bound},
            {"weight_bytes", profile.weight_bytes},
            {"roofline", as_json(profile.rates)},
            {"kernels", kernels_json(profile)}};
  if (report.regression) json["baseline"] = regression_json(*report.regression, report.max_regression);
  return json;
}

std::string report_text(const ProfileReport& report) {
  compiler::Json json = as_json(report);
  if (report.device) json["device"] = as_json(*report.device);
  return compiler::indented_text(json);
}

std::string profile_table(const ProfileReport& report) {
  const Profile& profile = report.profile;
  const compiler::MachineRates& rates = profile.rates;
  Strings inputs;
  for (const auto& [name, shape] : profile.input_shapes) inputs.push_back(display(name) + " " + to_text(shape));
  std::string text = fmt::format(
      "latency   median {:.3f} ms, best {:.3f}, p90 {:.3f}, p99 {:.3f}; the rows add up to {:.3f}\n", profile.median(),
      profile.percentile(0), profile.percentile(90), profile.percentile(99), profile.kernel_sum_ms);
  text += fmt::format("runs      {} after {} to warm up; threads {} ({}); {}\n", profile.latencies.size(),
                      profile.warm_up_runs, profile.threads, profile.isa, join(inputs));
  text += fmt::format("memory    peak {}; weights {}, arena {}\n", byte_text(profile.peak_memory_bytes),
                      byte_text(profile.weight_bytes), byte_text(profile.arena_bytes));
  text += fmt::format(
      "roofline  {:.0f} GFLOP/s, {:.0f} GOP/s in int8; reads {:.0f} GB/s from the nearest cache, {:.0f} GB/s from {}\n",
      rates.float_operations / 1e9, rates.integer_operations / 1e9, rates.bandwidths.front().second / 1e9,
      rates.bandwidths.back().second / 1e9, byte_text(static_cast<int64_t>(rates.bandwidths.back().first)));
  text += fmt::format("kernels   {}\n", shares_by_kind(profile));
  if (const auto& regression = report.regression) {
    text += fmt::format("baseline  median {:.3f} ms; now {:+.1f}%\n", regression->before_ms, 100 * regression->change);
    for (const auto& [name, before, now] : regression->largest_changes)
      text += fmt::format("          {:.4f} -> {:.4f} ms  {}\n", before, now, name);
  }
  return text + "\n" + kernel_table(profile);
}

/// Times are microseconds. A kernel in a loop is one slice for all its calls, and may reach past the next one's start,
/// so each slice goes on the first track that is free.
std::string trace_text(const ProfileReport& report) {
  Json events = Json::array({{{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", report.model}}}}});
  std::vector<KernelTime> in_order = report.profile.kernels;
  std::ranges::sort(in_order, {}, &KernelTime::instruction);
  Ints track_ends;
  for (const KernelTime& time : in_order) {
    const compiler::PlanReport::Instruction& call = report.profile.plan.instructions[time.instruction];
    const size_t track =
        std::ranges::find_if(track_ends, [&](int64_t end) { return end <= time.start; }) - track_ends.begin();
    track_ends.resize(std::max(track_ends.size(), track + 1));
    track_ends[track] = time.start + time.duration;
    events.push_back({{"name", call.sources.empty() ? call.kernel : call.sources[0]},
                      {"cat", call.kernel},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", track + 1},
                      {"ts", static_cast<double>(time.start) / 1000},
                      {"dur", static_cast<double>(time.duration) / 1000},
                      {"args", {{"instruction", time.instruction}, {"sources", call.sources}, {"calls", time.calls}}}});
  }
  return compiler::compact_text(Json{{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace ingot::cli

#include "core/workbench/baseline.h"

#include <algorithm>
#include <cmath>

#include "core/support/fail.h"

namespace ingot::workbench {
namespace {

/// Kernels are matched by their kind and first source node, which outlast a change of the instructions' order.
std::vector<Regression::Kernel> largest_changes(const json::Item& earlier, const compiler::Profile& profile) {
  constexpr size_t kListed = 5;
  std::map<std::string, Regression::Kernel> by_name;
  for (const json::Item& row : earlier.list()) {
    const std::vector<json::Item>& sources = row.at("sources").list();
    by_name[row.at("kernel").text() + " " + (sources.empty() ? "" : display(sources[0].text()))].before_ms +=
        row.at("ms").real();
  }
  for (const compiler::KernelTime& time : profile.kernels) {
    const compiler::PlanReport::Instruction& call = profile.plan.instructions[time.instruction];
    by_name[call.kernel + " " + (call.sources.empty() ? "" : display(call.sources[0]))].now_ms += time.milliseconds;
  }
  std::vector<Regression::Kernel> changes;
  for (const auto& [name, times] : by_name) changes.push_back({name, times.before_ms, times.now_ms});
  std::ranges::stable_sort(changes, std::greater(),
                           [](const Regression::Kernel& each) { return std::abs(each.now_ms - each.before_ms); });
  changes.resize(std::min(changes.size(), kListed));
  return changes;
}

}  // namespace

Baseline::Baseline(const std::string& path) : earlier_(json::parse_file(path)) {
  json::check_format(earlier_, kProfileFormat, "profile");
  if (earlier_.find("latency_ms") == nullptr) earlier_.refuse("expected the output of `ingot profile --json`");
  const json::Item& median = earlier_.at("latency_ms").at("median");
  if (median.real() <= 0) median.expected("a positive number");
}

Regression Baseline::compare(const compiler::Profile& profile) const {
  if (const json::Item& threads = earlier_.at("threads"); threads.integer() != profile.threads)
    threads.refuse(fmt::format("the baseline ran on {0} threads, and this on {1}; give --threads {0}", threads.whole,
                               profile.threads));
  const std::map<std::string, Ints> shapes(profile.input_shapes.begin(), profile.input_shapes.end());
  for (const json::Item& input : earlier_.at("inputs").members()) {
    Ints shape;
    for (const json::Item& size : input.list()) shape.push_back(size.integer());
    if (const auto own = shapes.find(input.key); own == shapes.end() || own->second != shape)
      input.refuse(fmt::format("the baseline's input {} is {}, and this run has {}", display(input.key), to_text(shape),
                               own == shapes.end() ? "none" : to_text(own->second)));
  }
  const double before = earlier_.at("latency_ms").at("median").real();
  return {before, profile.median() / before - 1, largest_changes(earlier_.at("kernels"), profile)};
}

}  // namespace ingot::workbench

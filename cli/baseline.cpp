#include "cli/baseline.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// Kernels are matched by their kind and first source node, which outlast a change of the instructions' order.
Json largest_changes(const json::Item& earlier, const Json& kernels) {
  constexpr size_t kListed = 5;
  std::map<std::string, std::pair<double, double>> times;
  for (const json::Item& row : earlier.list()) {
    const std::vector<json::Item>& sources = row.at("sources").list();
    times[row.at("kernel").text() + " " + (sources.empty() ? "" : display(sources[0].text()))].first +=
        row.at("ms").real();
  }
  for (const Json& row : kernels) {
    const std::string source = row["sources"].empty() ? "" : display(row["sources"][0].get<std::string>());
    times[row["kernel"].get<std::string>() + " " + source].second += row["ms"].get<double>();
  }
  std::vector<std::pair<std::string, std::pair<double, double>>> sorted(times.begin(), times.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& each) { return std::abs(each.second.second - each.second.first); });
  sorted.resize(std::min(sorted.size(), kListed));
  Json changes = Json::array();
  for (const auto& [kernel, both] : sorted)
    changes.push_back({{"kernel", kernel}, {"before_ms", both.first}, {"ms", both.second}});
  return changes;
}

}  // namespace

Baseline::Baseline(const std::string& path, const std::string& limit) : earlier_(json::parse_file(path)) {
  json::check_format(earlier_, kProfileFormat, "profile");
  if (earlier_.find("latency_ms") == nullptr) earlier_.refuse("expected the output of `ingot profile --json`");
  const json::Item& median = earlier_.at("latency_ms").at("median");
  if (median.real() <= 0) median.expected("a positive number");
  if (limit.empty()) return;
  // A bare 0.05 could mean either.
  const std::optional<double> percent =
      limit.ends_with('%') ? parse_number<double>(limit.substr(0, limit.size() - 1)) : std::nullopt;
  if (!percent || !(*percent >= 0))
    invalid("--max-regression: expected a percentage such as 5%, found {}", display(limit));
  limit_ = *percent / 100;
}

bool Baseline::judge(Json& report) const {
  if (const json::Item& threads = earlier_.at("threads"); threads.integer() != report["threads"])
    threads.refuse(fmt::format("the baseline ran on {0} threads, and this on {1}; give --threads {0}", threads.whole,
                               report["threads"].dump()));
  for (const json::Item& input : earlier_.at("inputs").members()) {
    Ints shape;
    for (const json::Item& size : input.list()) shape.push_back(size.integer());
    if (const Json own = report["inputs"].value(input.key, Json()); own != Json(shape))
      input.refuse(fmt::format("the baseline's input {} is {}, and this run {}", display(input.key),
                               ingot::to_text(shape), own.is_null() ? "has none" : "has " + own.dump()));
  }
  const double before = earlier_.at("latency_ms").at("median").real();
  const double change = report["latency_ms"]["median"].get<double>() / before - 1;
  report["baseline"] = {{"median_ms", before},
                        {"change", change},
                        {"max_regression", limit_},
                        {"largest_changes", largest_changes(earlier_.at("kernels"), report["kernels"])}};
  return change <= limit_;
}

}  // namespace ingot::cli

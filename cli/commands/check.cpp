#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/output_files.h"
#include "cli/report/junit.h"

namespace ingot::cli {

Status check(const Invocation& call, const CheckFlags& flags) {
  using workbench::CaseResult;
  const compiler::Registry& registry = call.context.registry;
  compiler::Options options = call.options;
  if (options.target.empty()) options.target = registry.host;
  require_checkable(options, flags.options, registry);
  std::vector<workbench::GoldenCase> cases;
  for (const std::string& folder : flags.folders)
    std::ranges::move(workbench::find_cases(folder, registry), std::back_inserter(cases));

  if (!flags.junit.empty()) {
    Strings read;
    for (const workbench::GoldenCase& golden : cases) std::ranges::move(files_of(golden), std::back_inserter(read));
    read.insert(read.end(), call.option_files.begin(), call.option_files.end());
    refuse_overwriting({flags.junit}, read, registry);
  }
  std::FILE* const lines = take_stdout({flags.junit}) ? stderr : stdout;
  std::vector<CaseResult> results;
  for (const workbench::GoldenCase& golden : cases) {
    const CaseResult& result = results.emplace_back(check_case(golden, options, flags.options, call.context));
    fmt::print(lines, "{:<5} {}{}\n",
               result.is_skipped()             ? "skip"
               : result.status == Status::done ? "ok"
                                               : "FAIL",
               result.name, result.message.empty() ? "" : ": " + result.message);
    std::fflush(lines);
  }
  const auto skipped = std::ranges::count_if(results, &CaseResult::is_skipped);
  const auto done = std::ranges::count(results, Status::done, &CaseResult::status);
  fmt::print(lines, "{} passed, {} failed{}\n", done - skipped, std::ssize(results) - done,
             skipped > 0 ? fmt::format(", {} skipped", skipped) : "");
  if (!flags.junit.empty()) write_report(flags.junit, junit_report("ingot." + options.target, results));
  return worst_status(results);
}

}  // namespace ingot::cli

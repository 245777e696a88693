#include "core/compiler/inspect.h"

#include <algorithm>

#include "cli/commands/device_budget.h"
#include "cli/commands/output_files.h"
#include "cli/commands/shared.h"
#include "cli/report/contract_report.h"
#include "cli/report/device_report.h"
#include "cli/report/page.h"
#include "cli/report/summary.h"
#include "core/support/fail.h"

namespace ingot::cli {
namespace {

/// A model without a target is compiled for the host if some flag makes sense only then.
compiler::Options options_to_inspect(const Invocation& call, const InspectFlags& flags) {
  compiler::Options options = call.options;
  options.only_describes = true;
  const bool needs_target = flags.plan || flags.fusions || !flags.html.empty() ||
                            std::ranges::count(call.settings, Group::compiler, &Setting::group) > 0;
  if (options.target.empty() && needs_target && !is_inspected_as_artifact(call.file, "", call.context.registry))
    options.target = call.context.registry.host;
  return options;
}

const compiler::PlanView& required_plan(const compiler::Artifact& artifact, const std::string& path) {
  if (!artifact.plan) invalid("{}: --plan and --html need a target that the model compiles for", path);
  return *artifact.plan;
}

}  // namespace

Status inspect(const Invocation& call, const InspectFlags& flags) {
  const compiler::Registry& registry = call.context.registry;
  const std::string& path = call.file.path;
  refuse_overwriting({flags.html}, files_read(call, {call.options.model.weights}), registry);
  ContractReport report{compiler::inspect(call.file, options_to_inspect(call, flags), call.context)};
  compiler::Artifact& artifact = report.artifact;
  if (report.times) {
    artifact.contract.settings = recorded_settings(call.settings);
    report.origins = call.settings;
  }
  const auto plan_report = [&] {
    const compiler::PlanView& plan = required_plan(artifact, path);
    return in_context(path, [&] { return plan.report(); });
  };

  const bool is_blocked = report.is_blocked();
  if (!flags.html.empty() && !is_blocked) {
    const compiler::PlanReport plan = plan_report();
    write_report(flags.html, inspection_page(report, plan, artifact.plan->machine_rates()));
  }
  if (flags.fusions && !is_blocked && !artifact.contract.fusions) {
    const auto fuses = [](const compiler::Target& each) { return each.info().plans_kernels; };
    invalid("{}: --fusions is for {}", path, enumerated(registry.targets_where(fuses), "and"));
  }
  const bool lists_plan = flags.plan && !is_blocked;
  if (lists_plan && flags.json) report.plan = plan_report();
  if (!is_blocked) report.device = estimate_on_device(call, flags.device, artifact.plan.get());
  std::string text = flags.json ? report_text(report) : summary(report, flags.fusions);
  if (report.device && !flags.json) text += device_table(*report.device);
  if (lists_plan && !flags.json) text += "\n" + required_plan(artifact, path).listing();
  fmt::print(results_beside({flags.html}), "{}", text);
  return is_blocked                                    ? Status::unsupported
         : exceeds_budget(report.device, flags.device) ? Status::check_failed
                                                       : Status::done;
}

}  // namespace ingot::cli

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
  const bool has_page = !flags.html.empty() || call.console.wants_pages();
  const bool needs_target = flags.plan || flags.fusions || has_page ||
                            std::ranges::count(call.settings, Group::compiler, &Setting::group) > 0;
  if (options.target.empty() && needs_target && !is_inspected_as_artifact(call.file, "", call.context.registry))
    options.target = call.context.registry.host;
  return has_page && !call.file.is_compiled_model() && call.file.is_model()
             ? with_node_errors(options, call.context.registry)
             : options;
}

const compiler::PlanView& required_plan(const compiler::Artifact& artifact, const std::string& path) {
  if (!artifact.plan) invalid("{}: --plan needs a target that the model compiles for", path);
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
  const bool has_page = !flags.html.empty() || call.console.wants_pages();
  const auto page = [report, path,
                     outline = has_page ? compiler::outline(call.file, call.options, call.context) : std::nullopt] {
    return in_context(path, [&] { return inspection_page(report, outline); });
  };
  if (!flags.html.empty()) write_report(flags.html, page());
  if (flags.fusions && !is_blocked && !artifact.contract.fusions) {
    const auto fuses = [](const compiler::Target& each) { return each.info().plans_kernels; };
    invalid("{}: --fusions is for {}", path, enumerated(registry.targets_where(fuses), "and"));
  }
  const bool lists_plan = flags.plan && !is_blocked;
  if (lists_plan && (flags.json || call.console.wants_pages())) report.plan = plan_report();
  if (!is_blocked) report.device = estimate_on_device(call, flags.device, artifact.plan.get());
  const auto json = [report] { return report_text(report); };
  const auto text = [report, fusions = flags.fusions,
                     listing = lists_plan ? "\n" + required_plan(artifact, path).listing() : ""] {
    return summary(report, fusions) + (report.device ? device_table(*report.device) : "") + listing;
  };
  call.console.print(flags.json ? json() : text(), take_stdout({flags.html}));
  call.console.found({text, json, page});
  if (report.refusal) {
    call.console.error(report.refusal->what());
    return report.refusal->status();
  }
  return is_blocked                                          ? Status::unsupported
         : exceeds_budget(call, report.device, flags.device) ? Status::check_failed
                                                             : Status::done;
}

}  // namespace ingot::cli

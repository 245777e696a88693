#include "backends/cpu/runtime/run_io.h"
#include "cli/commands/device_budget.h"
#include "cli/commands/output_files.h"
#include "cli/commands/shared.h"
#include "cli/report/device_report.h"
#include "cli/report/page.h"
#include "cli/report/profile_report.h"
#include "core/support/fail.h"

namespace ingot::cli {

Status profile(const Invocation& call, const ProfileFlags& flags) {
  if (flags.baseline.empty() && call.is_on_command_line("max-regression")) invalid("--max-regression needs --baseline");
  Strings read = cpu::paths_in(flags.run.inputs);
  read.insert(read.end(), {flags.baseline, call.options.model.weights});
  refuse_overwriting({flags.html, flags.trace}, files_read(call, read), call.context.registry);
  std::optional<workbench::Baseline> baseline;
  if (!flags.baseline.empty()) baseline.emplace(flags.baseline);

  Invocation timed = call;
  const bool has_page = !flags.html.empty() || call.console.wants_pages();
  if (has_page && call.file.is_model() && !call.file.is_compiled_model())
    timed.options = with_node_errors(call.options, call.context.registry);
  timed.options.only_describes = true;
  const compiler::PreparedRun prepared = prepare_run(timed, flags.run.inputs, compiler::MissingInputs::make_up);
  const compiler::Artifact& artifact = prepared.artifact;
  const auto measure = [&] {
    const compiler::Activity timing(call.console, "timing the model");
    return artifact.program->profile(prepared.inputs, {flags.run.threads, flags.warm_up, flags.run.repeat});
  };
  ProfileReport report{.model = artifact.contract.model,
                       .target = artifact.contract.target,
                       .profile = in_context(call.file.path, measure),
                       .max_regression = flags.max_regression};
  // A TOSA file has been compiled again for this machine, so its own plan is read apart.
  const bool is_recompiled = call.file.is_compiled_model() && !call.file.makers.empty();
  const auto plan =
      is_recompiled ? call.file.makers[0]->inspect(call.file.path, nullptr, call.context).plan : artifact.plan;
  report.device = estimate_on_device(call, flags.device, plan.get());
  if (baseline) report.regression = baseline->compare(report.profile);

  // Files come first: a reader of stdout that has seen enough ends this process.
  if (!flags.trace.empty()) write_report(flags.trace, trace_text(report));
  const auto page = [report, contract = ContractReport{{{artifact.contract, artifact.stored_contract}}},
                     outline = has_page ? compiler::outline(call.file, call.options, call.context) : std::nullopt] {
    return profile_page(contract, report, outline);
  };
  if (!flags.html.empty()) write_report(flags.html, page());
  const auto json = [report] { return report_text(report); };
  const auto text = [report] { return profile_table(report) + (report.device ? device_table(*report.device) : ""); };
  call.console.print(flags.json ? json() : text(), take_stdout({flags.html, flags.trace}));
  call.console.found({text, json, page});

  const double change = report.regression ? report.regression->change : 0;
  const bool is_too_slow = !(change <= flags.max_regression);
  if (is_too_slow) {
    call.console.error(fmt::format("the median is {:.1f}% above the baseline's, and --max-regression allows {:g}%",
                                   100 * change, 100 * flags.max_regression));
  }
  const bool is_over_budget = exceeds_budget(call, report.device, flags.device);
  return exceeds_arena(call, report.profile.arena_bytes, flags.max_arena) || is_too_slow || is_over_budget
             ? Status::check_failed
             : Status::done;
}

}  // namespace ingot::cli

#include <algorithm>

#include "cli/commands/device_budget.h"
#include "cli/commands/output_files.h"
#include "cli/commands/saved_choices.h"
#include "cli/commands/shared.h"
#include "cli/report/summary.h"
#include "core/compiler/artifact_files.h"
#include "core/compiler/hashes.h"
#include "core/compiler/routes.h"
#include "core/ir/printer.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// Prints the stage that --dump-ir asks for, and notices when there is none of that name.
class Dumper {
 public:
  Dumper(std::string wanted, Console& console) : wanted_(std::move(wanted)), console_(console) {}

  void offer(const compiler::Listing& listing) {
    const std::string& stage = listing.stage;
    if (std::ranges::count(stages_, stage) == 0) stages_.push_back(stage);
    if (wanted_ == stage || wanted_ == "all")
      console_.print(fmt::format("{} {}\n{}\n", listing.comment, stage, listing.text()), false);
  }

  void require_found() const {
    if (wanted_.empty() || wanted_ == "all" || std::ranges::count(stages_, wanted_) > 0) return;
    invalid("--dump-ir {}: expected all, or one of {}", wanted_, join(stages_));
  }

 private:
  std::string wanted_;
  Console& console_;
  Strings stages_;
};

/// As GCC writes names for Make, which Ninja reads too.
std::string rule_word(const std::string& path) {
  if (path.find_first_of("\n\r") != std::string::npos)
    invalid("--depfile cannot name {}, which has a line break", display(path));
  std::string word;
  for (const char letter : path) {
    if (letter == ' ' || letter == '\t' || letter == '#' || letter == ':') word += '\\';
    word.append(letter == '$' ? 2 : 1, letter);
  }
  return word;
}

std::string dependency_rule(const std::string& output, const Strings& files) {
  std::string rule = rule_word(output) + ":";
  for (const std::string& file : files) rule += " \\\n  " + rule_word(file);
  return rule + "\n";
}

const compiler::Target& chosen_target(const Invocation& call) {
  const compiler::Registry& registry = call.context.registry;
  if (call.options.target.empty()) {
    const auto has_artifact = [](const compiler::Target& each) { return !each.info().is_reference; };
    invalid("--target is required: {}", enumerated(registry.targets_where(has_artifact), "or"));
  }
  const compiler::Target& target = registry.target(call.options.target);
  const auto has_arena = [](const compiler::Target& each) { return each.info().plans_kernels; };
  if (call.is_on_command_line("max-arena") && !has_arena(target) &&
      !call.options.target_settings.has("emit", "firmware"))
    invalid("--max-arena is for {}", enumerated(registry.targets_where(has_arena), "and"));
  return target;
}

compiler::Build build_and_dump(const compiler::Source& source, const Invocation& call, const std::string& stage,
                               PassManager& passes) {
  Dumper dumper(stage, call.console);
  passes.after_pass = [&](const std::string& pass, const Module& module) {
    dumper.offer({pass, [&] { return print(module); }});
  };
  passes.after_pass("import", source.imported.module);
  compiler::Build built = build(source, call.options, passes, call.context);
  passes.after_pass = nullptr;
  if (!built.verdict.nodes.empty()) call.console.print(accuracy_table(built.verdict.nodes), false);
  for (const compiler::Listing& listing : built.lowered->listings()) dumper.offer(listing);
  dumper.require_found();
  return built;
}

bool fails_budgets(const Invocation& call, const CompileFlags& flags, const compiler::Build& built) {
  if (!built.verdict.rejection.empty()) {
    call.console.error(built.verdict.rejection);
    return true;
  }
  if (const compiler::Counts& open = built.contract.stats.assumed_sizes;
      flags.max_arena && built.contract.stats.arena_bytes && !open.empty()) {
    Strings names;
    for (const auto& [name, size] : open) names.push_back(name);
    call.console.error("--max-arena needs a bound on every size; give " +
                       (names == Strings{"past"} ? "--context N" : "--dim NAME=MIN..MAX for " + display_all(names)));
    return true;
  }
  if (exceeds_arena(call, built.contract.stats.arena_bytes.value_or(0), flags.max_arena)) return true;
  if (!flags.strict || built.contract.warnings.empty()) return false;
  call.console.error("--strict fails on a warning, so no artifact was written");
  return true;
}

}  // namespace

Status compile(const Invocation& call, const CompileFlags& flags) {
  const Stopwatch stopwatch;
  const compiler::Options& options = call.options;
  const compiler::Registry& registry = call.context.registry;
  const compiler::ArtifactFiles artifact(chosen_target(call), options.target_settings, call.file.path, flags.output);
  const std::string& output = artifact.output();
  const compiler::Source source =
      read_source(call.file, options, route_request(call.file, options, registry), call.context);
  const Strings files = files_read(call, source.imported.files);
  refuse_overwriting({flags.report, flags.depfile}, files, registry, artifact.paths());
  artifact.refuse_losses(files);
  const std::string rule = flags.depfile.empty() ? "" : dependency_rule(output, files);

  PassManager passes;
  compiler::Build built = build_and_dump(source, call, flags.dump_ir, passes);
  add_hashes(built.contract, source, options, registry);
  built.contract.settings = recorded_settings(call.settings);

  const bool asks_vela = flags.device.has_budget() || call.is_on_command_line("vela");
  const auto device = asks_vela ? estimate_on_device(call, flags.device, built.lowered->plan().get()) : std::nullopt;
  if (device)
    call.console.info(
        fmt::format("Vela expects {} cycles and {} of SRAM", device->cycles, byte_text(device->sram_bytes)));
  const bool has_failed = fails_budgets(call, flags, built) || exceeds_budget(call, device, flags.device);
  if (!has_failed) {
    const compiler::Activity writing(call.console, chosen_target(call).info().writing);
    const std::string contents = artifact.write(built);
    call.console.info(fmt::format("wrote {} in {:.2f} s: {}", output, stopwatch.milliseconds() / 1000, contents));
    save_choices(call, built.contract.route.choices, output);
    if (!flags.depfile.empty()) write_report(flags.depfile, rule);
  }
  ContractReport report{{{built.contract}, compiler::times_of(passes, stopwatch.milliseconds())}, call.settings};
  report.device = device;
  report.files = {has_failed ? "" : output, files};
  if (!flags.report.empty()) write_report(flags.report, report_text(report));
  call.console.found({[report] { return summary(report, false); }, [report] { return report_text(report); }});
  return has_failed ? Status::check_failed : Status::done;
}

}  // namespace ingot::cli

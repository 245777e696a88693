#include "backends/cpu/plan/listing.h"
#include "backends/native/native.h"
#include "cli/artifact_files.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "cli/output_files.h"
#include "cli/routes.h"
#include "core/ir/printer.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// Prints the stage that --dump-ir asks for, and notices when there is none of that name.
class Dumper {
 public:
  explicit Dumper(std::string wanted) : wanted_(std::move(wanted)) {}

  void offer(const std::string& stage, const std::function<std::string()>& text) {
    if (std::ranges::count(stages_, stage) == 0) stages_.push_back(stage);
    if (wanted_ == stage || wanted_ == "all") fmt::print("{} {}\n{}\n", stage == "source" ? "//" : "#", stage, text());
  }

  void require_found() const {
    if (wanted_.empty() || wanted_ == "all" || std::ranges::count(stages_, wanted_) > 0) return;
    invalid("--dump-ir {}: expected all, or one of {}", wanted_, join(stages_));
  }

 private:
  std::string wanted_;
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

bool fails_budgets(const CompileFlags& own, const Build& built, std::optional<int64_t> max_arena) {
  if (!built.rejection.empty()) {
    log_error(built.rejection);
    return true;
  }
  if (built.compiled && exceeds_arena(built.compiled->plan.arena_bytes, max_arena)) return true;
  if (!own.strict || built.contract["warnings"].empty()) return false;
  log_error("--strict fails on a warning, so no artifact was written");
  return true;
}

}  // namespace

Status compile(const BuildFlags& flags, const CompileFlags& own) {
  const Stopwatch stopwatch;
  if (flags.target.empty()) invalid("--target is required: tosa-bi, tosa-fp, tape, native or json");
  if (flags.is_on_command_line("max-arena") && flags.target != "tape" && flags.target != "native")
    invalid("--max-arena is for tape and native");
  const std::optional<int64_t> max_arena = arena_limit(own.max_arena);
  const ArtifactFiles artifact(flags, own.output);
  const std::string& output = artifact.output();
  const Source source = read_source(flags, route_request(flags));
  const Strings files = files_read(flags, source.imported.files);
  refuse_overwriting({own.report, own.depfile}, files, artifact.paths());
  artifact.refuse_losses();
  const std::string rule = own.depfile.empty() ? "" : dependency_rule(output, files);

  Dumper dumper(own.dump_ir);
  PassManager passes;
  passes.after_pass = [&](const std::string& pass, const Module& module) {
    dumper.offer(pass, [&] { return print(module); });
  };
  passes.after_pass("import", source.imported.module);
  Build built = build(flags, source, passes);
  if (const std::optional<cpu::Compiled>& compiled = built.compiled) {
    dumper.offer("plan", [&] { return cpu::listing(compiled->plan); });
    if (flags.target == "native") dumper.offer("source", [&] { return native::generate_source(compiled->plan); });
  }
  dumper.require_found();
  add_identity(built.contract, flags, source);

  const bool has_failed = fails_budgets(own, built, max_arena);
  if (!has_failed) {
    const std::string contents = artifact.write(built);
    log_info(fmt::format("wrote {} in {:.2f} s: {}", output, stopwatch.milliseconds() / 1000, contents));
    if (!own.depfile.empty()) write_report(own.depfile, rule);
  }
  if (!own.report.empty()) {
    add_circumstances(built.contract, flags, passes, stopwatch.milliseconds());
    built.contract.update({{"artifact", has_failed ? Json() : Json(output)}, {"files", files}});
    write_report(own.report, to_text(built.contract));
  }
  return has_failed ? Status::check_failed : Status::done;
}

}  // namespace ingot::cli

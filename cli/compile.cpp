#include <filesystem>

#include "backends/cpu/plan/listing.h"
#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/contract.h"
#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "core/base/file.h"
#include "core/ir/printer.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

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

std::string output_path(const CompileFlags& flags) {
  std::string path = flags.output.empty()
                         ? fs::path(flags.path).stem().string() + (flags.target == "tape" ? ".tape" : "")
                         : flags.output;
  if (std::error_code absent; fs::equivalent(path, flags.path, absent))
    invalid("{}: the output would replace the model; name another with -o", path);
  return path;
}

native::BuildOptions build_options(const CompileFlags& flags) {
  if (flags.target != "native" && (flags.cpu != "host" || !flags.compiler.empty()))
    invalid("--cpu and --cxx are for --target native");
  const std::map<std::string, cpu::Isa> isas{{"host", cpu::host_isa()},
                                             {"x86-64-v4", cpu::Isa::avx512},
                                             {"x86-64-v3", cpu::Isa::avx2},
                                             {"generic", cpu::Isa::generic}};
  return {isas.at(flags.cpu), flags.compiler};
}

/// Whether --strict stops the compile here.
bool fails_strict(const CompileFlags& flags, const Json& contract) {
  if (!flags.strict || contract["warnings"].empty()) return false;
  log_error("--strict fails on a warning, so nothing was written");
  return true;
}

}  // namespace

Status compile(const CompileFlags& flags) {
  const Stopwatch stopwatch;
  const std::string output = output_path(flags);
  const native::BuildOptions build = build_options(flags);
  const ImportOptions options = import_options(flags.model);
  const Imported imported = import_model(flags.path, options);

  Dumper dumper(flags.dump_ir);
  PassManager passes;
  passes.after_pass = [&](const std::string& pass, const Module& module) {
    dumper.offer(pass, [&] { return print(module); });
  };
  passes.after_pass("import", imported.module);
  const cpu::Compiled compiled = compile_for_cpu(flags.path, imported.module, passes);
  const bool is_native = flags.target == "native";
  dumper.offer("plan", [&] { return cpu::listing(compiled.plan); });
  if (is_native) dumper.offer("source", [&] { return native::generate_source(compiled.plan); });
  dumper.require_found();

  Json contract = model_contract(flags.path, imported, options, flags.target + (is_native ? name_of(build.isa) : ""));
  add_cpu_plan(contract, flags.target, compiled.plan);
  if (is_native) contract["isa"] = name_of(build.isa);
  if (fails_strict(flags, contract)) return Status::check_failed;
  make_folders(fs::path(output).parent_path());
  is_native ? native::build_executable(output, compiled, to_text(contract), build)
            : tape::write(output, compiled, to_text(contract));
  log_info(fmt::format("wrote {} in {:.2f} s: {} instructions, {} of weights, an arena of {}", output,
                       stopwatch.milliseconds() / 1000, compiled.plan.instructions.size(),
                       byte_text(compiled.plan.weight_bytes), byte_text(compiled.plan.arena_bytes)));
  return Status::done;
}

}  // namespace ingot::cli

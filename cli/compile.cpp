#include <filesystem>

#include "backends/cpu/bf16.h"
#include "backends/cpu/plan/listing.h"
#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/contract.h"
#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "cli/quantizer.h"
#include "cli/tosa_file.h"
#include "cli/tosa_target.h"
#include "core/base/file.h"
#include "core/ir/printer.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "frontends/json/model.h"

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
  const std::string stem = fs::path(flags.path).stem();
  std::string path = !flags.output.empty()      ? flags.output
                     : flags.target == "native" ? native::default_name(stem, flags.build)
                                                : stem + (is_tosa(flags.target) ? ".tosa" : "." + flags.target);
  if (std::error_code absent; fs::equivalent(path, flags.path, absent))
    invalid("{}: the output would replace the model; name another with -o", path);
  return path;
}

/// Whether --strict stops the compile here.
bool fails_strict(const CompileFlags& flags, const Json& contract) {
  if (!flags.strict || contract["warnings"].empty()) return false;
  log_error("--strict fails on a warning, so nothing was written");
  return true;
}

/// Writes the artifact, and says what is in it.
using Emit = std::function<std::string(const std::string& path)>;

Emit build_tosa(const CompileFlags& flags, const Module& module, PassManager& passes, Json& contract) {
  if (kind_of(flags.path) == FileKind::tosa) invalid("{} is a TOSA graph already", flags.path);
  std::string bytes = in_context(
      flags.path, [&] { return compile_for_tosa(module, flags.target, flags.target_flags, passes, contract); });
  return [bytes = std::move(bytes), &contract](const std::string& path) {
    write_tosa_file(path, bytes, contract);
    return fmt::format("{} operators, {}; its contract is {}.json", contract["stats"]["instructions"].dump(),
                       byte_text(std::ssize(bytes)), path);
  };
}

Emit build_json(const Module& module) {
  return [&module](const std::string& path) {
    json::write_model(path, module);
    return fmt::format("{} nodes", node_count(*module.program));
  };
}

Emit build_for_cpu(const CompileFlags& flags, Module module, PassManager& passes, Json& contract, Dumper& dumper) {
  if (flags.target_flags.precision == "int8") {
    Pipeline pipeline = common_pipeline();
    pipeline.push_back({"quantize", [&](const Module& given) {
                          return quantize_for_cpu(given, flags.target_flags.quantizer, contract);
                        }});
    module = in_context(flags.path, [&] { return passes.run(module, pipeline); });
  }
  if (flags.target_flags.precision == "bf16") {
    Pipeline pipeline = common_pipeline();
    pipeline.push_back({"bf16", cpu::with_bf16_products});
    module = in_context(flags.path, [&] { return passes.run(module, pipeline); });
    contract["route"]["selection"]["precision"] = "bf16";
  }
  cpu::Compiled compiled = compile_for_cpu(flags.path, module, passes);
  const bool is_native = flags.target == "native";
  dumper.offer("plan", [&] { return cpu::listing(compiled.plan); });
  if (is_native) dumper.offer("source", [&] { return native::generate_source(compiled.plan); });
  add_cpu_plan(contract, flags.target, compiled.plan);
  if (is_native) contract.update({{"isa", isa_name(flags.build)}, {"emit", flags.build.emit}});
  return [compiled = std::move(compiled), is_native, &flags, &contract](const std::string& path) {
    is_native ? native::build(path, compiled, to_text(contract), flags.build)
              : tape::write(path, compiled, to_text(contract));
    return fmt::format("{} instructions, {} of weights, an arena of {}", compiled.plan.instructions.size(),
                       byte_text(compiled.plan.weight_bytes), byte_text(compiled.plan.arena_bytes));
  };
}

}  // namespace

Status compile(const CompileFlags& flags) {
  const Stopwatch stopwatch;
  const std::string output = output_path(flags);
  if (flags.target != "native" && flags.build != native::BuildOptions())
    invalid("--cpu, --cxx, --emit and --prefix are for --target native");
  check_target_flags(flags.target, flags.target_flags);
  ImportOptions options = import_options(flags.model);
  options.static_shapes = is_tosa(flags.target);
  const Imported imported = import_model(flags.path, options, flags.model.weights);

  Dumper dumper(flags.dump_ir);
  PassManager passes;
  passes.after_pass = [&](const std::string& pass, const Module& module) {
    dumper.offer(pass, [&] { return print(module); });
  };
  passes.after_pass("import", imported.module);
  const std::string chosen = flags.target + (flags.target == "native" ? isa_name(flags.build) : "");
  Json contract = model_contract(flags.path, imported, options, chosen + fingerprint(flags.target_flags));
  const Emit emit = flags.target == "json" ? build_json(imported.module) : is_tosa(flags.target) ? build_tosa(flags, imported.module, passes, contract)
                                          : build_for_cpu(flags, imported.module, passes, contract, dumper);
  dumper.require_found();
  if (fails_strict(flags, contract)) return Status::check_failed;
  make_folders(fs::path(output).parent_path());
  const std::string contents = emit(output);
  log_info(fmt::format("wrote {} in {:.2f} s: {}", output, stopwatch.milliseconds() / 1000, contents));
  return Status::done;
}

}  // namespace ingot::cli

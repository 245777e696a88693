#include "backends/native/target.h"

#include <algorithm>

#include "backends/cpu/target/plan_view.h"
#include "backends/cpu/target/planned_target.h"
#include "backends/native/executable.h"
#include "backends/native/native.h"
#include "core/base/file.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/job.h"
#include "core/support/fail.h"

namespace ingot::native {
namespace {

using compiler::TargetSettings;

std::vector<compiler::TargetOption> declared_options() {
  using enum compiler::TargetOption::Stage;
  constexpr const char* kHeading = "Native";
  return {{.name = "cpu",
           .stage = building,
           .heading = kHeading,
           .help = "The oldest CPU that native code must run on; default: host",
           .choices = cpu_choices(),
           .default_value = BuildOptions().cpu},
          {.name = "cxx",
           .stage = building,
           .heading = kHeading,
           .help = "The C++ compiler for native; default: $CXX, or c++",
           .placeholder = "COMPILER",
           .describes_artifact = false},
          {.name = "emit",
           .stage = packaging,
           .heading = kHeading,
           .help = "The form of native code; default: exe",
           .choices = emit_choices(),
           .default_value = BuildOptions().emit},
          {.name = "prefix",
           .stage = packaging,
           .heading = kHeading,
           .help = "What a library's C symbols start with; default: the output's stem",
           .placeholder = "NAME"}};
}

BuildOptions build_options(const TargetSettings& settings) {
  const BuildOptions usual;
  return {.cpu = settings.get("cpu", usual.cpu),
          .emit = settings.get("emit", usual.emit),
          .compiler = settings.get("cxx"),
          .prefix = settings.get("prefix")};
}

bool has_contract_section(const std::string& path) { return contract_section(MappedFile(path).bytes()).has_value(); }

class LoweredNative final : public cpu::LoweredPlan {
 public:
  LoweredNative(cpu::Compiled planned, BuildOptions options)
      : LoweredPlan(std::move(planned)), options_(std::move(options)) {}

  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& contract) const override {
    // Compact, because it counts against the size of a program.
    const std::string text = compact_text(contract);
    build(output, compiled(), options_.emit == "source" ? text : with_plan(text, compiled().plan), options_);
    return contents();
  }

  [[nodiscard]] std::vector<compiler::Listing> listings() const override {
    std::vector<compiler::Listing> all = LoweredPlan::listings();
    all.push_back({"source", [this] { return generate_source(compiled().plan, options_.is_small()); }, "//"});
    return all;
  }

 private:
  BuildOptions options_;
};

class NativeTarget final : public cpu::PlannedTarget {
 public:
  NativeTarget()
      : PlannedTarget({.name = "native", .writing = "building with the C++ compiler", .options = declared_options()}) {}

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    const BuildOptions options = build_options(job.settings());
    job.contract().isa = isa_name(options);
    job.contract().emit = options.emit;
    const cpu::Tuning tuning{.may_use_pairs = std::ranges::any_of(isas_of(options), cpu::may_use_pairs)};
    return std::make_unique<LoweredNative>(make_plan(job, options.is_small() ? cpu::kSmallTuning : tuning), options);
  }

  [[nodiscard]] std::string default_output(const std::string& stem, const TargetSettings& settings) const override {
    return default_name(stem, build_options(settings));
  }

  [[nodiscard]] bool makes_program(const compiler::TargetSettings& settings) const override {
    return settings.get("emit", BuildOptions().emit) == "exe";
  }

  [[nodiscard]] std::vector<compiler::ArtifactFile> files(const std::string& output,
                                                          const TargetSettings& settings) const override {
    const BuildOptions options = build_options(settings);
    const Strings paths = files_written(output, options);
    const auto generated = [](const std::string& path, const std::string& marked) {
      return compiler::ArtifactFile{.path = path,
                                    .was_written_by_ingot = [marked] { return is_generated_source(marked); },
                                    .renamed_by = "-o or --prefix"};
    };
    // A file of weights has no mark of its own, so it goes by the source's.
    if (options.emit == "source")
      return {generated(paths[0], paths[0]), generated(paths[1], paths[1]), generated(paths[2], paths[0])};
    const compiler::ArtifactFile code{output, [output] { return has_contract_section(output); }};
    if (options.emit == "exe") return {code};
    return {code, generated(paths[1], paths[1])};
  }

  [[nodiscard]] bool recognizes(const std::string& path, std::string_view start) const override {
    const bool is_elf = start.starts_with("\177ELF");
    if (!is_elf && !start.starts_with("!<arch>\n")) return false;
    if (has_contract_section(path)) return true;
    if (is_elf) invalid("{}: this executable is cut off, or Ingot did not make it", path);
    return false;
  }

  [[nodiscard]] bool owns_text_file(const std::string& path) const override { return is_generated_source(path); }

  [[nodiscard]] compiler::Artifact inspect(const std::string& path, const TargetSettings* /*settings*/,
                                           const compiler::Context& /*context*/) const override {
    const Stored stored = read_stored(path);
    return {.contract = stored.contract,
            .stored_contract = stored.contract_text,
            .plan = stored.plan ? cpu::view_of(*stored.plan, stored.isa_in_use()) : nullptr};
  }

  [[nodiscard]] compiler::Artifact load(const std::string& path, const compiler::Context& /*context*/) const override {
    const Stored stored = read_stored(path);
    return {.contract = stored.contract,
            .stored_contract = stored.contract_text,
            .program = executable_program(path, stored)};
  }
};

}  // namespace

std::unique_ptr<compiler::Target> make_target() { return std::make_unique<NativeTarget>(); }

}  // namespace ingot::native

// The subcommands. Each has its own file, calls the compiler or the workbench, and prints what it returns.
#pragma once

#include "cli/report/console.h"
#include "cli/report/setting.h"
#include "core/base/error.h"
#include "core/compiler/registry.h"
#include "core/workbench/check.h"

namespace ingot::cli {

/// What the commands that read models share, once the presets, the config and the command line are merged.
struct Invocation {
  compiler::Context context;
  /// The context's diagnostics.
  Console& console;
  /// Has no path for `check`, whose cases each have their own.
  compiler::InputFile file = {};
  compiler::Options options = {};
  std::vector<Setting> settings = {};
  /// The config, and the files of --const.
  Strings option_files = {};

  [[nodiscard]] bool is_on_command_line(std::string_view name) const { return was_typed(settings, name); }
};

/// For a graph that is compiled for an NPU.
struct DeviceFlags {
  std::string vela = "vela";
  std::optional<int64_t> max_cycles, max_sram;

  [[nodiscard]] bool has_budget() const { return max_cycles || max_sram; }
};

struct CompileFlags {
  std::string output, dump_ir, report, depfile;
  std::optional<int64_t> max_arena;
  bool strict = false;
  DeviceFlags device;
};

struct RunFlags {
  Strings inputs;
  std::string output_dir;
  int threads = 0;  // all that are available
  std::optional<int64_t> repeat;
};

struct InspectFlags {
  std::string html;
  bool json = false, plan = false, fusions = false;
  DeviceFlags device;
};

struct ProfileFlags {
  RunFlags run;
  std::optional<int64_t> warm_up, max_arena;
  std::string html, trace, baseline;
  double max_regression = 0.05;
  bool json = false;
  DeviceFlags device;
};

struct CheckFlags {
  Strings folders;
  std::string junit;
  workbench::CheckOptions options;
};

Status compile(const Invocation& call, const CompileFlags& flags);
Status run(const Invocation& call, const RunFlags& flags);
Status inspect(const Invocation& call, const InspectFlags& flags);
Status profile(const Invocation& call, const ProfileFlags& flags);
Status check(const Invocation& call, const CheckFlags& flags);

/// A native language model takes the same flags, so these are parsed in backends/cpu/text. `arguments` are those after
/// the command's name.
Status generate(const Strings& arguments, const compiler::Context& context);
Status embed(const Strings& arguments, const compiler::Context& context);
Status tokenize(const Strings& arguments, const compiler::Context& context);

}  // namespace ingot::cli

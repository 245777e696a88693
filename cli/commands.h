// The subcommands, with their flags as the user gave them. Each has its own file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/native/native.h"
#include "core/base/error.h"
#include "core/route/request.h"

namespace ingot::cli {

using Strings = std::vector<std::string>;

/// What a flag is about, which decides where it applies.
enum class Group { command, model, target, precision, passes, tosa, samples, quantizer, native, route };

/// A flag that is in force.
struct Setting {
  std::string name, value;
  std::string origin;  // kCommandLine, a preset, or a place in a config
  Group group;
  bool is_path;
};
inline constexpr const char* kCommandLine = "command line";

/// What every command that reads a model takes.
struct ModelFlags {
  Strings dims, input_shapes, constants, outputs;
  std::string batch, tokens;
  int64_t context = 0;
  std::string weights;
};

struct PassFlags {
  std::string fusion = "full";
  Strings switches;
};

/// For every compile that loses precision.
struct SampleFlags {
  std::string calibrate;
  bool is_synthetic = false;
  std::optional<double> min_snr;

  bool operator==(const SampleFlags&) const = default;
};

struct QuantizerFlags {
  std::string ranges;
  std::optional<double> percentile;
  Strings overrides;
  bool no_equalize = false, no_smooth = false, no_bias_correction = false, accuracy = false;

  bool operator==(const QuantizerFlags&) const = default;
};

/// What narrows a target down. An empty string is the default.
struct TargetFlags {
  std::string precision, level, npu;
  Strings extensions, op_precisions, narrow;
  SampleFlags samples;
  QuantizerFlags quantizer;
};

struct RouteFlags {
  /// Without what the two files hold.
  route::Request request;
  std::string labels, anchors;
  bool infer_only = false, pack_outputs = false;
};

inline bool is_tosa(const std::string& target) { return target.starts_with("tosa-"); }

/// All that decides what is made of a model.
struct BuildFlags {
  std::string path, target;
  ModelFlags model;
  PassFlags passes;
  TargetFlags target_flags;
  RouteFlags route;
  native::BuildOptions build;
  std::string config;
  std::vector<Setting> settings;
  /// The command gives sizes or times and no results, so made-up samples will do.
  bool only_describes = false;

  [[nodiscard]] bool is_on_command_line(std::string_view name) const;
};

struct CompileFlags {
  std::string output, dump_ir, report, depfile, max_arena;
  bool strict = false;
};

struct RunFlags {
  Strings inputs;
  std::string output_dir;
  int64_t threads = 0;  // all that are available
  std::optional<int64_t> repeat;
};

struct InspectFlags {
  std::string html;
  bool json = false, plan = false, fusions = false;
};

struct ProfileFlags {
  RunFlags run;
  std::optional<int64_t> warm_up;
  std::string html, trace, baseline, max_regression, max_arena;
  bool json = false;
};

struct CheckFlags {
  Strings folders;
  std::string junit;
  bool update = false, layers = false;
};

Status compile(const BuildFlags& flags, const CompileFlags& own);
Status run(const BuildFlags& flags, const RunFlags& own);
Status inspect(const BuildFlags& flags, const InspectFlags& own);
Status profile(const BuildFlags& flags, const ProfileFlags& own);
Status check(const BuildFlags& flags, const CheckFlags& own);

}  // namespace ingot::cli

// The subcommands, with their flags as the user typed them. Each has its own file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/native/native.h"
#include "core/base/error.h"

namespace ingot::cli {

using Strings = std::vector<std::string>;

/// What every command that reads a model takes.
struct ModelFlags {
  Strings dims, input_shapes, constants, outputs;
  int64_t context = 0;
  std::string weights;

  [[nodiscard]] bool any() const {
    return !dims.empty() || !input_shapes.empty() || !constants.empty() || !outputs.empty() || context != 0 || !weights.empty();
  }
};

struct QuantizerFlags {
  std::string calibrate, ranges;
  std::optional<double> percentile;
  Strings overrides;
  std::vector<double> image_mean, image_std;
  bool no_equalize = false, no_smooth = false, no_bias_correction = false, accuracy = false;

  bool operator==(const QuantizerFlags&) const = default;
};

/// What narrows a target down. An empty string is the default.
struct TargetFlags {
  std::string precision, level, npu;
  Strings extensions;
  QuantizerFlags quantizer;
};

inline bool is_tosa(const std::string& target) { return target.starts_with("tosa-"); }

struct CompileFlags {
  std::string path;
  ModelFlags model;
  TargetFlags target_flags;
  std::string target, output, dump_ir;
  native::BuildOptions build;
  bool strict = false;
};

struct RunFlags {
  std::string path;
  ModelFlags model;
  Strings inputs;
  std::string output_dir;
  int threads = 0;  // all that are available
  int repeat = 1;
};

struct InspectFlags {
  std::string path;
  ModelFlags model;
  std::string target;
  TargetFlags target_flags;
  bool json = false;
};

struct ProfileFlags {
  RunFlags run{.repeat = 0};  // as many as fit in about a second
  bool json = false;
};

struct CheckFlags {
  Strings folders;
  std::string target = "tape";
  bool update = false;
};

Status compile(const CompileFlags& flags);
Status run(const RunFlags& flags);
Status inspect(const InspectFlags& flags);
Status profile(const ProfileFlags& flags);
Status check(const CheckFlags& flags);

}  // namespace ingot::cli

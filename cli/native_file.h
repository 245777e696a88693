// Executables and libraries that Ingot made: what they carry, and how to run one.
#pragma once

#include "cli/commands.h"
#include "cli/contract.h"
#include "core/support/process.h"

namespace ingot::cli {

struct NativeArtifact {
  Json contract;
  std::optional<cpu::Plan> plan;
};

/// What native code carries as its contract. The plan follows the text, where no reader of that text sees it.
std::string with_plan(std::string contract, const cpu::Plan& plan);

NativeArtifact read_native(const std::string& path);
/// Refuses a library, and an executable without its plan.
NativeArtifact read_executable(const std::string& path);

/// With this process's stdin, stdout and stderr.
Status run_attached(const std::string& path, Strings arguments);

/// Runs an executable on `inputs`, which go through files in `scratch`. Its failure becomes an Error with its message.
/// Returns what it wrote to stdout and stderr.
std::string run_executable(const std::string& path, const Tensors& inputs, Strings arguments,
                           const TemporaryFolder& scratch);

/// PREFIX_0, PREFIX_1, … as far as they exist, as .pb or .npy.
Tensors read_numbered(const std::filesystem::path& folder, const char* prefix);

}  // namespace ingot::cli

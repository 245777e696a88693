#pragma once

#include "core/compiler/contract.h"

namespace ingot::cli {

/// What a flag is about, which decides where it applies.
enum class Group { command, target, model, compiler, samples, quantizer, target_option, route };

inline constexpr const char* kCommandLine = "command line";

/// A flag that is in force.
struct Setting {
  std::string name, value;
  /// kCommandLine, a preset, or a place in a config.
  std::string origin;
  Group group;
  bool is_path, is_list, is_toggle;
  /// It says how the artifact was made, so the contract records it.
  bool describes_artifact;
};

bool was_typed(const std::vector<Setting>& settings, std::string_view name);

/// For the contract. Of a path it keeps the last part, so that the contract is the same wherever the files lie.
compiler::Entries<std::string> recorded_settings(const std::vector<Setting>& settings);

}  // namespace ingot::cli

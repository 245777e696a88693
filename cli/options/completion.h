#pragma once

#include <optional>

#include "core/support/text.h"

namespace ingot::cli {

struct FlagSyntax {
  /// Without its dashes.
  std::string name;
  std::string help;
  /// What --help shows for its value; empty if it takes none.
  std::string placeholder;
  bool is_repeatable = false;
};

struct CommandSyntax {
  std::string name, summary;
  std::optional<FlagSyntax> operand = {};
  std::vector<FlagSyntax> flags = {};
};

struct ProgramSyntax {
  /// Those before the command.
  std::vector<FlagSyntax> flags;
  std::vector<CommandSyntax> commands = {};
};

/// For bash, zsh or fish.
std::string completion_script(const std::string& shell, const ProgramSyntax& program);

}  // namespace ingot::cli

// The only code that uses CLI11, whose header is slow to compile.
#pragma once

#include "cli/options/completion.h"
#include "cli/options/option.h"
#include "cli/report/terminal.h"

namespace ingot::cli {

/// Parses the arguments, and runs the command that they name.
Status run_command_line(int argc, char** argv, const compiler::Registry& registry, Terminal& terminal);

/// Declares all commands to CLI11, and reads back what it knows of them.
ProgramSyntax syntax_of(const Commands& commands);

}  // namespace ingot::cli

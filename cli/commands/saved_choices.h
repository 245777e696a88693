// The config that repeats a compile without its search for precision.
#pragma once

#include "cli/commands/commands.h"

namespace ingot::cli {

/// Writes it if there are `choices`, and otherwise removes one that an earlier compile left and this one did not read.
/// A file that Ingot did not write stays as it is.
void save_choices(const Invocation& call, const Strings& choices, const std::string& artifact);

}  // namespace ingot::cli

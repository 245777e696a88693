// The one table of subcommands and flags.
#pragma once

#include "cli/options/flags.h"
#include "cli/options/option.h"

namespace ingot::cli {

/// The options store their values in `flags`, and the commands read them there.
Commands make_commands(Flags& flags);

}  // namespace ingot::cli

// Gives the options their values: from presets, a config and the command line, each winning over those before it.
#pragma once

#include <map>

#include "cli/options.h"

namespace ingot::cli {

/// The words that followed each flag, by its name.
using Typed = std::map<std::string, Strings>;

Strings preset_names();

/// Settings that a preset or a config has for another target, or for a model where the file is compiled already, are
/// passed over: one config serves a whole project.
void apply_settings(const Commands& commands, const Command& command, const Typed& typed, Flags& flags);

std::string config_schema(const Commands& commands);

}  // namespace ingot::cli

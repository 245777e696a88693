// Gives the options their values: from presets, a config and the command line, each winning over those before it.
#pragma once

#include <map>

#include "cli/commands/commands.h"
#include "cli/options/option.h"

namespace ingot::cli {

inline constexpr int kConfigFormat = 1;

/// The words that followed each flag, by its name.
using Typed = std::map<std::string, Strings>;

Strings preset_names();

/// The words for a JSON object with a config's keys, all of which `command` must take. Paths start at the current
/// folder.
Typed typed_keywords(const Commands& commands, const Command& command, std::string_view keywords);

/// Also decides the kind of the invocation's file. Settings that a preset or a config has for another target, or for a
/// model where the file is compiled already, are passed over: one config serves a whole project.
void apply_settings(const Commands& commands, const Command& command, const Typed& typed, Invocation& call);

}  // namespace ingot::cli

// The flags that set the compiler's Options, in the groups that commands take them in.
#pragma once

#include "cli/options/flags.h"
#include "cli/options/option_table.h"

namespace ingot::cli {

void add_target(OptionTable& table, Invocation& call, bool has_reference, const char* help);
void add_model_flags(OptionTable& table, Flags& flags);
/// Precision, passes, samples and the quantizer, whose group stays open.
void add_compiler_flags(OptionTable& table, compiler::Options& options);
/// Those that the targets declare, up to and including the stage `last`.
void add_target_options(OptionTable& table, Invocation& call, compiler::TargetOption::Stage last);
void add_route_flags(OptionTable& table, compiler::RouteOptions& options);

/// Sets what depends on all the settings together, or on where they came from.
void complete_options(Flags& flags);

}  // namespace ingot::cli

// Joins the TOSA back end to the commands.
#pragma once

#include "backends/tosa/compile.h"
#include "cli/commands.h"
#include "cli/contract.h"

namespace ingot::cli {

tosa::Settings tosa_settings(const std::string& target, const TargetFlags& flags);

/// Returns the file's bytes, and completes the contract.
std::string compile_for_tosa(const Module& module, const std::string& target, const TargetFlags& flags,
                             PassManager& passes, Json& contract);

/// Adds "obstacles", and if there are any "cut": the last values that can be computed without them.
void add_tosa_obstacles(Json& contract, const InspectFlags& flags, const Module& module);

}  // namespace ingot::cli

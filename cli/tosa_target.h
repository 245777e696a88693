// Joins the TOSA back end to the commands.
#pragma once

#include "backends/tosa/compile.h"
#include "cli/commands.h"
#include "cli/contract.h"
#include "cli/quantizer.h"

namespace ingot::cli {

tosa::Settings tosa_settings(const BuildFlags& flags);

struct TosaGraph {
  std::string bytes;
  tosa::Ports ports;
  /// Why it is not accurate enough, if it is not.
  std::string rejection;
};
/// Adds the graph's ports and statistics to the contract.
TosaGraph compile_for_tosa(const Module& module, const BuildFlags& flags, const SampleSource& samples,
                           PassManager& passes, Json& contract);

/// The nodes that cannot be lowered, each with its reason.
std::vector<tosa::Obstacle> tosa_obstacles(const BuildFlags& flags, const Module& module);
/// Of an ONNX model, the last values that can be computed without them.
Strings cut_before(const BuildFlags& flags, const std::vector<tosa::Obstacle>& obstacles);

}  // namespace ingot::cli

// From a model to what a target makes of it, in memory. Every command that compiles goes through this.
#pragma once

#include "cli/contract.h"
#include "cli/driver.h"
#include "core/quant/samples.h"

namespace ingot::cli {

struct Build {
  /// Without hashes, until add_identity().
  Json contract;
  /// The source with its route, which is what --target json writes.
  Module module;
  std::optional<cpu::Compiled> compiled;
  std::string tosa;
  /// Why a lossy result is not accurate enough to be used, if it is not.
  std::string rejection;
};

/// Without a target it only plans the route. `samples` stand in for a --calibrate that is not given.
Build build(const BuildFlags& flags, const Source& source, PassManager& passes,
            const quant::Samples* samples = nullptr);

/// Adds the hashes and the settings, which are the same wherever the files lie.
void add_identity(Json& contract, const BuildFlags& flags, const Source& source);
/// Adds what an artifact cannot hold, because it differs from one compile to the next.
void add_circumstances(Json& contract, const BuildFlags& flags, const PassManager& passes, double milliseconds);

/// Returns a few words on what is in it.
std::string write_artifact(const std::string& path, const Build& built, const BuildFlags& flags);

}  // namespace ingot::cli

// Describes an artifact as it is, or a model as it would be compiled.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// The times of a compile. They differ from one to the next, so no artifact holds them.
struct CompileTimes {
  double total_ms = 0;
  /// For each of the contract's passes.
  std::vector<double> pass_ms;
};

CompileTimes times_of(const PassManager& passes, double total_ms);

struct Inspection {
  /// It has no program, and a plan only if it has instructions.
  Artifact artifact;

  // The rest is for a model.
  std::optional<CompileTimes> times = {};
  /// Set if the target looks for them. If it finds any, the contract describes only the model.
  std::optional<std::vector<Obstacle>> obstacles = {};
  /// Where to cut the model before the obstacles, as names for ImportOptions::outputs.
  std::optional<Strings> cut = {};
  /// Set if the model cannot even be read for the target. The contract then has only what its file declares.
  std::optional<Error> refusal = {};

  [[nodiscard]] bool is_blocked() const { return refusal || (obstacles && !obstacles->empty()); }
};

/// Whether inspect() takes the file as an artifact. One that is also a model counts as that for another target.
bool is_inspected_as_artifact(const InputFile& file, const std::string& target, const Registry& registry);

Inspection inspect(const InputFile& file, const Options& options, const Context& context);

/// Nothing for an artifact.
std::optional<Outline> outline(const InputFile& file, const Options& options, const Context& context);

}  // namespace ingot::compiler

// Runs a module on a target by way of its artifact, as a user would.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::workbench {

struct Trial {
  /// The file that the modules come from.
  const compiler::InputFile& file;
  /// They name a target.
  const compiler::Options& options;
  const compiler::Context& context;

  [[nodiscard]] const compiler::TargetInfo& target() const { return context.registry.target(options.target).info(); }

  /// The inputs also calibrate the module, unless the options name samples.
  Tensors run(const Module& module, const Tensors& inputs, PassManager& passes) const;
};

}  // namespace ingot::workbench

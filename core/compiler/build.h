// From a model to what a target makes of it, in memory. Everything that compiles goes through this.
#pragma once

#include "core/compiler/accuracy.h"
#include "core/compiler/source.h"

namespace ingot::compiler {

struct Build {
  /// Without the hashes of the model and the options, until add_hashes().
  Contract contract;
  /// Null without a target.
  std::unique_ptr<Lowered> lowered;
  /// A result with a rejection must not be used.
  Verdict verdict;

  /// Throws the rejection, if there is one, as a failed check.
  void require_accepted() const;
};

/// Without a target it only plans the route. `stand_in` are samples to use if the options name none; the caller then
/// judges the result.
Build build(const Source& source, const Options& options, PassManager& passes, const Context& context,
            const quant::Samples* stand_in = nullptr);

/// The whole of a compile: reads the model, builds it, and writes the artifact. Throws if it is not accurate enough.
Contract compile(const std::string& model, const std::string& output, const Options& options, const Context& context);

}  // namespace ingot::compiler

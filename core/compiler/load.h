// Makes any file ready to run: opens an artifact, or compiles a model for this machine.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// A model keeps its dynamic sizes. The result has a program.
Artifact load(const InputFile& file, const Options& options, const Context& context);

/// An artifact with the inputs to run it on, in the order of its signature.
struct PreparedRun {
  Artifact artifact;
  Tensors inputs;
};

/// Reads a run's inputs. It is called once it is known which pixels an image file should give.
using InputReader = std::function<NamedTensors(const route::ImageRequest&)>;

enum class MissingInputs { refuse, make_up };

/// Like load(), but a model is compiled for exactly these inputs, so it needs no bounds on their sizes.
PreparedRun prepare_run(const InputFile& file, const Options& options, const InputReader& read_inputs,
                        MissingInputs missing, const Context& context);

struct RunOutputs {
  Tensors tensors;
  Strings names;
  /// As in RunResult.
  std::string timing;
};

/// With `unpacks`, outputs that the artifact packs into one tensor are given one by one.
RunOutputs run(const PreparedRun& prepared, const RunOptions& options, bool unpacks);

}  // namespace ingot::compiler

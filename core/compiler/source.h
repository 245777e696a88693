// The first stage: a file to a module.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// A model as the options want it read, and the stages to put around it.
struct Source {
  InputFile file;
  ImportedModel imported;
  /// As they came out, with the bounds of batch and tokens as dims.
  ImportOptions import_options = {};
  route::Request request = {};
  /// The request's stages are left out.
  bool infer_only = false;
};

/// The tensors of a run that is to follow.
struct GivenInputs {
  NamedTensors tensors;
  bool are_all = true;
};

/// Checks the options, and refuses an artifact. With inputs, the model is imported for exactly those.
Source read_source(const InputFile& file, const Options& options, const route::Request& request, const Context& context,
                   const GivenInputs& given = {});

}  // namespace ingot::compiler

// Gives an ONNX decoder the interface of a language model.
#pragma once

#include "core/passes/kept_state.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {

/// Whether it takes token ids and a cache.
bool is_decoder(const GraphDef& graph);

/// Makes each of a decoder's inputs from one list of tokens, for one sequence without padding.
class DecoderInputs {
 public:
  /// `context` is the most tokens that it holds.
  DecoderInputs(ModelState& state, const ImportOptions& options, int64_t context);

  Val make(const ValueDef& input);
  /// The imported module, with its caches inside.
  [[nodiscard]] Module finish(const Module& module) const;

 private:
  Val cache(const ValueDef& input, DType dtype);

  ModelState& state_;
  const ImportOptions& options_;
  int64_t context_;
  Dim past_;
  Val tokens_;
};

}  // namespace ingot::onnx_import

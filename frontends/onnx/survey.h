// Imports as much of a model as it can, to learn the types of its values and all that stands in the way.
#pragma once

#include <unordered_map>

#include "core/compiler/obstacle.h"
#include "core/ir/import.h"
#include "frontends/onnx/model.h"

namespace ingot::onnx_import {

struct Survey {
  /// Of each output of the nodes that were reached.
  std::unordered_map<const NodeDef*, std::vector<std::string>> types;
  std::vector<compiler::Obstacle> obstacles;
};

Survey survey(const ModelDef& model, const ImportOptions& options);

}  // namespace ingot::onnx_import

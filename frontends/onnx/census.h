// Finds every operator that has no importer, so that one message can list them.
#pragma once

#include "frontends/onnx/model.h"

namespace ingot::onnx_import {

/// The nodes of each, among those that `outputs` need.
using MissingOperators = std::map<std::string, std::vector<const NodeDef*>>;

MissingOperators missing_operators(const ModelDef& model, const std::vector<std::string>& outputs);
void refuse_missing(const MissingOperators& missing);

}  // namespace ingot::onnx_import

// The JSON model format. docs/json-models.md describes it.
#pragma once

#include "core/ir/import.h"

namespace ingot::json {

inline constexpr int kModelFormat = 1;

/// Opens a file of weights that a model names.
using WeightReader = std::function<Bindings(const std::string& path)>;

/// For a weight that the model names without values, `options.rebind` is called with a null binding.
Imported import_file(const std::string& path, const ImportOptions& options, const WeightReader& read_weights);

/// Where write_model() puts the weights that are too large to stand in the text.
std::string weights_path(const std::string& model_path);
/// Reading the file back gives the same program and weights. Existing files are replaced only once both new ones are
/// complete.
void write_model(const std::string& path, const Module& module);

}  // namespace ingot::json

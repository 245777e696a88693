// Tells the files of write_model() from those that people wrote or changed.
#pragma once

#include "frontends/json/model.h"

namespace ingot::json {

/// Whether the file is, byte for byte, as write_model() left it.
bool is_as_written(const std::string& path);
/// Whether write_model() wrote the file at weights_path(`model_path`).
bool are_weights_as_written(const std::string& model_path);

}  // namespace ingot::json

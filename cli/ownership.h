// What the file is that stands where a command is about to write.
#pragma once

#include <string>

namespace ingot::cli {

/// What a file is to a compile.
enum class Role { tape, native, tosa, contract, json_model, json_weights, source, source_weights };

/// Whether Ingot wrote the file at `path` in that role. `principal` is the file that it belongs to, such as the JSON
/// model that its weights are for.
bool was_written_as(Role role, const std::string& path, const std::string& principal);

/// Whether the file is a model or an artifact, or may be a part of one. Pages and reports are text, and these are not,
/// but for JSON models and the contracts of TOSA files.
bool may_belong_to_a_model(const std::string& path);

}  // namespace ingot::cli

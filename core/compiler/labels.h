#pragma once

#include <string>
#include <vector>

namespace ingot::compiler {

/// The names of classes: one a line, a JSON list, or a JSON object by index, alone or as a model config's `id2label`.
std::vector<std::string> read_labels(const std::string& path);

}  // namespace ingot::compiler

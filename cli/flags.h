#pragma once

#include "cli/commands.h"
#include "core/ir/import.h"

namespace ingot::cli {

/// Parses the flags, and reads the files that --const names.
ImportOptions import_options(const ModelFlags& flags);

/// Refuses flags that only a model takes.
void refuse_model_flags(const ModelFlags& flags, const std::string& artifact);

}  // namespace ingot::cli

// What a command writes may replace nothing that it reads.
#pragma once

#include "cli/commands.h"

namespace ingot::cli {

/// The model or artifact, then `more`, then what the flags name. A folder of samples is listed with its files.
Strings files_read(const BuildFlags& flags, const Strings& more);

/// Empty names are passed over.
void refuse_overwriting(const Strings& written, const Strings& read);

/// Makes its folder, too.
void write_report(const std::string& path, std::string_view text);

}  // namespace ingot::cli

// What a command writes may replace nothing that it reads, and a report may replace no model.
#pragma once

#include <cstdio>

#include "cli/commands.h"

namespace ingot::cli {

/// The model or artifact, then `more`, then what the flags name. A folder of samples is listed with its files.
Strings files_read(const BuildFlags& flags, const Strings& more);

/// `reports` are pages, traces and the like. Empty names are passed over.
void refuse_overwriting(const Strings& reports, const Strings& read, const Strings& artifacts = {});

/// Makes its folder, too.
void write_report(const std::string& path, std::string_view text);

/// Where a command prints its results: stdout, or stderr if one of its reports goes to stdout.
std::FILE* results_beside(const Strings& reports);

}  // namespace ingot::cli

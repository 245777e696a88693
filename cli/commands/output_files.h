// What a command writes may replace nothing that it reads, and a report may replace no model.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::cli {

/// `reports` are pages, traces and the like. Empty names are passed over.
void refuse_overwriting(const Strings& reports, const Strings& read, const compiler::Registry& registry,
                        const Strings& artifacts = {});

/// Makes its folder, too.
void write_report(const std::string& path, std::string_view text);

/// Whether one of them goes to stdout, so that a command must print its results elsewhere.
bool take_stdout(const Strings& reports);

}  // namespace ingot::cli

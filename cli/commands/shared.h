// Steps that several commands take.
#pragma once

#include "cli/commands/commands.h"
#include "core/compiler/load.h"

namespace ingot::cli {

/// The model or artifact, then `more`, then what the flags name.
Strings files_read(const Invocation& call, Strings more);

/// Opens the invocation's file, and reads the files of --input for it.
compiler::PreparedRun prepare_run(const Invocation& call, const Strings& inputs, compiler::MissingInputs missing);

/// The options, for a command whose page shows each node's error wherever that can be measured.
compiler::Options with_node_errors(compiler::Options options, const compiler::Registry& registry);

/// `limit` is --max-arena. Logs it if so.
bool exceeds_arena(const Invocation& call, int64_t bytes, std::optional<int64_t> limit);

}  // namespace ingot::cli

#pragma once

#include "backends/native/stored.h"
#include "core/compiler/program.h"

namespace ingot::native {

/// Runs the executable at `path` in a process of its own, with tensors passed through files. Refuses a library.
std::unique_ptr<compiler::Program> executable_program(const std::string& path, const Stored& stored);

}  // namespace ingot::native

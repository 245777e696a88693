#pragma once

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/session.h"
#include "cli/commands.h"

namespace ingot::cli {

/// A tape, or a model compiled in memory, ready to run in this process.
struct Loaded {
  std::unique_ptr<cpu::Interpreter> interpreter;
  std::unique_ptr<cpu::Session> session;
  std::vector<Tensor> inputs;
  int threads = 1;
};

/// With `make_up_inputs`, those that the flags do not give are made up.
Loaded load(const RunFlags& flags, bool make_up_inputs = false);

Strings names_of(const std::vector<cpu::PortInfo>& ports);

}  // namespace ingot::cli

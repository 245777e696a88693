#pragma once

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/run_io.h"
#include "cli/commands.h"
#include "cli/contract.h"

namespace ingot::cli {

/// An artifact, or a model compiled in memory, with the inputs to run it on.
struct Loaded {
  Json contract;
  /// Null for an executable, which runs in a process of its own.
  std::unique_ptr<cpu::Interpreter> interpreter;
  cpu::Plan plan;
  std::vector<Tensor> inputs;
  int threads = 1;
};

/// With `make_up_inputs`, those that the flags do not give are made up.
Loaded load(const BuildFlags& flags, const RunFlags& own, bool make_up_inputs);

/// Refuses a route that the flags ask for, where the artifact has another compiled in.
void require_same_route(const BuildFlags& flags, const Json& contract);

/// The size that a made-up input has along this dimension.
int64_t made_up_size(const cpu::Plan& plan, const cpu::SymbolInfo& symbol);

Strings names_of(const std::vector<cpu::PortInfo>& ports);

}  // namespace ingot::cli

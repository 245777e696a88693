// How generated firmware reaches its NPU.
#pragma once

#include "backends/cpu/library/instance.h"

namespace ingot::cpu {

/// The firmware's entry points define it, to call the user's function. It returns 0 if the graph has run.
int run_on_device(int graph, const Span* inputs, const Span* outputs);

inline bool call_device(Machine& machine, int graph, const Span* inputs, const Span* outputs) {
  const int status = run_on_device(graph, inputs, outputs);
  if (status != 0) machine.new_error() << "the NPU failed on graph " << graph << ", with status " << status;
  return status == 0;
}

}  // namespace ingot::cpu

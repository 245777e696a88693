#pragma once

#include "backends/cpu/kernels/work.h"

namespace ingot::cpu {

/// Below about this many cycles, handing work to another core costs more than it saves.
inline constexpr int64_t kSharedCost = 12000;

struct Call {
  int64_t instruction;
  KernelFunction function;
  const void* context;
  Operands operands;
  int64_t items, cost;
  /// What each thread needs. The machine provides it: one thread's after another's, this many bytes apart.
  int64_t scratch_bytes = 0;
  char* scratch = nullptr;
  int64_t most_parts = 1;
  /// Of a chain: how many of the instructions after it it runs.
  int64_t stages = 0;
};

/// A hook that runs kernel calls, to thread or to time them. It returns false if an index was out of range.
struct Launcher {
  bool (*run)(void* owner, const Call& call) = nullptr;
  void* owner = nullptr;
  /// If set, it is given each band of each stage of a chain to run, on the thread that has the band.
  void (*run_stage)(void* owner, const Call& stage, Work& work) = nullptr;
};

}  // namespace ingot::cpu

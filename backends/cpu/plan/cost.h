// What a plan's instructions compute and move, for profiles.
#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

struct Cost {
  /// The operations of the direct product, and those that the kernel executes, which are fewer under Winograd.
  double operations = 0, executed = 0;
  /// Every byte that it reads or writes, counted once.
  double weight_bytes = 0, activation_bytes = 0;
  bool is_integer = false;
};

/// Of one call. `sizes` has a value for each slot of the plan.
Cost cost_of(const Plan& plan, const Instruction& instruction, const Ints& sizes);

/// The buffer that an instruction writes, or kNoBuffer; and those that it reads.
int64_t written_buffer(const Instruction& instruction);
/// The same, and the further results of its program.
Ints written_buffers(const Instruction& instruction);
Ints read_buffers(const Instruction& instruction);

}  // namespace ingot::cpu

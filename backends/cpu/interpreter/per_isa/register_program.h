// The quick way to interpret an elementwise program: a few vectors stay in registers from one step to the next.
// It covers the common steps on 32-bit lanes. run_program() takes every other program.
#pragma once

#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

class RegisterProgram {
 public:
  explicit RegisterProgram(const BoundProgram& program);

  /// Returns false, having done nothing, if it does not support the program or the tile.
  bool run(const Tile& tile) const;

 private:
  /// There are two sets of registers: `value`, which steps work on, and `other`, for a second operand.
  struct Action {
    uint8_t code;
    /// A stream, or the step whose value is saved.
    uint8_t index;
    std::array<float, 5> constants;
  };

  void add(int code, int index = 0, uint64_t constant = 0);
  void fetch(int step, bool is_other);
  void translate(int step);
  /// Merges sequences of actions that have a combined opcode, to save dispatches.
  void shorten();

  const BoundProgram& program_;
  Action actions_[6 * kMaxSteps + 1];
  int count_ = 0;
  /// The step whose result is in `value`.
  int held_ = -1;
  bool is_covered_ = true;
};

}  // namespace ingot::cpu::INGOT_ISA

// The quick way to interpret an elementwise program: a few vectors stay in registers from one step to the next.
// It covers the common steps on 32-bit lanes. run_program() takes every other program.
#pragma once

#include "backends/cpu/kernels/program.h"

#define INGOT_REGISTER_ELEMENTS(X) X(f32) X(bf16) X(u8) X(i8)
#define INGOT_REGISTER_UNARY(X) X(round) X(sigmoid) X(tanh) X(silu) X(gelu) X(gelu_tanh)
#define INGOT_REGISTER_ARITHMETIC(X) X(add) X(sub) X(mul) X(div)
#define INGOT_REGISTER_BINARY(X) INGOT_REGISTER_ARITHMETIC(X) X(min) X(max) X(max_number)

namespace ingot::cpu {

/// The kernel's sums are read as one more stream.
inline constexpr int kProductStream = kMaxStreams;

/// There are two sets of registers: `value`, which actions work on, and `other`, for a second operand.
struct RegisterAction {
  // clang-format off
  enum Code : uint8_t {
    kEnd, kSave, kSaveOther, kRestore, kRestoreOther, kRepeat, kRepeatOther,
    kToFloat, kToInteger, kNarrowU8, kNarrowI8, kNarrowBf16, kAddIntegers, kSubIntegers,
    kAtLeast, kAtMost, kLess, kLessOrEqual, kSelect,
    // Each of these stands for several steps.
    kQuantize, kDequantize, kScaleAndShift, kRamp, kRoundTrip, kLeak,
#define X(type) kLoad_##type, kLoadOther_##type, kStore_##type,
    INGOT_REGISTER_ELEMENTS(X)
#undef X
#define X(op) k_##op,
    INGOT_REGISTER_UNARY(X)
#undef X
#define X(op) k_##op, kConstant_##op,
    INGOT_REGISTER_BINARY(X)
#undef X
#define X(op) kStream_##op,
    INGOT_REGISTER_ARITHMETIC(X)
#undef X
    kUncovered
  };
  // clang-format on

  Code code;
  /// A stream, or the step whose value is saved.
  uint8_t index;
  float constants[5];
};

struct RegisterProgram {
  /// Up to a kEnd. Null if the program is not covered.
  const RegisterAction* actions = nullptr;
  /// Of each stream's elements; 0 for a stream that no step uses.
  uint8_t element_bytes[kMaxStreams] = {};
  /// A bit for each stream that may have the same element in all columns.
  uint8_t may_repeat = 0;
};

}  // namespace ingot::cpu

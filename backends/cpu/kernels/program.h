// Elementwise programs: a fused chain as a list of steps, each of which makes one value.
#pragma once

#include <cstdint>

#include "core/base/dtype.h"

// Named as in the IR, which lacks two: `silu` is x × sigmoid(x), and `max_number` a `max` that drops a NaN on its left.
// Those from `exp` to `gelu_tanh` take only floats, and those from `add` to `le` take two operands.
// clang-format off
#define INGOT_OPCODES(X) \
  X(load) X(store) X(constant) X(product) X(convert) X(narrow) X(select) X(neg) X(abs) X(exp) X(log) X(sqrt) \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) \
  X(sigmoid) X(floor) X(ceil) X(round) X(silu) X(gelu) X(gelu_tanh) X(clz) X(add) X(sub) X(mul) X(div) X(rem) X(pow) \
  X(min) X(max) X(max_number) X(bit_and) X(bit_or) X(bit_xor) X(shl) X(shr) X(eq) X(lt) X(le)
// clang-format on

namespace ingot::cpu {

enum class Opcode : uint8_t {
#define X(name) name,
  INGOT_OPCODES(X)
#undef X
};

#define X(name) #name,
inline constexpr const char* kOpcodeNames[] = {INGOT_OPCODES(X)};
#undef X
inline constexpr int kOpcodeCount = sizeof kOpcodeNames / sizeof kOpcodeNames[0];

/// The type that an element is computed in. `narrow` rounds or wraps a lane to the element's own type.
constexpr DType lane_of(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f64 ? dtype : DType::f32;
  if (dtype == DType::u32) return DType::i64;
  return size_of(dtype) == 8 ? dtype : DType::i32;
}

constexpr bool is_comparison(Opcode opcode) {
  return opcode == Opcode::eq || opcode == Opcode::lt || opcode == Opcode::le;
}

/// How many earlier steps a step reads.
constexpr int arity(Opcode opcode) {
  if (opcode == Opcode::load || opcode == Opcode::constant || opcode == Opcode::product) return 0;
  if (opcode == Opcode::select) return 3;
  return opcode >= Opcode::add && opcode <= Opcode::le ? 2 : 1;
}

struct Step {
  Opcode opcode;
  DType dtype;  // of the element in memory for load, store and narrow; else of the lanes computed in
  uint8_t operands[3];
  uint64_t immediate;  // a constant's lane, as bits; for load and store, the stream
};

/// The lanes that hold a step's value.
constexpr DType result_lane(const Step& step) { return is_comparison(step.opcode) ? DType::i32 : lane_of(step.dtype); }

/// Whether a program only copies stream 1 to stream 0, in elements that transpose.h has code for.
constexpr bool is_plain_copy(const Step* steps, int64_t count) {
  return count == 2 && steps[0].opcode == Opcode::load && steps[0].immediate == 1 && steps[1].opcode == Opcode::store &&
         steps[1].immediate == 0 && steps[1].dtype == steps[0].dtype &&
         (steps[0].dtype == DType::i32 || steps[0].dtype == DType::u8);
}

/// Whether one of two streams is contiguous along the rows and the other along the columns.
constexpr bool are_crossed(int64_t row_stride, int64_t column_stride, int64_t other_row_stride,
                           int64_t other_column_stride) {
  return (column_stride == 1 && other_row_stride == 1 && other_column_stride > 1) ||
         (row_stride == 1 && other_column_stride == 1 && column_stride > 1);
}

inline constexpr int kMaxSteps = 96;
inline constexpr int kMaxStreams = 8;

/// A rectangle of a program's space. After a conv or matmul, `product` holds its sums, as f32 or i32.
struct Tile {
  int64_t outer, row, rows, column, columns;
  const void* product;
  int64_t product_stride;
};

}  // namespace ingot::cpu

#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// Rows of an input times at most kBlockColumns columns of packed weights. Sums are f32, or i32 for u8 × i8.
struct Block {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t taps = 1;
  int64_t steps = 0;  // for each tap; a step is 4 bytes of a row

  /// All strides count bytes. Rows are `input + row × input_stride`, or else `pointers[tap × pointer_stride + row] +
  /// input_offset`.
  const char* input = nullptr;
  int64_t input_stride = 0;
  const char* const* pointers = nullptr;
  int64_t pointer_stride = 0;
  int64_t input_offset = 0;
  /// If set, a row of zeros. A tap for which all rows of a tile point to it is skipped.
  const char* zeros = nullptr;

  const char* weights = nullptr;
  int64_t panel_stride = 0;
  /// The weights of the block that comes next, with the same panel stride, to be fetched meanwhile.
  const char* next_weights = nullptr;

  /// What each column's sums start from; null for zeros.
  const char* bias = nullptr;
  /// If set, the sums of the steps before these, in rows of kBlockColumns. They are added at the end.
  const char* earlier_sums = nullptr;
  /// For f32: added at the end, before clamping. It has the result's stride.
  const char* residual = nullptr;
  /// If set, a factor for each column, and then a term. Integer sums are then clamped too, and requantized to u8.
  const float* scales = nullptr;
  const float* shifts = nullptr;
  int32_t zero_point = 0;
  float low = -kInfinity;
  float high = kInfinity;
  char* result = nullptr;
  int64_t result_stride = 0;
  /// Whether the result, or the residual if there is one, is worth prefetching.
  bool is_result_far = false;

  /// The same product on this many sets of operands, which lie these many bytes apart.
  int64_t repeats = 1;
  int64_t input_step = 0, weights_step = 0, result_step = 0;
};

}  // namespace ingot::cpu::INGOT_ISA

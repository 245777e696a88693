// One head at a time, a few queries at a time, so that the scores never leave the cache.
#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/softmax.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

INGOT_INLINE void pack_matrix(const PackParams<int64_t>& p, const char* matrix, char* to) {
  for (int64_t panel = 0; panel < p.work(); ++panel) pack_panel(p, matrix, panel, to + panel * p.steps() * kCacheLine);
}

/// Whether a row whose softmax is NaN is replaced by zeros.
bool gives_zeros(const AttentionParams<int64_t>& p, Operands at, int64_t mask_row) {
  if (p.zero_masked_rows != kZeroMaskedRows || p.has_mask == 0) return p.zero_masked_rows == kZeroNanRows;
  for (int64_t key = 0; key < p.keys; ++key) {
    if (as<float>(at[4])[mask_row + key] != -kInfinity) return false;
  }
  return true;
}

}  // namespace

void attention(const AttentionParams<int64_t>& p, Operands at, Work& work) {
  char* keys = work.scratch;
  char* values = keys + packed_bytes(p.depth, p.keys);
  char* scores = values + packed_bytes(p.keys, p.value_depth);
  const int64_t score_stride = round_up(p.keys, kPanelColumns) * 4;
  const int64_t result_stride = p.heads() * p.value_depth * 4;
  const int64_t blocks = ceil_div(p.queries, kAttentionRows);
  const Floats scale = splat(float_from_bits(p.scale));
  int64_t packed = -1;
  for (int64_t item; work.next(item);) {
    const int64_t batch = item / blocks / p.heads();
    const int64_t head = item / blocks % p.heads();
    const int64_t first = item % blocks * kAttentionRows;
    const int64_t rows = min(kAttentionRows, p.queries - first);
    if (const int64_t key_head = head / p.group; packed != batch * p.key_heads + key_head) {
      packed = batch * p.key_heads + key_head;
      pack_matrix({.element_size = 4,
                   .depth = p.depth,
                   .columns = p.keys,
                   .depth_stride = p.k_column,
                   .column_stride = p.k_row},
                  at[2] + (batch * p.k_batch + key_head * p.k_head) * 4, keys);
      pack_matrix({.element_size = 4,
                   .depth = p.keys,
                   .columns = p.value_depth,
                   .depth_stride = p.v_row,
                   .column_stride = p.v_column},
                  at[3] + (batch * p.v_batch + key_head * p.v_head) * 4, values);
    }
    multiply_across({.rows = rows,
                     .columns = p.keys,
                     .steps = p.depth,
                     .input = at[1] + (batch * p.q_batch + head * p.q_head + first * p.q_row) * 4,
                     .input_stride = p.q_row * 4,
                     .weights = keys,
                     .panel_stride = p.depth * kCacheLine,
                     .result = scores,
                     .result_stride = score_stride});
    float sums[kAttentionRows];
    for (int64_t row = 0; row < rows; ++row) {
      auto* line = as<float>(scores + row * score_stride);
      const int64_t mask_row = batch * p.mask_batch + head * p.mask_head + (first + row) * p.mask_row;
      sums[row] = exponentiate_row<true>(line, p.keys, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        const Floats scaled = load(line + i, count) * scale;
        return p.has_mask != 0 ? scaled + load(as<float>(at[4]) + mask_row + i, count) : scaled;
      });
      if (p.keys == 0 || (__builtin_isnan(sums[row]) && gives_zeros(p, at, mask_row))) {
        __builtin_memset(line, 0, score_stride);
        sums[row] = 1;
      }
    }
    char* result = at[0] + (batch * p.queries + first) * result_stride + head * p.value_depth * 4;
    multiply_across({.rows = rows,
                     .columns = p.value_depth,
                     .steps = p.keys,
                     .input = scores,
                     .input_stride = score_stride,
                     .weights = values,
                     .panel_stride = p.keys * kCacheLine,
                     .result = result,
                     .result_stride = result_stride});
    for (int64_t row = 0; row < rows; ++row)
      scale_row(as<float>(result + row * result_stride), p.value_depth, 1 / sums[row]);
  }
}

}  // namespace ingot::cpu::INGOT_ISA

// The query heads that share a key head are rows of one product, so the cache is read once for all of them.
#include "backends/cpu/kernels/cached_attention.h"

#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/softmax.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

INGOT_INLINE void copy_scaled(const float* from, int64_t length, float factor, float* to) {
  for_each_vector(length,
                  [&](int64_t i, int64_t count) INGOT_LAMBDA { store(to + i, load(from + i, count) * factor, count); });
}

}  // namespace

void cached_attention(const CachedAttentionParams<int64_t>& p, Operands at, Work& work) {
  const CacheLayout<int64_t> cache = p.cache();
  char* scores = work.scratch;
  char* queries = scores + packed_bytes<int64_t>(kAttentionRows, p.past + p.tokens);
  char* mixed = queries + kAttentionRows * p.depth * 4;
  const int64_t blocks = ceil_div(p.tokens * p.group, kAttentionRows);
  const auto newest_key = [&](int64_t row) { return p.past + row / p.group; };
  const auto oldest_key = [&](int64_t row) { return max(newest_key(row) + 1 - max(p.window, 1), 0); };

  for (int64_t item; work.next(item);) {
    const int64_t head = item / blocks;
    const int64_t first = item % blocks * kAttentionRows;
    const int64_t rows = min(kAttentionRows, p.tokens * p.group - first);
    const int64_t begin = oldest_key(first) / kPanelColumns * kPanelColumns;
    const int64_t keys = newest_key(first + rows - 1) + 1 - begin;
    const int64_t score_stride = round_up(keys, kPanelColumns) * 4;
    const char* head_cache = at[2] + head * cache.head_bytes();
    const auto place = [&](int64_t row) { return (row / p.group * p.key_heads + head) * p.group + row % p.group; };

    for (int64_t r = 0; r < rows; ++r) {
      copy_scaled(as<float>(at[1]) + place(first + r) * p.depth, p.depth, float_from_bits(p.scale),
                  as<float>(queries) + r * p.depth);
    }
    multiply_across({.rows = rows,
                     .columns = keys,
                     .steps = p.depth,
                     .input = queries,
                     .input_stride = p.depth * 4,
                     .weights = head_cache + packed_bytes(p.depth, begin),
                     .panel_stride = p.depth * kCacheLine,
                     .result = scores,
                     .result_stride = score_stride});
    float sums[kAttentionRows];
    for (int64_t r = 0; r < rows; ++r) {
      auto* line = as<float>(scores + r * score_stride);
      const int64_t from = oldest_key(first + r) - begin;
      const int64_t to = newest_key(first + r) + 1 - begin;
      sums[r] = exponentiate_row(line + from, to - from,
                                 [&](int64_t i, int64_t count) INGOT_LAMBDA { return load(line + from + i, count); });
      for (int64_t i = 0; i < from; ++i) line[i] = 0;
      for (int64_t i = to; i < keys; ++i) line[i] = 0;
    }
    multiply_across({.rows = rows,
                     .columns = p.value_depth,
                     .steps = keys,
                     .input = scores,
                     .input_stride = score_stride,
                     .weights = head_cache + cache.key_bytes() + begin * kCacheLine,
                     .panel_stride = cache.value_panel_bytes(),
                     .result = mixed,
                     .result_stride = p.value_depth * 4});
    for (int64_t r = 0; r < rows; ++r) {
      copy_scaled(as<float>(mixed) + r * p.value_depth, p.value_depth, 1 / sums[r],
                  as<float>(at[0]) + place(first + r) * p.value_depth);
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA

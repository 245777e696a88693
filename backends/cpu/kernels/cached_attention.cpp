// The query heads that share a key head are rows of one product, so the cache is read once for all of them. Keys come a
// stretch at a time, and the softmax is kept up to date as they do.
#include "backends/cpu/kernels/cached_attention.h"

#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/softmax.h"
#include "backends/cpu/kernels/stream.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

/// A few rows soon use up what has been widened for them, so it had better fit the L1 cache.
constexpr int64_t kFewQueries = 12, kShortStretch = 64;

INGOT_INLINE void copy_scaled(const float* from, int64_t length, float factor, float* to) {
  for_each_vector(length,
                  [&](int64_t i, int64_t count) INGOT_LAMBDA { store(to + i, load(from + i, count) * factor, count); });
}

/// `count` is a multiple of kPanelColumns. Meanwhile it fetches as much from `ahead` bytes further on.
INGOT_INLINE void widen_halves(const char* from, int64_t count, float* to, int64_t ahead) {
  for (int64_t i = 0; i < count; i += kPanelColumns) {
    __builtin_prefetch(from + ahead + 2 * i, 0, 2);
    INGOT_UNROLL for (int lane = 0; lane < kPanelColumns; lane += kWidth)
        store(to + i + lane, decode<DType::f16>(load(as<uint16_t>(from) + i + lane)));
  }
}

/// The keys from `begin` to `end`, and their values, as f32 panels.
struct KeyStretch {
  int64_t begin, end;
  const char *keys, *values;
  int64_t value_panel_bytes;
};

/// One work item: some rows of one key head. A row is a token's query in one of the heads of the group.
class CausalBlock {
 public:
  CausalBlock(const CachedAttentionParams<int64_t>& p, Operands at, char* scratch, int64_t head, int64_t first)
      : p_(p),
        at_(at),
        cache_(cache_of(p)),
        head_(head),
        first_(first),
        rows_(min(kCausalRows, p.tokens * p.group - first)),
        keys_(as<float>(scratch)),
        values_(keys_ + p.key_floats()),
        scores_(values_ + p.value_floats()),
        mixed_(scores_ + kAttentionRows * kPageTokens),
        queries_(mixed_ + kCausalRows * p.value_depth) {}

  void run() {
    for (int64_t row = 0; row < rows_; ++row) {
      copy_scaled(as<float>(at_[1]) + place(row) * p_.depth, p_.depth, float_from_bits(p_.scale),
                  queries_ + row * p_.depth);
      largest_[row] = p_.has_sinks != 0 ? as<float>(at_[3])[place(row) % (p_.key_heads * p_.group)] : -kInfinity;
      sums_[row] = p_.has_sinks != 0 ? 1 : 0;
    }
    __builtin_memset(mixed_, 0, rows_ * p_.value_depth * 4);
    const int64_t length = rows_ <= kFewQueries && p_.is_half != 0 ? kShortStretch : kPageTokens;
    for (int64_t begin = oldest_key(0) / kPanelColumns * kPanelColumns, end = 0; begin < keys_end(rows_ - 1);
         begin = end) {
      end = min(round_up(begin + 1, length), keys_end(rows_ - 1));
      const KeyStretch stretch = read(begin, end);
      for (int64_t row = 0; row < rows_; row += kAttentionRows) attend(stretch, row, min(kAttentionRows, rows_ - row));
    }
    for (int64_t row = 0; row < rows_; ++row) {
      copy_scaled(mixed_ + row * p_.value_depth, p_.value_depth, 1 / sums_[row],
                  as<float>(at_[0]) + place(row) * p_.value_depth);
    }
  }

 private:
  [[nodiscard]] int64_t keys_end(int64_t row) const { return p_.past + (first_ + row) / p_.group + 1; }
  [[nodiscard]] int64_t oldest_key(int64_t row) const { return max(keys_end(row) - max(p_.window, 1), 0); }
  /// The row's index among all tokens and heads.
  [[nodiscard]] int64_t place(int64_t row) const {
    return ((first_ + row) / p_.group * p_.key_heads + head_) * p_.group + (first_ + row) % p_.group;
  }

  /// As the cache holds them.
  [[nodiscard]] KeyStretch stored(int64_t begin, int64_t end, int64_t head) const {
    const char* page = at_[2] + cache_.head_start(begin, head);
    const int64_t within = begin % cache_.page_tokens;
    return {begin, end, page + within / kPanelColumns * p_.depth * cache_.line_bytes(),
            page + cache_.key_bytes() + within * cache_.line_bytes(), cache_.value_panel_bytes()};
  }

  [[nodiscard]] KeyStretch read(int64_t begin, int64_t end) const {
    const KeyStretch own = stored(begin, end, head_);
    if (p_.is_half == 0) return own;
    const KeyStretch next =
        end < keys_end(rows_ - 1) ? stored(end, end, head_) : stored(0, 0, min(head_ + 1, p_.key_heads - 1));
    widen_halves(own.keys, round_up(end - begin, kPanelColumns) * p_.depth, keys_, next.keys - own.keys);
    const int64_t panel_floats = (end - begin + 1) * kPanelColumns;
    for (int64_t panel = 0; panel * kPanelColumns < p_.value_depth; ++panel) {
      widen_halves(own.values + panel * own.value_panel_bytes, (end - begin) * kPanelColumns,
                   values_ + panel * panel_floats, next.values - own.values);
    }
    return {begin, end, reinterpret_cast<char*>(keys_), reinterpret_cast<char*>(values_), panel_floats * 4};
  }

  void attend(const KeyStretch& stretch, int64_t first, int64_t rows) {
    const int64_t keys = min(stretch.end, keys_end(first + rows - 1)) - stretch.begin;
    if (keys <= 0 || oldest_key(first) >= stretch.end) return;
    const int64_t stride = round_up(keys, kPanelColumns);
    multiply_across({.rows = rows,
                     .columns = keys,
                     .steps = p_.depth,
                     .input = reinterpret_cast<char*>(queries_ + first * p_.depth),
                     .input_stride = p_.depth * 4,
                     .weights = stretch.keys,
                     .panel_stride = p_.depth * kCacheLine,
                     .result = reinterpret_cast<char*>(scores_),
                     .result_stride = stride * 4});
    for (int64_t row = first; row < first + rows; ++row) {
      float* line = scores_ + (row - first) * stride;
      const int64_t from = min(max(oldest_key(row) - stretch.begin, 0), keys);
      const int64_t to = min(max(keys_end(row) - stretch.begin, from), keys);
      if (from < to) weigh(line + from, to - from, row);
      for (int64_t i = 0; i < from; ++i) line[i] = 0;
      for (int64_t i = to; i < keys; ++i) line[i] = 0;
    }
    char* mixed = reinterpret_cast<char*>(mixed_ + first * p_.value_depth);
    multiply_across({.rows = rows,
                     .columns = p_.value_depth,
                     .steps = keys,
                     .input = reinterpret_cast<char*>(scores_),
                     .input_stride = stride * 4,
                     .weights = stretch.values,
                     .panel_stride = stretch.value_panel_bytes,
                     .residual = mixed,
                     .result = mixed,
                     .result_stride = p_.value_depth * 4});
  }

  /// Turns scores into weights, and scales the row's sums so far if it has a new largest score.
  void weigh(float* scores, int64_t length, int64_t row) {
    if (const float cap = float_from_bits(p_.cap); cap != 0) {
      for_each_vector(length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        store(scores + i, hyperbolic_tangent(load(scores + i, count) * (1 / cap)) * cap, count);
      });
    }
    Floats largest = splat(largest_[row]);
    for_each_vector(length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      largest = at_least(largest, fill_tail(load(scores + i, count), count, -kInfinity));
    });
    const float shift = largest_lane(largest);
    Floats sum{};
    for_each_vector(length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      const Floats weights = softmax_weight(load(scores + i, count) - shift);
      store(scores + i, weights, count);
      sum += fill_tail(weights, count, 0.0F);
    });
    if (shift != largest_[row]) {
      const float factor = softmax_weight(splat(largest_[row] - shift))[0];
      scale_row(mixed_ + row * p_.value_depth, p_.value_depth, factor);
      sums_[row] *= factor;
      largest_[row] = shift;
    }
    sums_[row] += sum_of_lanes(sum);
  }

  const CachedAttentionParams<int64_t>& p_;
  Operands at_;
  const CacheLayout<int64_t> cache_;
  const int64_t head_, first_, rows_;
  float *keys_, *values_, *scores_, *mixed_, *queries_;
  float largest_[kCausalRows], sums_[kCausalRows];
};

}  // namespace

void cached_attention(const CachedAttentionParams<int64_t>& p, Operands at, Work& work) {
  const int64_t blocks = ceil_div(p.tokens * p.group, kCausalRows);
  for (int64_t item; work.next(item);)
    CausalBlock(p, at, work.scratch, item / blocks, item % blocks * kCausalRows).run();
}

}  // namespace ingot::cpu::INGOT_ISA

// Each lane holds one query, so that a softmax needs no sums across lanes and the keys need no packing. The keys come
// a few at a time, and the sums so far are rescaled when a larger score turns up, so the scores never leave L1.
#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/kernels/softmax.h"
#include "backends/cpu/kernels/transpose.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

constexpr int kQueryVectors = kWidth == 8 ? 2 : 4;
constexpr int kHeldRows = kWidth == 4 && !kIsNeon ? 3 : kIsNeon ? 5 : 6;
/// The length of a row of the matrices that have a column for each query.
constexpr int64_t kQueries = kQueryVectors * kWidth;

/// A matrix whose elements are read one at a time.
struct Scalars {
  const float* first;
  int64_t row_stride, step_stride;
};

/// to = a × b, plus what was there times `kept` if that is given.
template <int Rows, int Vectors>
void multiply_rows(Scalars a, const float* b, int64_t steps, const Floats* kept, float* to) {
  Floats sums[Rows][Vectors];
  INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
        kept != nullptr ? load(to + r * kQueries + v * kWidth) * kept[v] : Floats{};
  }
  for (; steps > 0; --steps, a.first += a.step_stride, b += kQueries) {
    Floats y[Vectors];
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) y[v] = load(b + v * kWidth);
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats x = splat(a.first[r * a.row_stride]);
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(x, y[v], sums[r][v]);
    }
  }
  INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) store(to + r * kQueries + v * kWidth, sums[r][v]);
  }
}

template <int Vectors>
void multiply_all_rows(Scalars a, int64_t rows, const float* b, int64_t steps, const Floats* kept, float* to) {
  constexpr int kFewer = kHeldRows > 4 ? 4 : 2;
  for (int64_t taken = 0; rows > 0; rows -= taken, a.first += taken * a.row_stride, to += taken * kQueries) {
    taken = rows >= kHeldRows && rows != 2 * kFewer ? kHeldRows : rows >= kFewer ? kFewer : 1;
    (taken == kHeldRows ? multiply_rows<kHeldRows, Vectors>
     : taken == kFewer  ? multiply_rows<kFewer, Vectors>
                        : multiply_rows<1, Vectors>)(a, b, steps, kept, to);
  }
}

/// Some queries of one head.
class Queries {
 public:
  Queries(const AttentionParams<int64_t>& p, Operands at, char* scratch, int64_t batch, int64_t head, int64_t first,
          int64_t count)
      : p_(p),
        count_(count),
        queries_(as<float>(at[1]) + batch * p.q_batch + head * p.q_head + first * p.q_row),
        keys_(as<float>(at[2]) + batch * p.k_batch + head / p.group * p.k_head),
        values_(as<float>(at[3]) + batch * p.v_batch + head / p.group * p.v_head),
        mask_(p.has_mask != 0 ? as<float>(at[4]) + batch * p.mask_batch + head * p.mask_head + first * p.mask_row
                              : nullptr),
        result_(as<float>(at[0]) + ((batch * p.queries + first) * p.heads() + head) * p.value_depth),
        turned_queries_(as<float>(scratch)),
        sums_(turned_queries_ + p.depth * kQueries),
        scores_(sums_ + p.value_depth * kQueries),
        turned_mask_(scores_ + kAttentionKeys * kQueries),
        near_values_(turned_mask_ + kAttentionKeys * kQueries) {}

  /// For a decoder's one new token, whose query would leave all lanes but one idle. Rows must be contiguous.
  void attend_alone() const {
    const float scale = float_from_bits(p_.scale);
    float largest = -kInfinity;
    float total = 0;
    __builtin_memset(result_, 0, p_.value_depth * 4);
    for (int64_t first = 0; first < p_.keys; first += kAttentionKeys) {
      const int64_t keys = min(kAttentionKeys, p_.keys - first);
      const float before = largest;
      for (int64_t key = 0; key < keys; ++key) {
        prefetch(first + kAttentionKeys + key);
        Floats products{};
        for_each_vector(p_.depth, [&](int64_t k, int64_t count) INGOT_LAMBDA {
          products +=
              fill_tail(load(queries_ + k, count) * load(keys_ + (first + key) * p_.k_row + k, count), count, 0.0F);
        });
        scores_[key] = sum_of_lanes(products) * scale + (mask_ != nullptr ? mask_[first + key] : 0);
        largest = scores_[key] > largest ? scores_[key] : largest;
      }
      const float shift = largest == -kInfinity ? 0 : largest;
      const float kept = softmax_weight(splat(before - shift))[0];
      Floats sum{};
      for_each_vector(keys, [&](int64_t key, int64_t count) INGOT_LAMBDA {
        const Floats weights = softmax_weight(load(scores_ + key, count) - shift);
        store(scores_ + key, weights, count);
        sum += fill_tail(weights, count, 0.0F);
      });
      total = total * kept + sum_of_lanes(sum);
      for_each_vector(p_.value_depth, [&](int64_t k, int64_t count) INGOT_LAMBDA {
        const float* value = values_ + first * p_.v_row + k;
        Floats mixed[2] = {load(result_ + k, count) * kept, {}};
        for (int64_t key = 0; key < keys; ++key, std::swap(mixed[0], mixed[1]))
          mixed[0] = multiply_add(load(value + key * p_.v_row, count), scores_[key], mixed[0]);
        store(result_ + k, mixed[0] + mixed[1], count);
      });
    }
    scale_row(result_, p_.value_depth, 1 / total);
    if (!(total > 0) && gives_zeros(0)) __builtin_memset(result_, 0, p_.value_depth * 4);
  }

  template <int Vectors = kQueryVectors>
  void attend() const {
    if (count_ == 1 && p_.k_column == 1 && p_.v_column == 1) return attend_alone();
    if constexpr (Vectors > 1) {
      if (count_ <= (Vectors - 1) * kWidth) return attend<Vectors - 1>();
    }
    for (int64_t key = 0; key < kAttentionKeys; ++key) prefetch(key);
    if (p_.keys > 0) turn(turned_queries_, queries_, p_.q_row, p_.depth);
    Floats largest[Vectors];
    Floats totals[Vectors] = {};
    Floats kept[Vectors];
    for (Floats& each : largest) each = splat(-kInfinity);
    const int64_t most =
        p_.keys <= kAttentionKeys ? kAttentionKeys : round_up(ceil_div(p_.keys, ceil_div(p_.keys, kAttentionKeys)), 6);
    for (int64_t key = 0; key < p_.keys; key += most) {
      const int64_t keys = min(most, p_.keys - key);
      multiply_all_rows<Vectors>({keys_ + key * p_.k_row, p_.k_row, p_.k_column}, keys, turned_queries_, p_.depth,
                                 nullptr, scores_);
      weigh(key, keys, largest, totals, kept);
      copy_values(key, keys);
      multiply_all_rows<Vectors>({near_values_, 1, p_.value_depth}, p_.value_depth, scores_, keys,
                                 key > 0 ? kept : nullptr, sums_);
    }
    for (int v = 0; v < Vectors; ++v) {
      const Floats factor = 1.0F / totals[v];
      for (float* at = sums_ + v * kWidth; at < scores_; at += kQueries) store(at, load(at) * factor);
    }
    const int64_t stride = p_.heads() * p_.value_depth;
    transpose_in_squares(result_, stride, sums_, kQueries, p_.value_depth, count_);
    for (int64_t query = 0; query < count_; ++query) {
      if (!(totals[query / kWidth][query % kWidth] > 0) && gives_zeros(query))
        __builtin_memset(result_ + query * stride, 0, p_.value_depth * 4);
    }
  }

 private:
  /// Gives each query's row a column. The lanes beyond the last query are zeros.
  void turn(float* to, const float* from, int64_t stride, int64_t length) const {
    for (int64_t row = 0; count_ % kWidth != 0 && row < length; ++row)
      store(to + row * kQueries + count_ / kWidth * kWidth, Floats{});
    transpose_in_squares(to, kQueries, from, stride, count_, length);
  }

  /// Turns scores into weights, relative to the largest so far. `kept` is what the earlier weights shrink by.
  template <int Vectors>
  void weigh(int64_t first, int64_t keys, Floats (&largest)[Vectors], Floats (&totals)[Vectors],
             Floats (&kept)[Vectors]) const {
    const bool varies = mask_ != nullptr && p_.mask_row != 0;
    if (varies) turn(turned_mask_, mask_ + first, p_.mask_row, keys);
    const Floats scale = splat(float_from_bits(p_.scale));
    float* const scores = scores_;
    Floats shifts[Vectors];
    Floats sums[Vectors] = {};
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) shifts[v] = largest[v];
    for (int64_t key = 0; key < keys; ++key) {
      const Floats shared = splat(mask_ != nullptr && !varies ? mask_[first + key] : 0);
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const int64_t place = key * kQueries + v * kWidth;
        const Floats score = multiply_add(load(scores + place), scale, varies ? load(turned_mask_ + place) : shared);
        store(scores + place, score);
        shifts[v] = at_least(shifts[v], score);
      }
    }
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Floats before = std::exchange(largest[v], shifts[v]);
      // A query that may attend to no key so far has weights of zero, not NaN.
      shifts[v] = shifts[v] == -kInfinity ? Floats{} : shifts[v];
      kept[v] = softmax_weight(before - shifts[v]);
    }
    for (int64_t key = 0; key < keys; ++key) {
      prefetch(first + keys + key);
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Floats weight = softmax_weight(load(scores + key * kQueries + v * kWidth) - shifts[v]);
        store(scores + key * kQueries + v * kWidth, weight);
        sums[v] += weight;
      }
    }
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] = multiply_add(totals[v], kept[v], sums[v]);
  }

  INGOT_INLINE void prefetch(int64_t key) const {
    if (key >= p_.keys) return;
    for (int64_t k = 0; k < p_.depth; k += kPanelColumns)
      __builtin_prefetch(keys_ + key * p_.k_row + k * p_.k_column, 0, 2);
    for (int64_t k = 0; k < p_.value_depth; k += kPanelColumns)
      __builtin_prefetch(values_ + key * p_.v_row + k * p_.v_column, 0, 2);
  }

  /// Rows that lie far apart would compete for a few cache sets.
  void copy_values(int64_t first, int64_t keys) const {
    const float* from = values_ + first * p_.v_row;
    const int64_t depth = p_.value_depth;
    if (p_.v_column != 1 && p_.v_row == 1)
      return transpose_in_squares(near_values_, depth, from, p_.v_column, depth, keys);
    for (float* to = near_values_; keys > 0; --keys, to += depth, from += p_.v_row) {
      if (p_.v_column == 1) {
        for_each_vector(depth,
                        [&](int64_t k, int64_t count) INGOT_LAMBDA { store(to + k, load(from + k, count), count); });
      } else {
        for (int64_t k = 0; k < depth; ++k) to[k] = from[k * p_.v_column];
      }
    }
  }

  /// Whether a query whose softmax is NaN gives zeros.
  [[nodiscard]] bool gives_zeros(int64_t query) const {
    if (p_.zero_masked_rows != kZeroMaskedRows || mask_ == nullptr)
      return p_.keys == 0 || p_.zero_masked_rows == kZeroNanRows;
    for (int64_t key = 0; key < p_.keys; ++key) {
      if (mask_[query * p_.mask_row + key] != -kInfinity) return false;
    }
    return true;
  }

  const AttentionParams<int64_t>& p_;
  int64_t count_;
  const float *queries_, *keys_, *values_, *mask_;
  float* result_;
  float *turned_queries_, *sums_, *scores_, *turned_mask_, *near_values_;
};

}  // namespace

void attention(const AttentionParams<int64_t>& p, Operands at, Work& work) {
  const int64_t blocks = ceil_div(p.queries, kBlockColumns);
  const int64_t panels = ceil_div(p.queries, kPanelColumns);
  for (int64_t item; work.next(item);) {
    const int64_t end = min((item % blocks + 1) * panels / blocks * kPanelColumns, p.queries);
    for (int64_t first = item % blocks * panels / blocks * kPanelColumns; first < end; first += kQueries)
      Queries(p, at, work.scratch, item / blocks / p.heads(), item / blocks % p.heads(), first,
              min(kQueries, end - first))
          .attend();
  }
}

}  // namespace ingot::cpu::INGOT_ISA

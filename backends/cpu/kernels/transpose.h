// Transposes matrices in registers.
#pragma once

#include <utility>

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// Takes `Count` vectors for one list. Returns the place in it of lane `lane` of result `result`.
template <int Count, bool Interleaves>
constexpr int source_of(int result, int lane) {
  const int place = result * kWidth + lane;
  return Interleaves ? place % Count * kWidth + place / Count : lane * Count + result;
}

/// One result of interleaving vectors, or of the reverse. Each shuffle brings in the lanes of one more vector.
template <bool Interleaves, int Result, int Next = 1, class Lanes, int Count, int... Lane>
INGOT_INLINE Lanes shuffled(Lanes so_far, const Lanes (&from)[Count], std::integer_sequence<int, Lane...> lanes) {
  if constexpr (Next == Count) {
    return so_far;
  } else {
    constexpr auto kIndex = [](int lane) {
      const int source = source_of<Count, Interleaves>(Result, lane);
      return source / kWidth == Next ? kWidth + source % kWidth : Next == 1 ? source % kWidth : lane;
    };
    return shuffled<Interleaves, Result, Next + 1>(Lanes(__builtin_shufflevector(so_far, from[Next], kIndex(Lane)...)),
                                                   from, lanes);
  }
}

template <bool Interleaves, class Lanes, int Count>
INGOT_INLINE void shuffle_all(const Lanes (&from)[Count], Lanes* to) {
  [&]<int... Result>(std::integer_sequence<int, Result...>) INGOT_LAMBDA {
    ((to[Result] = shuffled<Interleaves, Result>(from[0], from, std::make_integer_sequence<int, kWidth>())), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

/// Transposes a few long rows into a dense matrix, or the reverse.
template <bool Interleaves, int Count, class T>
void transpose_narrow(T* to, const T* from, int64_t stride, int64_t length) {
  for_each_vector(length, [&](int64_t first, int64_t count) INGOT_LAMBDA {
    Pack<T> before[Count];
    Pack<T> after[Count];
    const auto dense_count = [&](int i) INGOT_LAMBDA { return max(count * Count - i * kWidth, 0); };
    INGOT_UNROLL for (int i = 0; i < Count; ++i) {
      before[i] = Interleaves ? load(from + i * stride + first, count)
                              : load(from + first * Count + i * kWidth, dense_count(i));
    }
    shuffle_all<Interleaves>(before, after);
    INGOT_UNROLL for (int i = 0; i < Count; ++i) {
      Interleaves ? store(to + first * Count + i * kWidth, after[i], dense_count(i))
                  : store(to + i * stride + first, after[i], count);
    }
  });
}

template <class T>
void transpose_in_squares(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t rows, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kWidth) {
    for (int64_t row = 0; row < rows; row += kWidth) {
      Pack<T> square[kWidth];
      INGOT_UNROLL for (int i = 0; i < kWidth; ++i) square[i] =
          load(from + min(row + i, rows - 1) * from_stride + column, columns - column);
      INGOT_UNROLL for (int round = 1; round < kWidth; round *= 2) {
        Pack<T> next[kWidth];
        INGOT_UNROLL for (int i = 0; i < kWidth / 2; ++i)
            shuffle_all<true>({square[i], square[i + kWidth / 2]}, next + 2 * i);
        INGOT_UNROLL for (int i = 0; i < kWidth; ++i) square[i] = next[i];
      }
      INGOT_UNROLL for (int i = 0; i < kWidth; ++i) {
        if (column + i < columns) store(to + (column + i) * to_stride + row, square[i], rows - row);
      }
    }
  }
}

/// `from` has `rows` and `columns`. Strides count elements.
template <class T>
INGOT_INLINE void transpose(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t rows,
                            int64_t columns) {
  if (to_stride == 2 && rows == 2) return transpose_narrow<true, 2>(to, from, from_stride, columns);
  if (to_stride == 3 && rows == 3) return transpose_narrow<true, 3>(to, from, from_stride, columns);
  if (to_stride == 4 && rows == 4) return transpose_narrow<true, 4>(to, from, from_stride, columns);
  if (from_stride == 2 && columns == 2) return transpose_narrow<false, 2>(to, from, to_stride, rows);
  if (from_stride == 3 && columns == 3) return transpose_narrow<false, 3>(to, from, to_stride, rows);
  if (from_stride == 4 && columns == 4) return transpose_narrow<false, 4>(to, from, to_stride, rows);
  transpose_in_squares(to, to_stride, from, from_stride, rows, columns);
}

/// Copies a tile between two streams, of which one is contiguous along the rows and the other along the columns.
template <class To, class From>
INGOT_INLINE void copy_across(const To& to, const From& from, int64_t rows, int64_t columns) {
  if (to.column_stride == 1 && from.row_stride == 1) {
    transpose(to.first, to.row_stride, from.first, from.column_stride, columns, rows);
  } else {
    transpose(to.first, to.column_stride, from.first, from.row_stride, rows, columns);
  }
}

}  // namespace ingot::cpu::INGOT_ISA

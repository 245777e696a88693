// The loops of `reduce`, for one operation on one type.
#pragma once

#include <limits>

#include "backends/cpu/kernels/elementwise.h"

namespace ingot::cpu::INGOT_ISA {

template <Opcode Op, class T>
constexpr T neutral() {
  using Limits = std::numeric_limits<T>;
  if (Op == Opcode::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (Op == Opcode::max) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return Op == Opcode::mul ? 1 : 0;
}

/// Folds `vectors` vectors, in runs so that rounding errors do not grow with a long sum.
template <Opcode Op, class T, class Read>
INGOT_INLINE Pack<T> fold_vectors(int64_t vectors, Read read) {
  constexpr int64_t kRun = 256;
  // Several sums at once hide the latency of each addition.
  constexpr int kChains = std::is_same_v<T, float> && Op == Opcode::add ? 4 : 1;
  Pack<T> total = splat(neutral<Op, T>());
  for (int64_t i = 0; i < vectors;) {
    const int64_t end = min(i + kRun, vectors);
    Pack<T> runs[kChains];
    INGOT_UNROLL for (Pack<T>& run : runs) run = splat(neutral<Op, T>());
    for (; kChains > 1 && i + kChains <= end; i += kChains) {
      INGOT_UNROLL for (int k = 0; k < kChains; ++k) runs[k] = compute<Op, T>(runs[k], read(i + k));
    }
    for (; i < end; ++i) runs[0] = compute<Op, T>(runs[0], read(i));
    INGOT_UNROLL for (const Pack<T>& run : runs) total = compute<Op, T>(total, run);
  }
  return total;
}

template <Opcode Op, class T, bool Squares = false>
void reduce_with(const ReduceParams<int64_t> p, Operands at, Work& work) {
  const int64_t blocks = ceil_div(p.inner, kBlockColumns);
  const int64_t segments = p.segments();
  const auto finish = [&](Pack<T> total) INGOT_LAMBDA {
    return p.mean != 0 ? compute<Opcode::div, T>(total, splat(static_cast<T>(p.length))) : total;
  };
  const auto term = [](Pack<T> x, [[maybe_unused]] Pack<T> centre) INGOT_LAMBDA {
    if constexpr (Squares) x = (x - centre) * (x - centre);
    return x;
  };
  for (int64_t item; work.next(item);) {
    const int64_t line = item / blocks;
    const int64_t outer = line / segments;
    const int64_t first = line % segments * p.segment;
    const int64_t length = p.segment == 0 ? p.length : min(p.segment, p.length - first);
    const T* input = as<T>(at[1]) + (outer * p.length + first) * p.inner;
    if (p.inner == 1 && p.running == 0) {
      const Pack<T> centre = splat(Squares ? as<T>(at[2])[outer] : T{});
      const Pack<T> lanes = fold_vectors<Op, T>(ceil_div(length, kWidth), [&](int64_t i) INGOT_LAMBDA {
        const int64_t count = length - i * kWidth;
        return fill_tail(term(load(input + i * kWidth, count), centre), count, neutral<Op, T>());
      });
      const Pack<T> total =
          fold_vectors<Op, T>(min(kWidth, length), [&](int64_t lane) INGOT_LAMBDA { return splat<T>(lanes[lane]); });
      as<T>(at[0])[line] = finish(total)[0];
      continue;
    }
    const int64_t end = min(p.inner, (item % blocks + 1) * kBlockColumns);
    for (int64_t column = item % blocks * kBlockColumns; column < end; column += kWidth) {
      const Pack<T> centre = Squares ? load(as<T>(at[2]) + outer * p.inner + column, end - column) : Pack<T>{};
      const auto read = [&](int64_t i)
                            INGOT_LAMBDA { return term(load(input + i * p.inner + column, end - column), centre); };
      if (p.running == 0) {
        store(as<T>(at[0]) + line * p.inner + column, finish(fold_vectors<Op, T>(length, read)), end - column);
        continue;
      }
      Pack<T> total = splat(neutral<Op, T>());
      for (int64_t i = 0; i < length; ++i) {
        total = compute<Op, T>(total, read(i));
        store(as<T>(at[0]) + (outer * length + i) * p.inner + column, total, end - column);
      }
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA

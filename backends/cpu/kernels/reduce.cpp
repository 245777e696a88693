#include "backends/cpu/kernels/reduce.h"

#include <limits>

#include "backends/cpu/kernels/elementwise.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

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
  Pack<T> total = splat(neutral<Op, T>());
  for (int64_t begin = 0; begin < vectors; begin += kRun) {
    Pack<T> run = splat(neutral<Op, T>());
    for (int64_t i = begin; i < min(begin + kRun, vectors); ++i) run = compute<Op, T>(run, read(i));
    total = compute<Op, T>(total, run);
  }
  return total;
}

template <Opcode Op, class T>
void reduce_with(const ReduceParams<int64_t>& p, Operands at, Work& work) {
  const int64_t blocks = ceil_div(p.inner, kBlockColumns);
  const auto finish = [&](Pack<T> total) INGOT_LAMBDA {
    return p.mean != 0 ? compute<Opcode::div, T>(total, splat(static_cast<T>(p.length))) : total;
  };
  for (int64_t item; work.next(item);) {
    const int64_t outer = item / blocks;
    const T* input = as<T>(at[1]) + outer * p.length * p.inner;
    if (p.inner == 1 && p.running == 0) {
      const Pack<T> lanes = fold_vectors<Op, T>(ceil_div(p.length, kWidth), [&](int64_t i) INGOT_LAMBDA {
        const int64_t count = p.length - i * kWidth;
        return fill_tail(load(input + i * kWidth, count), count, neutral<Op, T>());
      });
      const Pack<T> total =
          fold_vectors<Op, T>(min(kWidth, p.length), [&](int64_t lane) INGOT_LAMBDA { return splat<T>(lanes[lane]); });
      as<T>(at[0])[outer] = finish(total)[0];
      continue;
    }
    const int64_t end = min(p.inner, (item % blocks + 1) * kBlockColumns);
    for (int64_t column = item % blocks * kBlockColumns; column < end; column += kWidth) {
      const auto read = [&](int64_t i) INGOT_LAMBDA { return load(input + i * p.inner + column, end - column); };
      if (p.running == 0) {
        store(as<T>(at[0]) + outer * p.inner + column, finish(fold_vectors<Op, T>(p.length, read)), end - column);
        continue;
      }
      Pack<T> total = splat(neutral<Op, T>());
      for (int64_t i = 0; i < p.length; ++i) {
        total = compute<Op, T>(total, read(i));
        store(as<T>(at[0]) + (outer * p.length + i) * p.inner + column, total, end - column);
      }
    }
  }
}

}  // namespace

void reduce(const ReduceParams<int64_t>& p, Operands at, Work& work) {
  with_lane(p.dtype, [&]<class T>(T) INGOT_LAMBDA {
    with_fold(p.opcode, [&](auto fold) INGOT_LAMBDA { reduce_with<decltype(fold)::value, T>(p, at, work); });
  });
}

}  // namespace ingot::cpu::INGOT_ISA

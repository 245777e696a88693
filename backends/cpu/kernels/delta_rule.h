#pragma once

#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

inline constexpr int kDeltaVectors = 4;

/// One token's step, on up to kDeltaVectors of a head's columns, which do not depend on the others.
INGOT_INLINE void delta_step(const DeltaRuleParams<int64_t>& p, Operands at, int64_t token, int64_t head,
                             int64_t column, int64_t columns, float* result) {
  float* memory = as<float>(at[0]) + head * p.depth * p.value_depth + column;
  const int64_t key_start = (token * p.key_heads + head % p.key_heads) * p.depth;
  const float* query = as<float>(at[1]) + key_start;
  const float* key = as<float>(at[2]) + key_start;
  const int64_t row = token * p.heads + head;
  const float decay = as<float>(at[4])[row];
  const auto for_each_part = [&](auto body) INGOT_LAMBDA {
    INGOT_UNROLL for (int v = 0; v < kDeltaVectors; ++v) {
      if (v * kWidth < columns) body(v, min(columns - v * kWidth, kWidth));
    }
  };
  Floats changes[kDeltaVectors] = {};
  Floats sums[kDeltaVectors] = {};
  for (int64_t k = 0; k < p.depth; ++k) {
    for_each_part([&](int v, int64_t count) INGOT_LAMBDA {
      changes[v] = multiply_add(load(memory + k * p.value_depth + v * kWidth, count), key[k], changes[v]);
    });
  }
  for_each_part([&](int v, int64_t count) INGOT_LAMBDA {
    const Floats value = load(as<float>(at[3]) + row * p.value_depth + column + v * kWidth, count);
    changes[v] = (value - changes[v] * decay) * as<float>(at[5])[row];
  });
  for (int64_t k = 0; k < p.depth; ++k) {
    for_each_part([&](int v, int64_t count) INGOT_LAMBDA {
      float* cells = memory + k * p.value_depth + v * kWidth;
      const Floats next = multiply_add(changes[v], key[k], load(cells, count) * decay);
      store(cells, next, count);
      sums[v] = multiply_add(next, query[k], sums[v]);
    });
  }
  INGOT_UNROLL for (int v = 0; v < kDeltaVectors; ++v) store(result + v * kWidth, sums[v]);
}

template <class Program>
INGOT_INLINE void delta_rule(const DeltaRuleParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  constexpr int64_t kStepColumns = kDeltaVectors * kWidth;
  auto* results = as<float>(work.scratch);
  const int64_t blocks = ceil_div(p.value_depth, kBlockColumns);
  for (int64_t item; work.next(item);) {
    const int64_t head = item / blocks;
    const int64_t first = item % blocks * kBlockColumns;
    const int64_t columns = min(kBlockColumns, p.value_depth - first);
    for (int64_t token = 0; token < p.tokens; token += kAttentionRows) {
      const int64_t rows = min(kAttentionRows, p.tokens - token);
      for (int64_t column = 0; column < columns; column += kStepColumns) {
        for (int64_t row = 0; row < rows; ++row) {
          float* result = results + row * kBlockColumns + column;
          // The first call has a constant width, so it needs no masks.
          columns - column >= kStepColumns
              ? delta_step(p, at, token + row, head, first + column, kStepColumns, result)
              : delta_step(p, at, token + row, head, first + column, columns - column, result);
        }
      }
      program(Tile{0, token, rows, head * p.value_depth + first, columns, results, kBlockColumns});
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA

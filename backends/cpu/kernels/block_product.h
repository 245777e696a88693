#pragma once

#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// Each thread calls this before its first block_sums().
void prepare_block_sums(const BlockProductParams<int64_t>& p, Operands at, char* expanded);
/// Computes a tile's sums, as rows of kBlockColumns floats. `expanded` is kExpandedBytes of scratch. Returns false for
/// an expert that does not exist.
bool block_sums(const BlockProductParams<int64_t>& p, Operands at, const Tile& tile, char* expanded, float* sums);

template <class Program>
INGOT_INLINE void block_product(const BlockProductParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  auto* sums = as<float>(work.scratch + kExpandedBytes);
  const int64_t row_blocks = ceil_div(p.rows, p.block_rows);
  prepare_block_sums(p, at, work.scratch);
  for (int64_t item; work.next(item);) {
    const int64_t row = item % row_blocks * p.block_rows;
    const int64_t column = item / row_blocks * p.block_columns();
    const Tile tile{
        0,    row,          min(p.block_rows, p.rows - row), column, min(p.block_columns(), p.columns - column),
        sums, kBlockColumns};
    work.bad_index |= !block_sums(p, at, tile, work.scratch, sums);
    program(tile);
  }
}

}  // namespace ingot::cpu::INGOT_ISA

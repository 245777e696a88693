#pragma once

#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

template <class Program>
INGOT_INLINE void map(const MapParams<int64_t>& p, Operands, Work& work, const Program& program) {
  const int64_t row_blocks = ceil_div(p.rows, p.block_rows);
  const int64_t column_blocks = ceil_div(p.columns, p.block_columns);
  for (int64_t item; work.next(item);) {
    const int64_t row = item / column_blocks % row_blocks * p.block_rows;
    const int64_t column = item % column_blocks * p.block_columns;
    program(Tile{item / column_blocks / row_blocks, row, min(p.block_rows, p.rows - row), column,
                 min(p.block_columns, p.columns - column), nullptr, 0});
  }
}

}  // namespace ingot::cpu::INGOT_ISA

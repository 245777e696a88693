// Interprets an elementwise program a chunk at a time, so that one dispatch serves many vectors.
#include <utility>

#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/stream.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

constexpr int64_t kChunkVectors = 32;
// The odd size keeps the registers from sharing cache sets.
using Register = WidePack<uint64_t>[kChunkVectors + 1];

struct Frame {
  const BoundProgram& program;
  Register* registers;
  Tile chunk;
  int64_t vectors;

  template <class T>
  [[nodiscard]] Pack<T>* values(int step) const {
    return reinterpret_cast<Pack<T>*>(registers[step]);
  }
  template <DType D>
  [[nodiscard]] Stream<D> stream(uint64_t index) const {
    return {program.streams[index], chunk, program.outer_extents, program.strides + index * (program.outer_rank + 2),
            program.outer_rank};
  }
};

using StepFunction = void (*)(const Frame&, const Step&, int);

/// Calls `body` in two places, so that the compiler knows the stride in the common one.
template <DType D, class Body>
INGOT_INLINE void sweep(const Frame& frame, const Step& step, Body body) {
  Stream<D> stream = frame.stream<D>(step.immediate);
  const Tile chunk = frame.chunk;
  const auto each = [&](int64_t row, int64_t column, int64_t count) INGOT_LAMBDA { body(stream, row, column, count); };
  if (stream.column_stride == 1 && D <= DType::f32) return for_each_vector(chunk, each);
  for (int64_t row = 0; row < chunk.rows; ++row) {
    for (int64_t column = 0; column < chunk.columns; column += kWidth)
      each(row, column, min(kWidth, chunk.columns - column));
  }
}

template <Opcode Op, DType D>
void run_memory_step(const Frame& frame, const Step& step, int index) {
  using T = Lane<D>;
  Pack<T>* result = frame.values<T>(index);
  const Pack<T>* a = frame.values<T>(step.operands[0]);
  if constexpr (Op == Opcode::load) {
    sweep<D>(frame, step, [&](auto& stream, auto... place) INGOT_LAMBDA { *result++ = stream.read(place...); });
  } else if constexpr (Op == Opcode::store) {
    sweep<D>(frame, step, [&](auto& stream, auto... place) INGOT_LAMBDA { stream.write(place..., *a++); });
  } else {
    for (int64_t i = 0, end = frame.vectors; i < end; ++i) result[i] = narrow<D>(a[i]);
  }
}

template <Opcode Op, class T>
void run_lane_step(const Frame& frame, const Step& step, int index) {
  const int64_t end = frame.vectors;
  auto* result = frame.values<std::conditional_t<is_comparison(Op), int32_t, T>>(index);
  const Pack<T>* a = frame.values<T>(step.operands[0]);
  const Pack<T>* b = frame.values<T>(step.operands[arity(Op) > 1 ? 1 : 0]);
  if constexpr (Op == Opcode::constant) {
    for (int64_t i = 0; i < end; ++i) result[i] = constant<T>(step.immediate);
  } else if constexpr (Op == Opcode::product) {
    const Tile chunk = frame.chunk;
    for_each_vector(chunk, [&](auto... place) INGOT_LAMBDA { *result++ = read_product<T>(chunk, place...); });
  } else if constexpr (Op == Opcode::convert) {
    with_lane(static_cast<int64_t>(result_lane(frame.program.steps[step.operands[0]])),
              [&]<class From>(From) INGOT_LAMBDA {
                const Pack<From>* from = frame.values<From>(step.operands[0]);
                for (int64_t i = 0; i < end; ++i) result[i] = convert<T, From>(from[i]);
              });
  } else if constexpr (Op == Opcode::select) {
    const Int32s* condition = frame.values<int32_t>(step.operands[0]);
    const Pack<T>* c = frame.values<T>(step.operands[2]);
    for (int64_t i = 0; i < end; ++i) result[i] = select<T>(condition[i], b[i], c[i]);
  } else {
    for (int64_t i = 0; i < end; ++i) result[i] = compute<Op, T>(a[i], b[i]);
  }
}

void skip_step(const Frame&, const Step&, int) {}

template <Opcode Op, DType D>
constexpr StepFunction step_function() {
  constexpr bool kRealOnly = Op >= Opcode::exp && Op <= Opcode::gelu_tanh;
  if constexpr (Op == Opcode::load || Op == Opcode::store || Op == Opcode::narrow) {
    return run_memory_step<Op, D>;
  } else if constexpr (D == lane_of(D) && (is_float(D) || !kRealOnly)) {
    return run_lane_step<Op, Lane<D>>;
  } else {
    return skip_step;
  }
}

template <std::size_t... Index>
constexpr auto make_table(std::index_sequence<Index...>) {
  return std::array<StepFunction, sizeof...(Index)>{
      step_function<static_cast<Opcode>(Index / kDTypeCount), static_cast<DType>(Index % kDTypeCount)>()...};
}

constexpr std::array<StepFunction, kOpcodeCount* kDTypeCount> kStepFunctions =
    make_table(std::make_index_sequence<kOpcodeCount * kDTypeCount>());

}  // namespace

void run_program(const BoundProgram& program, const Tile& tile) {
  alignas(kCacheLine) Register registers[kMaxSteps];
  const int64_t columns = min(tile.columns, kChunkVectors * kWidth);
  const int64_t rows = kChunkVectors / ceil_div(columns, kWidth);
  Frame frame{program, registers, tile, 0};
  for (int64_t row = 0; row < tile.rows; row += rows) {
    for (int64_t column = 0; column < tile.columns; column += columns) {
      Tile& chunk = frame.chunk;
      chunk.row = tile.row + row;
      chunk.rows = min(rows, tile.rows - row);
      chunk.column = tile.column + column;
      chunk.columns = min(columns, tile.columns - column);
      if (tile.product != nullptr)
        chunk.product = static_cast<const float*>(tile.product) + row * tile.product_stride + column;
      frame.vectors = chunk.rows * ceil_div(chunk.columns, kWidth);
      for (int index = 0; index < program.step_count; ++index) {
        const Step& step = program.steps[index];
        // The first chunk is the largest, and has filled the constants.
        if (step.opcode == Opcode::constant && row + column > 0) continue;
        kStepFunctions[static_cast<int>(step.opcode) * kDTypeCount + static_cast<int>(step.dtype)](frame, step, index);
      }
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA

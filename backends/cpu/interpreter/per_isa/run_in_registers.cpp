#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/stream.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

using enum RegisterAction::Code;

constexpr int kHeld = kWidth == 16 || kIsNeon ? 8 : 6;

/// Where a stream's next vectors are, in bytes.
struct Cursor {
  char* first;
  int64_t row_stride, column_stride;
};

}  // namespace

#define INGOT_EACH INGOT_UNROLL for (int i = 0; i < kHeld; ++i)

bool run_in_registers(const BoundProgram& program, const Tile& tile) {
  const RegisterProgram& code = program.in_registers;
  // The held vectors lie along a row or down a column, whichever leaves fewer of them unused.
  const int64_t whole_vectors = tile.columns % kWidth == 0 ? tile.columns / kWidth : 0;
  const int64_t passes_down = ceil_div(tile.rows, kHeld) * ceil_div(tile.columns, kWidth);
  const bool along = whole_vectors > 0 && tile.rows * ceil_div(whole_vectors, kHeld) <= passes_down;
  if (code.actions == nullptr || (along ? whole_vectors : tile.rows) < kHeld / 2) return false;

  Cursor cursors[kMaxStreams + 1];
  cursors[kProductStream] = {const_cast<char*>(static_cast<const char*>(tile.product)), tile.product_stride * 4, 4};
  for (int stream = 0; stream < kMaxStreams; ++stream) {
    const int64_t size = code.element_bytes[stream];
    if (size == 0) continue;
    const int rank = program.outer_rank;
    const int64_t* strides = program.strides + int64_t{stream} * (rank + 2);
    const int64_t column_stride = strides[rank + 1];
    if (column_stride != 1 && (column_stride != 0 || (code.may_repeat >> stream & 1) == 0)) return false;
    cursors[stream] = {program.streams[stream] + tile_offset(tile, program.outer_extents, strides, rank) * size,
                       strides[rank] * size, column_stride * size};
  }

  Floats saved[kMaxSteps][kHeld];
  const auto pass = [&](int64_t row, int64_t column, int64_t vectors, int64_t count) INGOT_LAMBDA {
    Floats value[kHeld] = {};
    Floats other[kHeld] = {};
    // The position stops at the last vector, so the unused registers repeat that vector's work.
    const auto for_each_place = [&](int stream, auto body) INGOT_LAMBDA {
      const Cursor& cursor = cursors[stream];
      char* at = cursor.first + row * cursor.row_stride + column * cursor.column_stride;
      const int64_t stride = along ? cursor.column_stride * kWidth : cursor.row_stride;
      if (count == kWidth && vectors == kHeld) {
        INGOT_EACH body(i, at + i * stride, kWidth);
      } else {
        INGOT_EACH body(i, at + min(i, vectors - 1) * stride, count);
      }
    };
    const auto with_words = [&](int stream, auto body) INGOT_LAMBDA {
      if (cursors[stream].column_stride == 0) {
        for_each_place(stream,
                       [&](int i, const char* at, int64_t) INGOT_LAMBDA { body(i, Floats(splat(*as<uint32_t>(at)))); });
      } else {
        for_each_place(stream,
                       [&](int i, const char* at, int64_t lanes) INGOT_LAMBDA { body(i, load(as<float>(at), lanes)); });
      }
    };
    const auto read = [&]<DType D>(int stream, Floats(&to)[kHeld]) INGOT_LAMBDA {
      if constexpr (D == DType::f32) {
        with_words(stream, [&](int i, Floats words) INGOT_LAMBDA { to[i] = words; });
      } else {
        for_each_place(stream, [&](int i, const char* at, int64_t lanes)
                                   INGOT_LAMBDA { to[i] = Floats(decode<D>(load(as<Stored<D>>(at), lanes))); });
      }
    };
    for (const RegisterAction* action = code.actions;; ++action) {
      const auto constant = [action](int index = 0) INGOT_LAMBDA { return splat(action->constants[index]); };
      switch (action->code) {
        case kSave: INGOT_EACH saved[action->index][i] = value[i]; break;
        case kRestore: INGOT_EACH value[i] = saved[action->index][i]; break;
        case kRestoreOther: INGOT_EACH other[i] = saved[action->index][i]; break;
        case kRepeat: INGOT_EACH value[i] = Floats(splat(bit_cast<uint32_t>(action->constants[0]))); break;
        case kRepeatOther: INGOT_EACH other[i] = Floats(splat(bit_cast<uint32_t>(action->constants[0]))); break;
        case kToFloat: INGOT_EACH value[i] = convert<float, int32_t>(Int32s(value[i])); break;
        case kToInteger: INGOT_EACH value[i] = Floats(convert<int32_t, float>(value[i])); break;
        case kNarrowU8: INGOT_EACH value[i] = Floats(narrow<DType::u8>(Int32s(value[i]))); break;
        case kNarrowI8: INGOT_EACH value[i] = Floats(narrow<DType::i8>(Int32s(value[i]))); break;
        case kNarrowBf16: INGOT_EACH value[i] = narrow<DType::bf16>(value[i]); break;
        case kAtLeast: INGOT_EACH value[i] = at_least(value[i], constant()); break;
        case kAtMost: INGOT_EACH value[i] = at_most(value[i], constant()); break;
        case kLess: INGOT_EACH value[i] = Floats(compute<Opcode::lt, float>(value[i], other[i])); break;
        case kLessOrEqual: INGOT_EACH value[i] = Floats(compute<Opcode::le, float>(value[i], other[i])); break;
        case kSaveOther: INGOT_EACH saved[action->index][i] = other[i]; break;
        case kSelect: INGOT_EACH value[i] = select<float>(Int32s(value[i]), saved[action->index][i], other[i]); break;
        case kAddIntegers: INGOT_EACH value[i] = Floats(Bits(value[i]) + Bits(other[i])); break;
        case kSubIntegers: INGOT_EACH value[i] = Floats(Bits(value[i]) - Bits(other[i])); break;
        case kLeak: INGOT_EACH value[i] = value[i] < constant(1) ? value[i] * constant(0) : value[i]; break;
        case kQuantize:
          INGOT_EACH value[i] = rounded<Rounding::nearest_even>(value[i]) + constant(0);
          INGOT_EACH value[i] = Floats(convert<int32_t, float>(at_most(at_least(value[i], constant(1)), constant(2))));
          break;
        case kRoundTrip:
          INGOT_EACH value[i] = at_most(compute<Opcode::max_number, float>(value[i], constant(0)), constant(1));
          INGOT_EACH value[i] = (value[i] + constant(2) - constant(3)) * constant(4);
          break;
        case kScaleAndShift: INGOT_EACH value[i] = value[i] * constant(0) + constant(1); break;
        case kRamp:
          INGOT_EACH value[i] = at_most(at_least(value[i] * constant(0) + constant(1), constant(2)), constant(3));
          break;
        case kDequantize:
          INGOT_EACH value[i] = (convert<float, int32_t>(Int32s(value[i])) - constant(0)) * constant(1);
          break;
#define X(type)                                                                                          \
  case kLoad_##type: read.template operator()<DType::type>(action->index, value); break;                 \
  case kLoadOther_##type: read.template operator()<DType::type>(action->index, other); break;            \
  case kStore_##type:                                                                                    \
    for_each_place(action->index, [&](int i, char* at, int64_t lanes) INGOT_LAMBDA {                     \
      store(as<Stored<DType::type>>(at), encode<DType::type>(Pack<Lane<DType::type>>(value[i])), lanes); \
    });                                                                                                  \
    break;
          INGOT_REGISTER_ELEMENTS(X)
#undef X
#define X(op)                                                   \
  case k_##op:                                                  \
    INGOT_EACH value[i] = compute<Opcode::op, float>(value[i]); \
    break;
          INGOT_REGISTER_UNARY(X)
#undef X
#define X(op)                                                                               \
  case k_##op: INGOT_EACH value[i] = compute<Opcode::op, float>(value[i], other[i]); break; \
  case kConstant_##op:                                                                      \
    INGOT_EACH value[i] = compute<Opcode::op, float>(value[i], constant());                 \
    break;
          INGOT_REGISTER_BINARY(X)
#undef X
#define X(op)                                                                                                      \
  case kStream_##op:                                                                                               \
    with_words(action->index,                                                                                      \
               [&](int i, Floats words) INGOT_LAMBDA { value[i] = compute<Opcode::op, float>(value[i], words); }); \
    break;
          INGOT_REGISTER_ARITHMETIC(X)
#undef X
        case kEnd: return;
        default: __builtin_unreachable();
      }
    }
  };
  for (int64_t row = 0; row < tile.rows; row += along ? 1 : kHeld) {
    for (int64_t column = 0; column < tile.columns; column += along ? kHeld * kWidth : kWidth) {
      pass(row, column, min(kHeld, along ? (tile.columns - column) / kWidth : tile.rows - row),
           min(kWidth, tile.columns - column));
    }
  }
  return true;
}

}  // namespace ingot::cpu::INGOT_ISA

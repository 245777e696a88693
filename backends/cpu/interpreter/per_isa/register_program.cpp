#include "backends/cpu/interpreter/per_isa/register_program.h"

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/stream.h"

#define INGOT_ELEMENTS(X) X(f32) X(bf16) X(u8) X(i8)
#define INGOT_UNARY(X) X(round) X(sigmoid) X(tanh) X(silu) X(gelu) X(gelu_tanh)
#define INGOT_BINARY(X) X(add) X(sub) X(mul) X(div) X(min) X(max) X(max_number)

namespace ingot::cpu::INGOT_ISA {
namespace {

constexpr int kHeld = kWidth == 16 || kIsNeon ? 8 : 6;
/// The kernel's sums are read as one more stream.
constexpr int kProduct = kMaxStreams;

enum Code : uint8_t {
  kEnd,
  kSave,
  kRestore,
  kRestoreOther,
  kRepeat,
  kRepeatOther,
  kToFloat,
  kToInteger,
  kNarrowU8,
  kNarrowI8,
  kNarrowBf16,
  kAtLeast,
  kAtMost,
  kAddStream,
  kMulStream,
  kQuantize,
  kDequantize,
  kScaleAndShift,
  kRamp,
  kRoundTrip,
  kLess,
  kLessOrEqual,
  kSaveOther,
  kSelect,
#define X(type) kLoad_##type, kLoadOther_##type, kStore_##type,
  INGOT_ELEMENTS(X)
#undef X
#define X(op) k_##op,
      INGOT_UNARY(X)
#undef X
#define X(op) k_##op, kConstant_##op,
          INGOT_BINARY(X)
#undef X
              kUncovered
};

Code load_code(DType dtype) {
  switch (dtype == DType::i32 ? DType::f32 : dtype) {
#define X(type) \
  case DType::type: return kLoad_##type;
    INGOT_ELEMENTS(X)
#undef X
    default: return kUncovered;
  }
}

Code arithmetic_code(Opcode opcode) {
  switch (opcode) {
#define X(op) \
  case Opcode::op: return k_##op;
    INGOT_UNARY(X)
    INGOT_BINARY(X)
#undef X
    default: return kUncovered;
  }
}

bool is_leaf(const Step& step) { return arity(step.opcode) == 0; }

/// Where a stream's next vectors are, in bytes.
struct Cursor {
  char* first;
  int64_t row_stride, column_stride;
};

}  // namespace

RegisterProgram::RegisterProgram(const BoundProgram& program) : program_(program) {
  for (int step = 0; is_covered_ && step < program.step_count; ++step) {
    if (!is_leaf(program.steps[step])) translate(step);
  }
  add(kEnd);
  shorten();
}

void RegisterProgram::shorten() {
  Action* to = actions_;
  for (const Action* from = actions_; from < actions_ + count_; ++to) {
    const Action* next = from;
    decltype(Action::constants) constants = {};
    const auto take = [&](Code code, int place = -1) {
      if (next->code != code) return false;
      if (place >= 0) constants[place] = next->constants[0];
      ++next;
      return true;
    };
    const auto may_take = [&](Code code, int place) { return take(code, place) || true; };
    Code joined = kUncovered;
    if (take(kLoadOther_f32)) {
      joined = take(k_add) ? kAddStream : take(k_mul) ? kMulStream : kUncovered;
    } else if (take(kToFloat)) {
      if (may_take(kConstant_sub, 0) && take(kConstant_mul, 1)) joined = kDequantize;
    } else if (next->code == kConstant_mul || next->code == kConstant_add) {
      constants[0] = 1;
      if (may_take(kConstant_mul, 0) && take(kConstant_add, 1)) {
        const bool is_clamped = next->code == kAtLeast && next[1].code == kAtMost;
        joined = is_clamped && take(kAtLeast, 2) && take(kAtMost, 3) ? kRamp
                 : from->code == kConstant_mul                       ? kScaleAndShift
                                                                     : kUncovered;
      }
    } else if (take(kConstant_max_number, 0)) {
      if (take(kAtMost, 1) && take(kConstant_add, 2) && take(kConstant_sub, 3) && take(kConstant_mul, 4))
        joined = kRoundTrip;
    } else if (take(k_round) && may_take(kConstant_add, 0) && take(kAtLeast, 1) && take(kAtMost, 2) &&
               take(kToInteger)) {
      joined = kQuantize;
    }
    *to = joined == kUncovered ? *from : Action{joined, from->index, constants};
    from = joined == kUncovered ? from + 1 : next;
  }
}

void RegisterProgram::add(int code, int index, uint64_t constant) {
  is_covered_ &= code < kUncovered;
  actions_[count_++] = {static_cast<uint8_t>(code), static_cast<uint8_t>(index), {float_from_bits(constant)}};
}

void RegisterProgram::fetch(int step, bool is_other) {
  const Step& source = program_.steps[step];
  if (source.opcode == Opcode::constant)
    return add(size_of(source.dtype) == 4 ? kRepeat + is_other : kUncovered, 0, source.immediate);
  if (source.opcode == Opcode::product) return add(kLoad_f32 + is_other, kProduct);
  if (source.opcode == Opcode::load) return add(load_code(source.dtype) + is_other, static_cast<int>(source.immediate));
  add(kRestore + is_other, step);
}

void RegisterProgram::translate(int index) {
  const Step& step = program_.steps[index];
  const bool is_binary = arity(step.opcode) == 2;
  const bool commutes = step.opcode == Opcode::add || step.opcode == Opcode::mul;
  const bool swaps = commutes && step.operands[1] == held_;
  const int first = step.operands[swaps ? 1 : 0];
  const int second = step.operands[swaps ? 0 : 1];

  // The value in the registers is saved if a later step reads it, or this step reads it as another operand.
  const bool is_select = step.opcode == Opcode::select;
  bool is_read_again = ((is_binary || is_select) && second == held_) || (is_select && step.operands[2] == held_);
  for (const Step* later = &step + 1; later < program_.steps + program_.step_count; ++later) {
    for (int i = 0; i < arity(later->opcode); ++i) is_read_again |= later->operands[i] == held_;
  }
  if (is_read_again) add(kSave, held_);
  if (first != held_) fetch(first, false);
  held_ = index;

  const DType from = result_lane(program_.steps[first]);
  const Step& other = program_.steps[second];
  if (step.opcode == Opcode::store) {
    add(load_code(step.dtype) + 2, static_cast<int>(step.immediate));
  } else if (step.opcode == Opcode::convert) {
    add(from == DType::i32 && step.dtype == DType::f32   ? kToFloat
        : from == DType::f32 && step.dtype == DType::i32 ? kToInteger
                                                         : kUncovered);
  } else if (step.opcode == Opcode::narrow) {
    add(step.dtype == DType::u8     ? kNarrowU8
        : step.dtype == DType::i8   ? kNarrowI8
        : step.dtype == DType::bf16 ? kNarrowBf16
                                    : kUncovered);
  } else if (step.dtype != DType::f32) {
    add(kUncovered);
  } else if (is_select) {
    fetch(second, true);
    add(kSaveOther, index);
    fetch(step.operands[2], true);
    add(kSelect, index);
  } else if (step.opcode == Opcode::lt || step.opcode == Opcode::le) {
    fetch(second, true);
    add(step.opcode == Opcode::lt ? kLess : kLessOrEqual);
  } else if (is_binary && other.opcode == Opcode::constant) {
    const bool is_bound = (step.opcode == Opcode::min || step.opcode == Opcode::max) &&
                          !__builtin_isnan(float_from_bits(other.immediate));
    add(!is_bound                    ? arithmetic_code(step.opcode) + 1
        : step.opcode == Opcode::max ? kAtLeast
                                     : kAtMost,
        0, other.immediate);
  } else {
    if (is_binary) fetch(second, true);
    add(arithmetic_code(step.opcode));
  }
}

#define INGOT_EACH INGOT_UNROLL for (int i = 0; i < kHeld; ++i)

bool RegisterProgram::run(const Tile& tile) const {
  // The held vectors lie along a row or down a column, whichever leaves fewer of them unused.
  const int64_t whole_vectors = tile.columns % kWidth == 0 ? tile.columns / kWidth : 0;
  const int64_t passes_down = ceil_div(tile.rows, kHeld) * ceil_div(tile.columns, kWidth);
  const bool along = whole_vectors > 0 && tile.rows * ceil_div(whole_vectors, kHeld) <= passes_down;
  if (!is_covered_ || (along ? whole_vectors : tile.rows) < kHeld / 2) return false;

  Cursor cursors[kMaxStreams + 1];
  cursors[kProduct] = {const_cast<char*>(static_cast<const char*>(tile.product)), tile.product_stride * 4, 4};
  for (const Step* step = program_.steps; step < program_.steps + program_.step_count; ++step) {
    if (step->opcode != Opcode::load && step->opcode != Opcode::store) continue;
    const int rank = program_.outer_rank;
    const int64_t* strides = program_.strides + step->immediate * (rank + 2);
    if (strides[rank + 1] != 1) return false;
    const int64_t size = size_of(step->dtype);
    cursors[step->immediate] = {
        program_.streams[step->immediate] + tile_offset(tile, program_.outer_extents, strides, rank) * size,
        strides[rank] * size, size};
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
    const auto read = [&]<DType D>(int stream, Floats(&to)[kHeld]) INGOT_LAMBDA {
      for_each_place(stream, [&](int i, const char* at, int64_t lanes)
                                 INGOT_LAMBDA { to[i] = Floats(decode<D>(load(as<Stored<D>>(at), lanes))); });
    };
    for (const Action* action = actions_;; ++action) {
      const auto constant = [action](int index = 0) INGOT_LAMBDA { return splat(action->constants[index]); };
      switch (static_cast<Code>(action->code)) {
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
        case kAddStream:
          for_each_place(action->index, [&](int i, const char* at, int64_t lanes)
                                            INGOT_LAMBDA { value[i] += load(as<float>(at), lanes); });
          break;
        case kMulStream:
          for_each_place(action->index, [&](int i, const char* at, int64_t lanes)
                                            INGOT_LAMBDA { value[i] *= load(as<float>(at), lanes); });
          break;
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
          INGOT_ELEMENTS(X)
#undef X
#define X(op)                                                   \
  case k_##op:                                                  \
    INGOT_EACH value[i] = compute<Opcode::op, float>(value[i]); \
    break;
          INGOT_UNARY(X)
#undef X
#define X(op)                                                                               \
  case k_##op: INGOT_EACH value[i] = compute<Opcode::op, float>(value[i], other[i]); break; \
  case kConstant_##op:                                                                      \
    INGOT_EACH value[i] = compute<Opcode::op, float>(value[i], constant());                 \
    break;
          INGOT_BINARY(X)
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

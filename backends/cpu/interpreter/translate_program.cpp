#include "backends/cpu/interpreter/translate_program.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ingot::cpu {
namespace {

using enum RegisterAction::Code;
using Actions = std::vector<RegisterAction>;

RegisterAction::Code load_code(DType dtype) {
  switch (dtype == DType::i32 ? DType::f32 : dtype) {
#define X(type) \
  case DType::type: return kLoad_##type;
    INGOT_REGISTER_ELEMENTS(X)
#undef X
    default: return kUncovered;
  }
}

RegisterAction::Code float_code(Opcode opcode) {
  switch (opcode) {
#define X(op) \
  case Opcode::op: return k_##op;
    INGOT_REGISTER_UNARY(X)
    INGOT_REGISTER_BINARY(X)
#undef X
    case Opcode::lt: return kLess;
    case Opcode::le: return kLessOrEqual;
    default: return kUncovered;
  }
}

float as_float(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

/// Gives each step its own actions.
class StepTranslator {
 public:
  explicit StepTranslator(std::span<const Step> steps) : steps_(steps) {}

  Actions run() {
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (arity(steps_[index].opcode) > 0) translate(index);
    }
    add(kEnd);
    return actions_;
  }

 private:
  void add(int code, uint64_t index = 0, uint64_t constant = 0) {
    actions_.push_back({static_cast<RegisterAction::Code>(std::min<int>(code, kUncovered)),
                        static_cast<uint8_t>(index),
                        {as_float(constant)}});
  }

  void fetch(int step, bool is_other) {
    const Step& source = steps_[step];
    const int side = is_other ? 1 : 0;
    if (source.opcode == Opcode::constant)
      return add(size_of(source.dtype) == 4 ? kRepeat + side : kUncovered, 0, source.immediate);
    if (source.opcode == Opcode::product) return add(kLoad_f32 + side, kProductStream);
    if (source.opcode == Opcode::load) return add(load_code(source.dtype) + side, source.immediate);
    add(kRestore + side, step);
  }

  /// Brings a step's first operand into the registers, and returns its second.
  int hold_first_operand(int index) {
    const Step& step = steps_[index];
    const bool swaps = (step.opcode == Opcode::add || step.opcode == Opcode::mul) && step.operands[1] == held_;
    const int first = step.operands[swaps ? 1 : 0];
    const int second = step.operands[swaps ? 0 : 1];
    const int operands = arity(step.opcode);
    bool is_read_again = (operands > 1 && second == held_) || (operands > 2 && step.operands[2] == held_);
    for (const Step& later : steps_.subspan(index + 1))
      is_read_again |= std::count(later.operands, later.operands + arity(later.opcode), held_) > 0;
    if (is_read_again) add(kSave, held_);
    if (first != held_) fetch(first, false);
    held_ = index;
    return second;
  }

  void translate(int index) {
    const Step& step = steps_[index];
    const int second = hold_first_operand(index);
    const DType from = result_lane(steps_[step.operands[0]]);
    if (step.opcode == Opcode::store) {
      add(load_code(step.dtype) + 2, step.immediate);
    } else if (step.opcode == Opcode::convert) {
      add(from == DType::i32 && step.dtype == DType::f32   ? kToFloat
          : from == DType::f32 && step.dtype == DType::i32 ? kToInteger
                                                           : kUncovered);
    } else if (step.opcode == Opcode::narrow) {
      add(step.dtype == DType::u8     ? kNarrowU8
          : step.dtype == DType::i8   ? kNarrowI8
          : step.dtype == DType::bf16 ? kNarrowBf16
                                      : kUncovered);
    } else if (step.dtype == DType::f32) {
      translate_float(index, second);
    } else if (step.dtype == DType::i32 && (step.opcode == Opcode::add || step.opcode == Opcode::sub)) {
      fetch(second, true);
      add(step.opcode == Opcode::add ? kAddIntegers : kSubIntegers);
    } else {
      add(kUncovered);
    }
  }

  void translate_float(int index, int second) {
    const Step& step = steps_[index];
    const Step& other = steps_[second];
    const bool is_binary = arity(step.opcode) == 2;
    if (step.opcode == Opcode::select) {
      fetch(second, true);
      add(kSaveOther, index);
      fetch(step.operands[2], true);
      add(kSelect, index);
    } else if (is_binary && !is_comparison(step.opcode) && other.opcode == Opcode::constant) {
      const bool is_bound =
          (step.opcode == Opcode::min || step.opcode == Opcode::max) && !std::isnan(as_float(other.immediate));
      add(!is_bound                    ? float_code(step.opcode) + 1
          : step.opcode == Opcode::max ? kAtLeast
                                       : kAtMost,
          0, other.immediate);
    } else {
      if (is_binary) fetch(second, true);
      add(float_code(step.opcode));
    }
  }

  std::span<const Step> steps_;
  Actions actions_;
  /// The step whose result is in `value`.
  int held_ = -1;
};

/// Matches actions one after another, and gathers their constants.
struct ActionReader {
  const RegisterAction* next;
  RegisterAction joined{kUncovered, next->index, {}};

  bool take(RegisterAction::Code code, int place = -1) {
    if (next->code != code) return false;
    if (place >= 0) joined.constants[place] = next->constants[0];
    ++next;
    return true;
  }
  bool may_take(RegisterAction::Code code, int place) { return take(code, place) || true; }
  bool take_with(RegisterAction::Code code, uint8_t index) { return next->index == index && take(code); }

  /// x < c ? x × slope : x, of which nothing else reads x or the product. The kSave of x has been taken.
  bool take_leak() {
    const uint8_t x = joined.index;
    if (!take(kConstant_mul, 0)) return false;
    const uint8_t scaled = next->index;
    if (!take(kSave) || !take_with(kRestore, x) || !take(kRepeatOther, 1) || !take(kLess) ||
        !take_with(kRestoreOther, scaled) || !take(kSaveOther) || !take_with(kRestoreOther, x) || !take(kSelect))
      return false;
    for (const RegisterAction* later = next; later->code != kEnd; ++later) {
      const bool restores = later->code == kRestore || later->code == kRestoreOther;
      if (restores && (later->index == x || later->index == scaled)) return false;
    }
    return true;
  }

  /// The one code for the actions that it takes, or kUncovered.
  RegisterAction::Code take_sequence() {
    if (take(kLoadOther_f32)) {
#define X(op) \
  if (take(k_##op)) return kStream_##op;
      INGOT_REGISTER_ARITHMETIC(X)
#undef X
    } else if (take(kSave)) {
      if (take_leak()) return kLeak;
    } else if (take(kToFloat)) {
      if (may_take(kConstant_sub, 0) && take(kConstant_mul, 1)) return kDequantize;
    } else if (const bool scales = take(kConstant_mul, 0); take(kConstant_add, 1)) {
      if (!scales) joined.constants[0] = 1;
      if (next->code == kAtLeast && next[1].code == kAtMost && take(kAtLeast, 2) && take(kAtMost, 3)) return kRamp;
      if (scales) return kScaleAndShift;
    } else if (scales) {
      return kUncovered;
    } else if (take(kConstant_max_number, 0)) {
      if (take(kAtMost, 1) && take(kConstant_add, 2) && take(kConstant_sub, 3) && take(kConstant_mul, 4))
        return kRoundTrip;
    } else if (take(k_round) && may_take(kConstant_add, 0) && take(kAtLeast, 1) && take(kAtMost, 2) &&
               take(kToInteger)) {
      return kQuantize;
    }
    return kUncovered;
  }
};

/// Saves dispatches.
Actions with_sequences_joined(const Actions& actions) {
  Actions shorter;
  for (const RegisterAction* from = actions.data(); from < actions.data() + actions.size();) {
    ActionReader reader{from};
    reader.joined.code = reader.take_sequence();
    const bool is_joined = reader.joined.code != kUncovered;
    shorter.push_back(is_joined ? reader.joined : *from);
    from = is_joined ? reader.next : from + 1;
  }
  return shorter;
}

}  // namespace

RegisterProgram translate_program(std::span<const Step> steps, std::vector<RegisterAction>& actions) {
  actions = with_sequences_joined(StepTranslator(steps).run());
  if (std::ranges::count(actions, kUncovered, &RegisterAction::code) > 0) return {};
  RegisterProgram program{.actions = actions.data(), .may_repeat = UINT8_MAX};
  for (const Step& step : steps) {
    if (step.opcode != Opcode::load && step.opcode != Opcode::store) continue;
    uint8_t& bytes = program.element_bytes[step.immediate];
    if (bytes != 0 && bytes != size_of(step.dtype)) return {};
    bytes = size_of(step.dtype);
    if (step.opcode == Opcode::store || bytes != 4) program.may_repeat &= ~(1U << step.immediate);
  }
  return program;
}

}  // namespace ingot::cpu

// The operands that each operator takes, and which profile or extension permits each choice of types.
#include <algorithm>
#include <array>

#include "core/support/text.h"
#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

/// The types that a signature's letters a, b and c stand for.
struct Mode {
  Features features;
  DType a, b = a, c = b;
};
using Modes = std::vector<Mode>;

struct Signature {
  std::string_view name;
  /// A letter for each operand, then for each result: a, b, c, or ? bool, 8 i8, I i32, m a multiplier, s a shape.
  std::string_view inputs, outputs;
  Modes modes = {};
  /// The rank of each leading operand: a digit, + for at least 1, or . for any.
  std::string_view ranks = {};
};

Modes operator+(Modes a, const Modes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Modes pairs(Features features, const std::vector<DType>& from, const std::vector<DType>& to) {
  Modes modes;
  for (const DType a : from) {
    for (const DType b : to) modes.push_back({features, a, b});
  }
  return modes;
}

Modes both_ways(Features features, const std::vector<DType>& some, const std::vector<DType>& others) {
  return pairs(features, some, others) + pairs(features, others, some);
}

/// In the order of Op.
std::vector<Signature> make_signatures() {
  using enum DType;
  constexpr Features kEither = kProInt | kProFp;
  const std::vector integer_types{i8, i16, i32};
  const Modes floats{{kProFp, f16}, {kProFp, f32}, {kExtBf16, bf16}};
  const Modes tiny{{kExtFp8E4M3, f8e4m3fn}, {kExtFp8E5M2, f8e5m2}};
  const Modes flags{{kEither, boolean}};
  const Modes int32{{kProInt, i32}};
  const Modes any_int32{{kEither, i32}};
  const Modes integers{{kProInt, i8}, {kProInt, i16}, {kProInt, i32}};
  const Modes any_integers{{kEither, i8}, {kEither, i16}, {kEither, i32}};
  const Modes activations = Modes{{kProInt, i8}, {kExtInt16, i16}} + floats;
  const Modes indexed = integers + floats + tiny;
  const Modes moved = indexed + flags;
  const Modes stored = any_integers + flags + floats + tiny + Modes{{kExtInt4, i4}, {kExtInt16, kInt48}};
  const Modes tiny_products{{kExtFp8E4M3, f8e4m3fn, f8e4m3fn, f16}, {kExtFp8E5M2, f8e5m2, f8e5m2, f16}};
  const Modes convolved =
      Modes{{kProInt, i8, i8, i32}, {kExtInt4, i8, i4, i32}, {kExtInt16, i16, i8, kInt48}} + floats + tiny_products;
  const Modes multiplied = tiny_products + Modes{{kProInt, i8, i8, i32}, {kExtInt16, i16, i16, kInt48},
                                                 {kProFp, f16},          {kProFp, f16, f16, f32},
                                                 {kProFp, f32},          {kExtBf16, bf16, bf16, f32}};
  const Modes casts = both_ways(kProInt, {boolean}, integer_types) + both_ways(kProInt, {i8}, {i16, i32}) +
                      both_ways(kProInt, {i16}, {i32}) + both_ways(kProFp, {f16, f32}, integer_types) +
                      both_ways(kProFp, {f16}, {f32}) + both_ways(kExtBf16, {bf16}, {i8, i16, i32, f32}) +
                      both_ways(kExtFp8E4M3, {f8e4m3fn}, {f16, bf16, f32}) +
                      both_ways(kExtFp8E5M2, {f8e5m2}, {f16, bf16, f32});
  return {
      {"ARGMAX", "a", "I", activations + tiny, "+"},
      {"AVG_POOL2D", "aaa", "a", activations + tiny, "411"},
      {"CONV2D", "abcab", "c", convolved, "44111"},
      {"CONV3D", "abcab", "c", convolved, "55111"},
      {"DEPTHWISE_CONV2D", "abcab", "c", convolved, "44111"},
      {"FFT2D", "aa", "aa", {{kExtFft, f32}}, "33"},
      {"MATMUL", "abab", "c", multiplied, "3311"},
      {"MAX_POOL2D", "a", "a", activations + tiny, "4"},
      {"RFFT2D", "a", "aa", {{kExtFft, f32}}, "3"},
      {"TRANSPOSE_CONV2D", "abcab", "c", convolved, "44111"},
      {"CLAMP", "a", "a", activations},
      {"ERF", "a", "a", floats},
      {"SIGMOID", "a", "a", floats},
      {"TANH", "a", "a", floats},
      {"ADD", "aa", "a", any_int32 + floats},
      {"ARITHMETIC_RIGHT_SHIFT", "aa", "a", integers},
      {"BITWISE_AND", "aa", "a", integers},
      {"BITWISE_OR", "aa", "a", integers},
      {"BITWISE_XOR", "aa", "a", integers},
      {"INTDIV", "aa", "a", any_int32},
      {"LOGICAL_AND", "aa", "a", flags},
      {"LOGICAL_LEFT_SHIFT", "aa", "a", any_integers},
      {"LOGICAL_RIGHT_SHIFT", "aa", "a", any_integers},
      {"LOGICAL_OR", "aa", "a", flags},
      {"LOGICAL_XOR", "aa", "a", flags},
      {"MAXIMUM", "aa", "a", int32 + floats},
      {"MINIMUM", "aa", "a", int32 + floats},
      {"MUL", "aa8", "b", pairs(kProInt, {i8, i16}, {i32}) + any_int32 + floats, "..1"},
      {"POW", "aa", "a", floats},
      {"SUB", "aa", "a", any_int32 + floats},
      {"TABLE", "aa", "b", {{kProInt, i8}, {kExtInt16, i16, i32}}, ".1"},
      {"ABS", "a", "a", int32 + floats},
      {"BITWISE_NOT", "a", "a", integers},
      {"CEIL", "a", "a", floats},
      {"CLZ", "a", "a", int32},
      {"COS", "a", "a", floats},
      {"EXP", "a", "a", floats},
      {"FLOOR", "a", "a", floats},
      {"LOG", "a", "a", floats},
      {"LOGICAL_NOT", "a", "a", flags},
      {"NEGATE", "aaa", "a", integers + floats, ".11"},
      {"RECIPROCAL", "a", "a", floats},
      {"RSQRT", "a", "a", floats},
      {"SIN", "a", "a", floats},
      {"SELECT", "?aa", "a", flags + integers + floats},
      {"EQUAL", "aa", "?", int32 + floats},
      {"GREATER", "aa", "?", int32 + floats},
      {"GREATER_EQUAL", "aa", "?", int32 + floats},
      {"REDUCE_ALL", "a", "a", flags, "+"},
      {"REDUCE_ANY", "a", "a", flags, "+"},
      {"REDUCE_MAX", "a", "a", integers + floats, "+"},
      {"REDUCE_MIN", "a", "a", integers + floats, "+"},
      {"REDUCE_PRODUCT", "a", "a", floats, "+"},
      {"REDUCE_SUM", "a", "a", int32 + floats, "+"},
      {"CONCAT", "a", "a", activations + int32 + flags + tiny, "+"},
      {"PAD", "asa", "a", moved, "+.1"},
      {"RESHAPE", "as", "a", moved},
      {"REVERSE", "a", "a", moved, "+"},
      {"SLICE", "ass", "a", moved, "+"},
      {"TILE", "as", "a", moved, "+"},
      {"TRANSPOSE", "a", "a", moved, "+"},
      {"GATHER", "aI", "a", indexed, "32"},
      {"SCATTER", "aIa", "a", indexed, "323"},
      {"RESIZE", "asss", "b", activations + Modes{{kProInt, i8, i32}, {kExtInt16, i16, kInt48}}, "4"},
      {"CAST", "a", "b", casts},
      {"RESCALE", "am8ab", "b",
       pairs(kProInt, integer_types, integer_types) + pairs(kExtInt16, {kInt48}, integer_types), ".1111"},
      {"CONST", "", "a", stored},
      {"IDENTITY", "a", "a", stored},
      {"CUSTOM", "", ""},
      {"COND_IF", "", ""},
      {"WHILE_LOOP", "", ""},
      {"VARIABLE", "", ""},
      {"VARIABLE_WRITE", "", ""},
      {"VARIABLE_READ", "", ""},
      {"CONST_SHAPE", "", "s", flags},
  };
}

const Signature& signature_of(Op op) {
  static const std::vector<Signature> signatures = make_signatures();
  return signatures.at(static_cast<size_t>(op) - 1);
}

bool fits(const Site& site, const std::vector<size_t>& slots, std::string_view letters, const Mode& mode) {
  const DType multiplier = site.node.fields.scale32 ? DType::i32 : DType::i16;
  const std::array types{mode.a, mode.b, mode.c, DType::boolean, DType::i8, DType::i32, multiplier, DType::i64};
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = site.block.slots[slots[i]];
    const char letter = letters[std::min(i, letters.size() - 1)];
    if (slot.is_shape != (letter == 's') || slot.dtype != types[std::string_view("abc?8Ims").find(letter)])
      return false;
  }
  return true;
}

std::string types_text(const Site& site, const std::vector<size_t>& slots) {
  std::vector<std::string> types;
  for (const size_t slot : slots) types.push_back(site.block.slots[slot].type_text());
  return join(types);
}

}  // namespace

std::string_view name_of(Op op) { return signature_of(op).name; }

Features check_signature(const Site& site) {
  const Operator& node = site.node;
  const Signature& signature = signature_of(node.op);
  const bool counted = node.op == Op::concat ? !node.inputs.empty() : node.inputs.size() == signature.inputs.size();
  require(counted && node.outputs.size() == signature.outputs.size(), RuleClass::structure,
          "expected {} operands and {} results, found {} and {}", signature.inputs.size(), signature.outputs.size(),
          node.inputs.size(), node.outputs.size());
  const auto mode = std::ranges::find_if(signature.modes, [&](const Mode& each) {
    return fits(site, node.inputs, signature.inputs, each) && fits(site, node.outputs, signature.outputs, each);
  });
  if (mode == signature.modes.end()) {
    throw Broken(RuleClass::type, fmt::format("it is not defined from ({}) to {}", types_text(site, node.inputs),
                                              types_text(site, node.outputs)));
  }
  for (size_t i = 0; i < signature.ranks.size(); ++i) {
    const char wanted = signature.ranks[i];
    const int64_t rank = std::ssize(site.in(i).shape);
    require(wanted == '.' || (wanted == '+' ? rank > 0 : rank == wanted - '0'), RuleClass::rank,
            "operand {} must have rank {}, and is {}", i, wanted == '+' ? "1 or more" : std::string(1, wanted),
            site.in(i).type_text());
  }
  return mode->features;
}

}  // namespace ingot::tosa

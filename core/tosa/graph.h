// A TOSA 1.0 graph in memory, as the back end writes it and the frontend reads it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/tensor.h"

namespace ingot::tosa {

/// TOSA has no 64-bit tensors, so i64 stands for its 48-bit accumulator.
inline constexpr DType kInt48 = DType::i64;

// These enumerations have the numbers that files hold.
// clang-format off
enum class Op : uint32_t {
  argmax = 1, avg_pool2d, conv2d, conv3d, depthwise_conv2d, fft2d, matmul, max_pool2d, rfft2d, transpose_conv2d,
  clamp, erf, sigmoid, tanh,
  add, arithmetic_right_shift, bitwise_and, bitwise_or, bitwise_xor, intdiv, logical_and, logical_left_shift,
  logical_right_shift, logical_or, logical_xor, maximum, minimum, mul, pow, sub, table,
  abs, bitwise_not, ceil, clz, cos, exp, floor, log, logical_not, negate, reciprocal, rsqrt, sin,
  select, equal, greater, greater_equal,
  reduce_all, reduce_any, reduce_max, reduce_min, reduce_product, reduce_sum,
  concat, pad, reshape, reverse, slice, tile, transpose, gather, scatter, resize, cast, rescale,
  constant, identity, custom, cond_if, while_loop, variable, variable_write, variable_read, const_shape,
};
// clang-format on
enum class NanMode : uint32_t { propagate = 1, ignore };
enum class Rounding : uint32_t { single = 1, inexact, twice };
enum class ResizeMode : uint32_t { nearest = 1, bilinear };

/// The attributes of all operators in one struct. Each operator uses only some of them.
struct Fields {
  int64_t axis = 0;
  Ints kernel = {}, stride = {}, pad = {}, dilation = {}, perm = {};
  std::optional<DType> accumulator = {};
  double low = 0, high = 0;
  NanMode nan_mode = NanMode::propagate;
  ResizeMode resize_mode = ResizeMode::nearest;
  Rounding rounding = Rounding::single;
  bool scale32 = true, per_channel = false, input_unsigned = false, output_unsigned = false;
  bool round = false, inverse = false;
  /// Names of blocks: the then and else branches, or a loop's condition and body.
  std::vector<std::string> blocks = {};
};

/// A tensor, or a list of sizes that is an operand of RESHAPE and its like.
struct Slot {
  std::string name;
  DType dtype = DType::i8;
  Ints shape;
  std::optional<Tensor> data = {};
  bool is_shape = false;

  /// "i8[1, 3]"
  [[nodiscard]] std::string type_text() const;
};

struct Operator {
  Op op;
  std::vector<size_t> inputs, outputs;  // among the block's slots
  Fields fields = {};
  /// The node of the source model that it came from.
  std::string source = {};
};

struct Block {
  std::string name = "main";
  std::vector<Slot> slots;
  std::vector<Operator> operators;
  std::vector<size_t> inputs, outputs;
};

/// The first block is the program. The others are the bodies of its control flow.
using Blocks = std::vector<Block>;

const Block* find_block(const Blocks& blocks, std::string_view name);
/// As the specification spells it: "CONV2D".
std::string_view name_of(Op op);
using ingot::name_of;
const char* element_name(DType dtype);
bool is_convolution(Op op);
bool is_reduction(Op op);

bool has_identifier(std::string_view bytes);
/// Constants borrow from `bytes`, which `owner` keeps alive. Operators come out in an order that can be run.
Blocks read(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string write(const Blocks& blocks);

}  // namespace ingot::tosa

// What the reader and the writer of TOSA files agree on.
#pragma once

#include <utility>

#include "core/tosa/graph.h"
#include "tosa_generated.h"

namespace ingot::tosa {

inline constexpr std::pair<fb::Element, DType> kElements[] = {
    {fb::Element::boolean, DType::boolean}, {fb::Element::i4, DType::i4},         {fb::Element::i8, DType::i8},
    {fb::Element::i16, DType::i16},         {fb::Element::i32, DType::i32},       {fb::Element::i48, kInt48},
    {fb::Element::f32, DType::f32},         {fb::Element::f16, DType::f16},       {fb::Element::bf16, DType::bf16},
    {fb::Element::f8e4m3, DType::f8e4m3fn}, {fb::Element::f8e5m2, DType::f8e5m2},
};

inline constexpr int64_t kInt48Bytes = 6;

/// MLIR's spelling of a named location, which Arm's translator expects around a source node's name.
inline constexpr std::string_view kLocationStart = "loc(\"", kLocationEnd = "\")";

/// Which table of the schema holds an operator's attributes.
enum class Layout { none, axis, axis_and_nan, pool, conv, transpose_conv, clamp, flag, mode, perm, rescale, blocks };

constexpr Layout layout_of(Op op) {
  switch (op) {
    case Op::argmax:
    case Op::reduce_max:
    case Op::reduce_min: return Layout::axis_and_nan;
    case Op::reduce_all:
    case Op::reduce_any:
    case Op::reduce_product:
    case Op::reduce_sum:
    case Op::concat:
    case Op::reverse: return Layout::axis;
    case Op::avg_pool2d:
    case Op::max_pool2d: return Layout::pool;
    case Op::conv2d:
    case Op::conv3d:
    case Op::depthwise_conv2d: return Layout::conv;
    case Op::transpose_conv2d: return Layout::transpose_conv;
    case Op::clamp: return Layout::clamp;
    case Op::fft2d:
    case Op::arithmetic_right_shift: return Layout::flag;
    case Op::maximum:
    case Op::minimum:
    case Op::resize: return Layout::mode;
    case Op::transpose: return Layout::perm;
    case Op::rescale: return Layout::rescale;
    case Op::cond_if:
    case Op::while_loop: return Layout::blocks;
    default: return Layout::none;
  }
}

}  // namespace ingot::tosa

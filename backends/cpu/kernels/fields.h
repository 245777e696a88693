// How a kernel's parameter struct is written. It is a template over its integer: the planner fills it with symbolic
// sizes, the verifier with ones that refuse to overflow, and the kernel reads plain ones. So each formula exists once.
//
//   INGOT_FIELDS  its only data members. None is negative, and strides count elements.
//   kOperands     its operands. Only the first may be written.
//   footprint()   bytes reached from each operand's start
//   work()        how many items threads may share
//   cost()        rough cycles in all, to decide whether sharing pays
//
// And where they apply:
//
//   scratch()     bytes that each thread needs. It must not shrink when a field grows, because the memory is
//                 reserved for the fields' upper bounds.
//   most_parts()  into how many parts an item may be cut, where threads would otherwise be idle
//   space()       the extents that its elementwise program covers
//   is_valid()    what the kernel and these formulas take for granted. It gets plain integers from an untrusted tape.
//
// Tapes store fields and operands by name, so both may be added and reordered, but not renamed. In an older tape a new
// operand is null, and a new field has its default: its initializer, or else 0. That must mean what the kernel did
// before. A field whose name ends in that of an enum in plan/enums.cpp, such as `dtype`, holds a value of that enum.
#pragma once

#include <array>
#include <cstdint>

#include "backends/cpu/kernels/layout.h"

#define INGOT_TEXT(...) #__VA_ARGS__
#define INGOT_FIELDS(...) \
  I __VA_ARGS__;          \
  static constexpr const char* kFieldText = INGOT_TEXT(__VA_ARGS__);

namespace ingot::cpu {

struct Operand {
  const char* name;
  /// What the kernel expects if the operand is a weight.
  Layout layout = Layout::plain;
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t max(int64_t a, int64_t b) { return a < b ? b : a; }

inline constexpr int64_t kCacheLine = 64;
/// The u8 product reads its input four bytes at a time, so a buffer of bytes has this many more.
inline constexpr int64_t kByteTensorSlack = 3;
/// Each thread's scratch memory starts on its own pair of cache lines, since CPUs fetch lines in pairs.
inline constexpr int64_t kScratchAlignment = 2 * kCacheLine;
/// Weights are packed in panels of this many columns, whatever the ISA. A step along a panel is one
/// cache line: a float for each column, or four 8-bit values.
inline constexpr int64_t kPanelColumns = 16;
inline constexpr int64_t kBlockColumns = 64;
inline constexpr int64_t kMaxTileRows = 6;
/// A product with no more weights than this keeps them in the cache from one block of rows to the next.
inline constexpr int64_t kMostNearBytes = 64 << 10;
/// In a product of no more steps than this, starting and finishing a tile takes a good share of the time.
inline constexpr int64_t kShallowSteps = 160;
/// Winograd's convolution gives its program up to this many tiles at once.
inline constexpr int64_t kFinishedTiles = 4;
inline constexpr int64_t kDepthwisePixels = 7;
/// A depthwise filter with up to this dilation runs as that many plain ones, each on its own pixels.
inline constexpr int64_t kMostPhases = 4;
inline constexpr int64_t kAttentionRows = 24;
/// Attention scores this many keys at a time, for a block of kBlockColumns queries.
inline constexpr int64_t kAttentionKeys = 66;
/// Products in pairs prepare their rows in groups of this many floats, and multiply this many rows at once.
inline constexpr int64_t kPairedGroup = 48;
inline constexpr int64_t kPairedRows = 5;
inline constexpr int64_t kBlendTaps = 4;
inline constexpr int64_t kMaxNormRows = 8;
/// About how many elements make one work item of a simple kernel.
inline constexpr int64_t kItemElements = 4096;

template <class I>
I packed_bytes(const I& steps, const I& columns) {
  return steps * ceil_div(columns, kPanelColumns) * kCacheLine;
}

}  // namespace ingot::cpu

// A kernel's parameters are a template over its integer: the planner fills it with symbolic
// sizes and a kernel reads plain ones, so each formula below is written once.
//
//   work()       how many items threads may share
//   cost()       rough cycles in all, to decide whether sharing pays
//   scratch()    bytes that each thread needs
//   footprint()  bytes reached from each operand's start; operand 0 is the only one written
//   space()      the extents that its elementwise program covers, if it can have one
//
// No parameter is negative, and strides count elements. Tapes store the fields in this order.
#pragma once

#include <array>
#include <cstdint>

#define INGOT_TEXT(...) #__VA_ARGS__
#define INGOT_FIELDS(...)                                             \
  I __VA_ARGS__;                                                      \
  static constexpr const char* kFieldNames = INGOT_TEXT(__VA_ARGS__); \
  template <class Visit>                                              \
  void visit(Visit&& visitor) {                                       \
    visitor(__VA_ARGS__);                                             \
  }

namespace ingot::cpu {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t max(int64_t a, int64_t b) { return a < b ? b : a; }

inline constexpr int64_t kCacheLine = 64;
/// Weights are packed in panels of this many columns, whatever the ISA. A step along a panel is one
/// cache line: a float for each column, or four 8-bit values.
inline constexpr int64_t kPanelColumns = 16;
inline constexpr int64_t kBlockColumns = 64;
inline constexpr int64_t kMaxTileRows = 6;
inline constexpr int64_t kDepthwisePixels = 7;
inline constexpr int64_t kAttentionRows = 24;
/// About how many elements make one work item of a simple kernel.
inline constexpr int64_t kItemElements = 4096;

template <class I>
I packed_bytes(const I& steps, const I& columns) {
  return steps * ceil_div(columns, kPanelColumns) * kCacheLine;
}

}  // namespace ingot::cpu

// Reads a chunk of packed weights, in the layout that chunk_bytes() describes. `lane` is a column of the chunk.
#pragma once

#include "backends/cpu/kernels/stream.h"

namespace ingot::cpu::INGOT_ISA {

template <BlockFormat Format>
INGOT_INLINE Bits levels_of(Bits indices) {
  using Bytes = Vector<uint8_t, 4 * kWidth>;
  auto codes = Bytes(indices);
#if INGOT_WIDTH > 4 || defined(INGOT_NEON)
  Bytes table;
  _Pragma("GCC unroll 64") for (int i = 0; i < 4 * kWidth; ++i) table[i] = info(Format).level(i % 16);
#ifdef INGOT_NEON
  asm("tbl %0.16b, {%1.16b}, %0.16b" : "+w"(codes) : "w"(table));
#else
  asm("vpshufb %0, %1, %0" : "+v"(codes) : "v"(table));
#endif
#else
  for (int i = 0; i < 4 * kWidth; ++i) codes[i] = info(Format).level(codes[i]);
#endif
  return Bits(codes);
}

template <BlockFormat Format>
struct PackedChunk {
  static constexpr BlockInfo kInfo = info(Format);
  static constexpr int kGroup = kInfo.group;
  static constexpr int64_t kBytes = chunk_bytes(kInfo, kChunkDepth);
  static constexpr bool kHasMinimum = kInfo.has_minimum;
  static constexpr int kLargest = kInfo.largest_code();
  /// Whether a code is a signed byte plus 128.
  static constexpr bool kIsCentred = kInfo.offset == 128;

  const char* lines;
  const char* factors;

  INGOT_INLINE PackedChunk(const char* chunk, int64_t groups)
      : lines(chunk), factors(chunk + groups * kInfo.bits * kCacheLine) {}

  template <int Width>
  INGOT_INLINE static Bits field(const char* plane, int step, int lane) {
    const Bits line = load(as<uint32_t>(plane + step % Width * kCacheLine) + lane);
    return line >> (step / Width * Width) & 0x01010101U * ((1U << Width) - 1);
  }

  INGOT_INLINE Bits codes(int64_t group, int step, int lane) const {
    constexpr int kLow = low_bits(kInfo);
    const char* plane = lines + group * kInfo.bits * kCacheLine;
    Bits bits = field<kLow>(plane, step, lane);
    if constexpr (kInfo.bits > kLow) bits |= field<kInfo.bits - kLow>(plane + kLow * kCacheLine, step, lane) << kLow;
    return kInfo.levels == Levels::linear ? bits : levels_of<Format>(bits);
  }

  INGOT_INLINE Floats zero_points(int64_t part, int lane) const {
    if (!kInfo.has_zero_points()) return splat<float>(kInfo.offset);
    const uint8_t* stored = as<uint8_t>(factors + part * kZeroPointGroupBytes) + kPanelColumns * 4;
    return convert<float, int32_t>(convert<int32_t, uint8_t>(load(stored + lane)));
  }

  /// `which` is 0 for the scale, and 1 for the minimum.
  INGOT_INLINE Floats factor(int64_t part, int which, int lane) const {
    if constexpr (kInfo.has_zero_points()) {
      const Floats scales = load(as<float>(factors + part * kZeroPointGroupBytes) + lane);
      return which == 0 ? scales : scales * zero_points(part, lane);
    }
    const int64_t index = (part * (kHasMinimum ? 2 : 1) + which) * kPanelColumns + lane;
    constexpr DType kScaleType = kInfo.scale_type == ScaleType::bf16 ? DType::bf16 : DType::f16;
    if (!kInfo.has_two_levels()) return decode<kScaleType>(load(as<uint16_t>(factors) + index));
    return decode<kScaleType>(load(as<uint16_t>(factors) + which * kPanelColumns + lane)) * kInfo.unit *
           convert<float, int32_t>(convert<int32_t, int8_t>(load(as<int8_t>(factors + kCacheLine) + index)));
  }

  /// Memory is the limit when a weight is used once, and the hardware's own prefetch stops at each page.
  INGOT_INLINE void prefetch(int64_t group) const {
    constexpr int64_t kDistance = 8192;
    constexpr int64_t kShare = (kInfo.bits + 1) * kCacheLine;
    INGOT_UNROLL for (int64_t line = 0; line < kShare; line += kCacheLine)
        __builtin_prefetch(lines + group * kShare + line + kDistance, 0, 2);
  }
};

/// A chunk of one panel, with a byte for each code and a float for each factor.
struct ExpandedPanel {
  uint32_t codes[kChunkDepth / 4][kPanelColumns];
  float factors[2][16][kPanelColumns];
};

/// Neighbouring panels, read as a PackedChunk is.
template <int Group, bool HasMinimum, int Largest, bool IsCentred>
struct ExpandedChunk {
  static constexpr int kGroup = Group;
  static constexpr bool kHasMinimum = HasMinimum;
  static constexpr int kLargest = Largest;
  static constexpr bool kIsCentred = IsCentred;

  const ExpandedPanel* panels;
  int first_lane;

  INGOT_INLINE Bits codes(int64_t group, int step, int lane) const {
    return load(panels[lane / kPanelColumns].codes[group * 8 + step] + first_lane + lane % kPanelColumns);
  }
  INGOT_INLINE Floats factor(int64_t part, int which, int lane) const {
    return load(panels[lane / kPanelColumns].factors[which][part] + first_lane + lane % kPanelColumns);
  }
  INGOT_INLINE void prefetch(int64_t) const {}
};

template <BlockFormat Format>
void expand(const char* chunk, int64_t groups, ExpandedPanel& to) {
  const PackedChunk<Format> from(chunk, groups);
  constexpr int kParts = kGroupDepth / info(Format).group;
  for (int64_t group = 0; group < groups; ++group) {
    from.prefetch(group);
    for (int lane = 0; lane < kPanelColumns; lane += kWidth) {
      INGOT_UNROLL for (int step = 0; step < 8; ++step)
          store(to.codes[group * 8 + step] + lane, from.codes(group, step, lane));
      for (int64_t part = group * kParts; part < (group + 1) * kParts; ++part) {
        store(to.factors[0][part] + lane, from.factor(part, 0, lane));
        if (info(Format).has_minimum) store(to.factors[1][part] + lane, from.factor(part, 1, lane));
      }
    }
  }
}

/// The type that holds a weight of a float format.
template <BlockFormat Format>
using FloatWeight = std::conditional_t<Format == BlockFormat::f32, float, uint16_t>;

template <BlockFormat Format>
INGOT_INLINE Floats load_floats(const FloatWeight<Format>* from) {
  constexpr DType kType = Format == BlockFormat::f32   ? DType::f32
                          : Format == BlockFormat::f16 ? DType::f16
                                                       : DType::bf16;
  return decode<kType>(load(from));
}

/// Calls `body` with the format as a type.
template <int Next = 0, class Body>
INGOT_INLINE void with_format(int64_t format, Body body) {
  if (format == Next) return body(std::integral_constant<BlockFormat, static_cast<BlockFormat>(Next)>());
  if constexpr (Next + 1 < kBlockFormatCount) with_format<Next + 1>(format, body);
}

}  // namespace ingot::cpu::INGOT_ISA

// Moves elements between memory and lanes.
#pragma once

#include "backends/cpu/kernels/program.h"
#include "backends/cpu/kernels/vector.h"
#include "core/base/minifloat.h"

namespace ingot::cpu::INGOT_ISA {

inline constexpr bool kConvertsHalves = kIsNeon || kWidth > 4;

template <DType D>
constexpr auto stored_zero() {
  using Unsigned = std::conditional_t<
      size_of(D) == 1, uint8_t,
      std::conditional_t<size_of(D) == 2, uint16_t, std::conditional_t<size_of(D) == 4, uint32_t, uint64_t>>>;
  using Real = std::conditional_t<D == DType::f32, float, double>;
  using Integer = std::conditional_t<is_signed_integer(D), std::make_signed_t<Unsigned>, Unsigned>;
  return std::conditional_t < D == DType::f32 || D == DType::f64, Real, Integer > {};
}

template <DType D>
using Stored = decltype(stored_zero<D>());
template <DType D>
using Lane = Stored<lane_of(D)>;

template <DType D>
INGOT_INLINE Pack<Lane<D>> decode(Pack<Stored<D>> stored) {
  if constexpr (!is_float(D) || size_of(D) >= 4) {
    return convert<Lane<D>, Stored<D>>(stored);
  } else if constexpr (D == DType::bf16) {
    return Floats(convert<uint32_t, uint16_t>(stored) << 16);
  } else {
    Floats lanes{};
    if constexpr (D == DType::f16 && kConvertsHalves) {
#if defined(INGOT_NEON)
      asm("fcvtl %0.4s, %1.4h" : "=w"(lanes) : "w"(stored));
#elif INGOT_WIDTH > 4
      asm("vcvtph2ps %1, %0" : "=v"(lanes) : "v"(stored));
#endif
    } else {
      for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = decode_minifloat(D, stored[lane]);
    }
    return lanes;
  }
}

template <DType D>
INGOT_INLINE Pack<Stored<D>> encode(Pack<Lane<D>> lanes) {
  if constexpr (is_integer(D) && info(D).bits < 8) {
    constexpr int kSpare = 32 - info(D).bits;
    const Bits high = Bits(lanes) << kSpare;
    return convert<Stored<D>, int32_t>(is_signed_integer(D) ? Int32s(high) >> kSpare : Int32s(high >> kSpare));
  } else if constexpr (!is_float(D) || size_of(D) >= 4) {
    return convert<Stored<D>, Lane<D>>(lanes);
  } else if constexpr (D == DType::bf16) {
#ifdef INGOT_AVX512
    // The instruction would take a subnormal for zero.
    uint16_t subnormals;
    asm("vfpclassps $0x20, %1, %0" : "=k"(subnormals) : "v"(lanes));
    if (__builtin_expect(subnormals == 0 && has_bf16(), 1)) {
      Pack<uint16_t> stored;
      asm volatile("vcvtneps2bf16 %1, %0" : "=v"(stored) : "v"(lanes));
      return stored;
    }
#endif
    const auto bits = Bits(lanes);
    return convert<uint16_t, uint32_t>((lanes != lanes ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  } else {
    Pack<Stored<D>> stored{};
    if constexpr (D == DType::f16 && kConvertsHalves) {
#if defined(INGOT_NEON)
      asm("fcvtn %0.4h, %1.4s" : "=w"(stored) : "w"(lanes));
#elif INGOT_WIDTH > 4
      asm("vcvtps2ph $8, %1, %0" : "=v"(stored) : "v"(lanes));
#endif
    } else {
      for (int lane = 0; lane < kWidth; ++lane) stored[lane] = encode_minifloat(D, lanes[lane]);
    }
    return stored;
  }
}

template <DType D>
INGOT_INLINE Pack<Lane<D>> narrow(Pack<Lane<D>> lanes) {
  if constexpr (D == DType::u8) return lanes & 0xFF;
  if constexpr (D == DType::i8) return Int32s(Bits(lanes) << 24) >> 24;
  return decode<D>(encode<D>(lanes));
}

/// Where a tile starts in an operand. `strides` has one entry for each outer axis, then the row's and the column's.
INGOT_INLINE int64_t tile_offset(const Tile& tile, const int64_t* outer_extents, const int64_t* strides,
                                 int outer_rank) {
  int64_t offset = tile.row * strides[outer_rank] + tile.column * strides[outer_rank + 1];
  int64_t rest = tile.outer;
  for (int axis = outer_rank - 1; axis > 0; --axis) {
    offset += rest % outer_extents[axis] * strides[axis];
    rest /= outer_extents[axis];
  }
  return outer_rank > 0 ? offset + rest * strides[0] : offset;
}

template <class T>
Pack<T> load_strided(const T* from, int64_t stride, int64_t count) {
  T lanes[kWidth] = {};
  if (count < kWidth) {
    for (int lane = 0; lane < count; ++lane) lanes[lane] = from[lane * stride];
  } else {
    INGOT_UNROLL for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = from[lane * stride];
  }
  return load(lanes);
}

template <class T>
void store_strided(T* to, int64_t stride, Pack<T> pack, int64_t count) {
  T lanes[kWidth];
  store(lanes, pack);
  for (int lane = 0; lane < count; ++lane) to[lane * stride] = lanes[lane];
}

/// What is known at compile time of a stream's column stride, so that no code is made for the other cases.
enum class Access { contiguous, repeated, any };

/// One operand of an elementwise program, within one tile.
template <DType D, Access Known = Access::any>
struct Stream {
  Stored<D>* first;
  int64_t row_stride, column_stride;

  INGOT_INLINE Stream(char* data, const Tile& tile, const int64_t* outer_extents, const int64_t* strides,
                      int outer_rank)
      : first(as<Stored<D>>(data) + tile_offset(tile, outer_extents, strides, outer_rank)),
        row_stride(strides[outer_rank]),
        column_stride(strides[outer_rank + 1]) {}

  INGOT_INLINE Pack<Lane<D>> read(int64_t row, int64_t column, int64_t count) const {
    const Stored<D>* from = first + row * row_stride + column * column_stride;
    if constexpr (Known == Access::contiguous) {
      return decode<D>(load(from, count));
    } else if constexpr (Known == Access::repeated) {
      return decode<D>(splat(*from));
    } else {
      return decode<D>(column_stride == 1   ? load(from, count)
                       : column_stride == 0 ? splat(*from)
                                            : load_strided(from, column_stride, count));
    }
  }

  INGOT_INLINE void write(int64_t row, int64_t column, int64_t count, Pack<Lane<D>> lanes) const {
    Stored<D>* to = first + row * row_stride + column * column_stride;
    const Pack<Stored<D>> stored = encode<D>(lanes);
    Known == Access::contiguous || column_stride == 1 ? store(to, stored, count)
                                                      : store_strided(to, column_stride, stored, count);
  }
};

template <class T>
INGOT_INLINE Pack<T> read_product(const Tile& tile, int64_t row, int64_t column, int64_t count) {
  return load(static_cast<const T*>(tile.product) + row * tile.product_stride + column, count);
}

/// Calls `body(row, column, count)` for each vector of a tile.
template <class Body>
INGOT_INLINE void for_each_vector(const Tile& tile, Body body) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    for_each_vector(tile.columns, [&](int64_t column, int64_t count) INGOT_LAMBDA { body(row, column, count); });
  }
}

}  // namespace ingot::cpu::INGOT_ISA

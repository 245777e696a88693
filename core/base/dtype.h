#pragma once

#include <cstdint>

namespace ingot {

/// Element types. Tapes store their names in kDTypes, so those do not change.
/// Types narrower than a byte take a whole byte in memory.
enum class DType : uint8_t {
  boolean,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f4e2m1,
  i4,
  u4,
  i2,
  u2,
};

struct DTypeInfo {
  const char* name;
  char kind;  // NumPy's letters: b, i, u or f
  int bits;
  int onnx;  // TensorProto.DataType
};

inline constexpr DTypeInfo kDTypes[] = {
    {"bool", 'b', 8, 9},        {"i8", 'i', 8, 3},        {"u8", 'u', 8, 2},          {"i16", 'i', 16, 5},
    {"u16", 'u', 16, 4},        {"i32", 'i', 32, 6},      {"u32", 'u', 32, 12},       {"i64", 'i', 64, 7},
    {"u64", 'u', 64, 13},       {"f16", 'f', 16, 10},     {"bf16", 'f', 16, 16},      {"f32", 'f', 32, 1},
    {"f64", 'f', 64, 11},       {"f8e4m3fn", 'f', 8, 17}, {"f8e4m3fnuz", 'f', 8, 18}, {"f8e5m2", 'f', 8, 19},
    {"f8e5m2fnuz", 'f', 8, 20}, {"f8e8m0", 'f', 8, 24},   {"f4e2m1", 'f', 4, 23},     {"i4", 'i', 4, 22},
    {"u4", 'u', 4, 21},         {"i2", 'i', 2, 26},       {"u2", 'u', 2, 25},
};
inline constexpr int kDTypeCount = sizeof(kDTypes) / sizeof(kDTypes[0]);

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }
constexpr const char* name_of(DType dtype) { return info(dtype).name; }
constexpr int64_t size_of(DType dtype) { return (info(dtype).bits + 7) / 8; }
constexpr bool is_float(DType dtype) { return info(dtype).kind == 'f'; }
constexpr bool is_signed_integer(DType dtype) { return info(dtype).kind == 'i'; }
constexpr bool is_integer(DType dtype) { return info(dtype).kind == 'i' || info(dtype).kind == 'u'; }

/// The limits of an integer type; u64's upper one is cut to what int64 holds.
constexpr int64_t highest_integer(DType dtype) {
  const int magnitude_bits = info(dtype).bits - (is_signed_integer(dtype) ? 1 : 0);
  return magnitude_bits >= 63 ? INT64_MAX : (int64_t{1} << magnitude_bits) - 1;
}
constexpr int64_t lowest_integer(DType dtype) { return is_signed_integer(dtype) ? -highest_integer(dtype) - 1 : 0; }

}  // namespace ingot

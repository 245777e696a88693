#include "core/base/minifloat.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

constexpr uint32_t kNone = ~0U;
constexpr int kExponentOnlyBias = 127;

struct Format {
  int mantissa_bits;
  int bias;
  uint32_t largest;
  uint32_t infinity;
  uint32_t nan;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {10, 15, 0x7BFF, 0x7C00, 0x7E00};
    case DType::bf16: return {7, 127, 0x7F7F, 0x7F80, 0x7FC0};
    case DType::f8e4m3fn: return {3, 7, 0x7E, kNone, 0x7F};
    case DType::f8e4m3fnuz: return {3, 8, 0x7F, kNone, 0x80};
    case DType::f8e5m2: return {2, 15, 0x7B, 0x7C, 0x7E};
    case DType::f8e5m2fnuz: return {2, 16, 0x7F, kNone, 0x80};
    case DType::f8e8m0: return {0, kExponentOnlyBias, 0xFE, kNone, 0xFF};
    default: return {1, 1, 0x7, kNone, kNone};
  }
}

uint32_t sign_bit(DType dtype) { return 1U << (info(dtype).bits - 1); }

uint32_t encode_exponent_only(double value) {
  if (!std::isfinite(value)) return 0xFF;
  if (value == 0) return 0;
  int exponent = 0;
  const bool exact = std::frexp(std::fabs(value), &exponent) == 0.5;
  return std::clamp(exponent - (exact ? 1 : 0) + kExponentOnlyBias, 0, 0xFF);
}

}  // namespace

double decode_minifloat(DType dtype, uint32_t bits) {
  const Format format = format_of(dtype);
  if (bits == format.nan) return NAN;
  if (dtype == DType::f8e8m0) return std::ldexp(1.0, static_cast<int>(bits) - format.bias);
  const uint32_t magnitude = bits & (sign_bit(dtype) - 1);
  const double sign = (bits & sign_bit(dtype)) != 0 ? -1 : 1;
  if (magnitude > format.largest) return magnitude == format.infinity ? sign * INFINITY : NAN;
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint32_t one = 1U << format.mantissa_bits;
  const uint32_t mantissa = (magnitude & (one - 1)) | (exponent > 0 ? one : 0);
  return sign * std::ldexp(mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

uint32_t encode_minifloat(DType dtype, double value) {
  if (dtype == DType::f8e8m0) return encode_exponent_only(value);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? sign_bit(dtype) : 0;
  if (std::isnan(value)) return format.nan != kNone ? sign | format.nan : sign_bit(dtype);
  uint32_t magnitude = kNone;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), format.mantissa_bits - exponent));
    magnitude = ((exponent + format.bias - 1) << format.mantissa_bits) + static_cast<uint32_t>(steps);
  }
  if (magnitude > format.largest) {
    if (format.infinity != kNone) return sign | format.infinity;
    return sign | (format.nan != kNone ? format.nan : format.largest);
  }
  const bool has_negative_zero = format.nan != sign_bit(dtype);
  return magnitude == 0 && !has_negative_zero ? 0 : sign | magnitude;
}

double largest_minifloat(DType dtype) { return decode_minifloat(dtype, format_of(dtype).largest); }

}  // namespace ingot

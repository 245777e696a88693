// Conversions for the float types narrower than f32.
#pragma once

#include <cstdint>

#include "core/base/dtype.h"

namespace ingot {

double decode_minifloat(DType dtype, uint32_t bits);

/// Rounds to nearest, ties to even; f8e8m0 rounds up. Past the largest finite value the result is
/// infinity, or NaN in a type without infinities, or that value in a type without either.
uint32_t encode_minifloat(DType dtype, double value);

double largest_minifloat(DType dtype);

}  // namespace ingot

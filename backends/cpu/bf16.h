#pragma once

#include "core/ir/module.h"

namespace ingot::cpu {

/// --precision bf16, of a module after common_pipeline(). Products with constant weights take bf16 operands where that
/// is faster, and still sum in f32. Everything else is computed in f32.
Module with_bf16_products(const Module& module);

}  // namespace ingot::cpu

// f16 overflows above 65,504 and has about three digits, so an f16 graph keeps f32 where a model may need more.
#pragma once

#include "backends/tosa/lowering.h"

namespace ingot::tosa {

/// The inputs and results that stay f32: sums, squares, powers and quotients, whatever reads a constant or a mask that
/// f16 cannot hold, and what is computed from those, up to the next product, pool or bounded function.
std::unordered_set<const Value*> kept_in_f32(const Graph& graph, const Constants& constants);

}  // namespace ingot::tosa

#pragma once

#include "backends/tosa/lowering.h"

namespace ingot::tosa {

/// Balances and calibrates a prepared module, searches for its precision, and lowers it. Records in `artifact` how.
Lowered lower_to_integers(const Module& prepared, Settings settings, const quant::Samples& samples,
                          const quant::Host& host, PassManager& passes, Artifact& artifact);

}  // namespace ingot::tosa

// A quantized model saturates where its samples ended, so an input far beyond them is refused and not run.
#pragma once

#include "core/ir/builder.h"
#include "core/quant/samples.h"

namespace ingot::quant {

/// Stops the run if `x` holds NaN, or lies far outside the range that it was calibrated for.
void guard_input(Val x, const std::string& name, const std::optional<Range>& calibrated);
/// The same for each input that has a range.
Module with_input_guards(const Module& module, const InputRanges& calibrated);

/// Whether the model reads this input as a quantity, and not only as indices or flags.
bool is_quantity(const Graph& graph, const Value& input);

}  // namespace ingot::quant

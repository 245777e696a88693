// A quantized model saturates outside its calibrated range, so inputs far outside it stop the run.
#pragma once

#include "core/ir/builder.h"
#include "core/quant/samples.h"

namespace ingot::quant {

/// Stops the run if `x` holds NaN, or lies far outside the range that it was calibrated for.
void guard_input(Val x, const std::string& name, const std::optional<Range>& calibrated);
/// The same for each input that has a range.
Module with_input_guards(const Module& module, const InputRanges& calibrated);

/// Whether the model computes with this input as a number, rather than using it only as indices or flags.
bool is_quantity(const Graph& graph, const Value& input);

}  // namespace ingot::quant

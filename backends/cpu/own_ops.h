// Ops that only the CPU's planner knows. They are not in the IR's list, so no model holds them.
#pragma once

#include "core/ops/ops.h"
#include "core/passes/rewriter.h"

namespace ingot::cpu {

/// Runs a graph on an NPU, through a function that the firmware supplies. Only generated source can do that.
extern const OpDef kDeviceCall;
Vals call_device(Builder& builder, int64_t graph, const Vals& inputs, const Types& results);

/// An avg_pool that reads u8 and gives f32.
extern const OpDef kByteAverage;
/// Averages a dequantized image before dequantizing it, so that it never takes four bytes for each element.
Rule byte_average_rule();

}  // namespace ingot::cpu

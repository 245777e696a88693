// A plan as JSON, for `inspect --plan`, profiles and the page.
#pragma once

#include "backends/cpu/roofline.h"
#include "cli/contract.h"
#include "core/tosa/graph.h"

namespace ingot::cli {

/// Computes the plan's other sizes from those of its symbols.
Ints all_sizes(const cpu::Plan& plan, Ints sizes);
/// The plan's sizes for made-up inputs.
Ints made_up_sizes(const cpu::Plan& plan);

/// "instructions", with what one call of each computes and moves at these sizes, and the arena's "slots".
Json plan_report(const cpu::Plan& plan, const Ints& sizes);
/// The same form for a TOSA graph, whose tensors have no place in an arena.
Json plan_report(const tosa::Block& block);

/// For the kernels that the contract says an executable has, or else those that a tape would get.
cpu::Isa isa_in_use(const Json& contract);
cpu::Roofline roofline_for(const cpu::Plan& plan, cpu::Isa isa, int threads);
Json roofline_report(const cpu::Roofline& roofline);

}  // namespace ingot::cli

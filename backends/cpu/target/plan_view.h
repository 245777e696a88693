// A CPU plan in the forms that the compiler reports for every target.
#pragma once

#include "backends/cpu/roofline.h"
#include "core/compiler/program.h"

namespace ingot::cpu {

/// `isa` is that of the kernels that would run it.
std::unique_ptr<compiler::PlanView> view_of(Plan plan, Isa isa);

compiler::Signature signature_of(const Plan& plan);

/// Computes the plan's other sizes from those of its symbols.
Ints all_sizes(const Plan& plan, Ints sizes);
/// With what one call of each instruction computes and moves at these sizes.
compiler::PlanReport report_plan(const Plan& plan, const Ints& sizes);

/// Measures working sets up to the plan's own.
Roofline roofline_for(const Plan& plan, Isa isa, int threads);
compiler::MachineRates rates_of(const Roofline& roofline);

}  // namespace ingot::cpu

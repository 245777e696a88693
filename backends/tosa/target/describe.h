// A TOSA graph in the forms that the compiler reports for every target.
#pragma once

#include "backends/tosa/compile.h"
#include "core/compiler/contract.h"
#include "core/compiler/options.h"
#include "core/compiler/plan_view.h"
#include "core/tosa/port.h"
#include "core/tosa/validate.h"

namespace ingot::tosa {

/// Records the graphs' figures, and the `features` that they need.
void describe_graphs(compiler::Contract& contract, const Strings& graphs, Features features);
/// Records each port's physical form, and its sizes, which lowering fixes even where the model leaves them open.
void describe_ports(compiler::Contract& contract, const Ports& ports);

/// Joins the route's stages with those between a model's tensors and the graph's.
void add_port_stages(std::vector<route::Stage>& before, std::vector<route::Stage>& after, const Ports& ports,
                     bool is_packed);

/// Records what the settings allow.
void describe_settings(compiler::Contract& contract, const Settings& settings, compiler::Precision precision);
compiler::PhysicalEntry physical_form(const Port& port);

/// The operators of graphs that run one after another. Their tensors have no place in an arena.
std::unique_ptr<compiler::PlanView> view_of(Strings graphs, Npu npu);
/// The device that an artifact was compiled for.
Npu npu_in(const compiler::Contract& contract);

}  // namespace ingot::tosa

// A TOSA graph in the forms that the compiler reports for every target.
#pragma once

#include "core/compiler/contract.h"
#include "core/compiler/plan_view.h"
#include "core/tosa/port.h"
#include "core/tosa/validate.h"

namespace ingot::tosa {

/// Records the graph's figures, the `features` that it needs, and the hash that ties the contract to these bytes.
void describe_graph(compiler::Contract& contract, std::string_view bytes, Features features);
/// Records each port's physical form, and its sizes, which lowering fixes even where the model leaves them open.
void describe_ports(compiler::Contract& contract, const Ports& ports);

/// Joins the route's stages with those between a model's tensors and the graph's.
void add_port_stages(std::vector<route::Stage>& before, std::vector<route::Stage>& after, const Ports& ports,
                     bool is_packed);

/// Its operators. Their tensors have no place in an arena.
std::unique_ptr<compiler::PlanView> view_of(std::string bytes);

}  // namespace ingot::tosa

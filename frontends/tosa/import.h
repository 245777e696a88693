// The TOSA frontend. Integer results are those of the specification, bit for bit, and a broken REQUIRE stops the run.
#pragma once

#include "core/ir/builder.h"
#include "core/tosa/graph.h"
#include "core/tosa/port.h"

namespace ingot::tosa {

/// Validates the graph first. With `ports`, the module takes and gives the tensors of the model that it came from.
Module import_graph(const Blocks& blocks, const Ports* ports = nullptr);

/// The three parts of that, for a graph that is one part of a larger module. The first also checks the input's range.
Val to_physical(Val x, const Port& port, const Slot& slot);
/// The graph must be valid. Each call on one builder needs another `name`.
Vals import_block(const Blocks& blocks, Builder& builder, const Vals& inputs, bool is_narrowed_to_f16,
                  const std::string& name = "");
Val to_logical(Val x, const Port& port);

}  // namespace ingot::tosa

// The TOSA frontend. Integer results are those of the specification, bit for bit, and a broken REQUIRE stops the run.
#pragma once

#include "core/ir/module.h"
#include "core/tosa/graph.h"
#include "core/tosa/port.h"

namespace ingot::tosa {

/// Validates the graph first. With `ports`, the module takes and gives the tensors of the model that it came from.
Module import_graph(const Blocks& blocks, const Ports* ports = nullptr);

}  // namespace ingot::tosa

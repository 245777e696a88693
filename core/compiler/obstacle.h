#pragma once

#include "core/ir/graph.h"

namespace ingot::compiler {

/// Source nodes that a target cannot lower, and why.
struct Obstacle {
  Sources nodes;
  std::string reason;
};

}  // namespace ingot::compiler

#pragma once

#include <optional>
#include <string>

namespace ingot::workbench {

struct IrDifference {
  size_t line;  // of the expected text, from 1
  std::string expected, found;
};

/// Compares what two printed programs compute from what. The order of their nodes, and so the numbers of values and
/// constants, depends on the C++ compiler that built Ingot, which may evaluate a call's arguments in either order.
std::optional<IrDifference> first_difference(std::string_view expected, std::string_view found);

}  // namespace ingot::workbench

#pragma once

#include "cli/contract.h"

namespace ingot::cli {

/// A contract for people. With `lists_fusions`, each fusion made or missed has a line.
std::string summary(const Json& contract, bool lists_fusions);

}  // namespace ingot::cli

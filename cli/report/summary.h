#pragma once

#include "cli/report/contract_report.h"

namespace ingot::cli {

/// A contract for people. With `lists_fusions`, each fusion made or missed has a line.
std::string summary(const ContractReport& report, bool lists_fusions);

/// What --accuracy prints.
std::string accuracy_table(const std::vector<compiler::NodeAccuracy>& nodes);

}  // namespace ingot::cli

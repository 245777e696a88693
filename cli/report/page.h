// One HTML file that needs no other, with the graph, the arena and the roofline.
#pragma once

#include "cli/report/contract_report.h"
#include "cli/report/profile_report.h"

namespace ingot::cli {

std::string inspection_page(const ContractReport& contract, const compiler::PlanReport& plan,
                            const std::optional<compiler::MachineRates>& rates);
std::string profile_page(const ContractReport& contract, const ProfileReport& profile);

}  // namespace ingot::cli

// One HTML file that needs no other, with the graph, the arena and the roofline.
#pragma once

#include "cli/report/contract_report.h"
#include "cli/report/profile_report.h"

namespace ingot::cli {

std::string inspection_page(const ContractReport& contract, const std::optional<compiler::Outline>& outline);
std::string profile_page(const ContractReport& contract, const ProfileReport& profile,
                         const std::optional<compiler::Outline>& outline);

}  // namespace ingot::cli

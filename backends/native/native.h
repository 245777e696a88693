#pragma once

#include <optional>
#include <string>

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/isa.h"

namespace ingot::native {

struct BuildOptions {
  cpu::Isa isa = cpu::host_isa();
  /// Empty for $CXX, or else `c++`.
  std::string compiler;
};

/// The plan as C++. It includes weights.bin and contract.json from the folder that it is built in.
std::string generate_source(const cpu::Plan& plan);

void build_executable(const std::string& path, const cpu::Compiled& compiled, const std::string& contract,
                      const BuildOptions& options);

/// The contract inside an executable that Ingot made.
std::optional<std::string> embedded_contract(std::string_view executable);

inline constexpr std::string_view kContractSection = ".ingot_contract";

}  // namespace ingot::native

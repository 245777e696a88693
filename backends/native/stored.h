// What an executable or a library carries beside its code.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/isa.h"
#include "core/compiler/contract.h"

namespace ingot::native {

/// What native code carries as its contract. The plan follows the text, where no reader of that text sees it.
std::string with_plan(std::string contract, const cpu::Plan& plan);

struct Stored {
  std::string contract_text;
  compiler::Contract contract;
  std::optional<cpu::Plan> plan = {};

  /// The kernels that it would run on this machine.
  [[nodiscard]] cpu::Isa isa_in_use() const;
};

/// Refuses a file that fails its checksum.
Stored read_stored(const std::string& path);

}  // namespace ingot::native

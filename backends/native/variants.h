// Which form of a kernel a call gets in native code: the fastest for its constants, or the quickest to build.
#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::native {

struct Variant {
  std::string function;
  /// In the kernels' folder, without their extension.
  std::vector<std::string> headers;
  std::string last_argument = {};
};

/// `is_small` asks for the least code.
Variant variant_of(const cpu::Plan& plan, const cpu::Instruction& call, bool is_small);

/// Whether kernels/transpose.h can do all of the program's work.
bool is_transposing_copy(const cpu::Plan& plan, const cpu::Program& program);

}  // namespace ingot::native

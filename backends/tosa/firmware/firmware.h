// --emit firmware: TOSA graphs for the NPU, and source for all that runs on its host.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "backends/tosa/compile.h"
#include "core/compiler/job.h"

namespace ingot::tosa {

struct Firmware {
  Strings graphs;
  /// The host's code, which calls the NPU.
  cpu::Compiled host;
  /// The same with the graphs' own operators in place of those calls, which runs on any machine.
  Module simulation;
};

/// The job's contract describes it, but for the names of the graphs' files.
Firmware make_firmware(compiler::Job& job, const Settings& settings);

}  // namespace ingot::tosa

// What the `fuse` pass did and did not do, for reports. The pass itself is in passes.h.
#pragma once

#include "core/passes/pass_manager.h"

namespace ingot {

struct FusionReport {
  struct Made {
    std::vector<std::string> ops;
    Sources sources;
  };
  /// A result that is written to memory although an elementwise node reads it.
  struct Missed {
    std::string producer, reader, reason;
  };
  std::vector<Made> made;
  std::vector<Missed> missed;
};

/// `module` is the pass's input.
FusionReport report_fusions(const Module& module, Fusion policy);

}  // namespace ingot

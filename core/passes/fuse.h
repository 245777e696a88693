// What the `fuse` pass did and did not do, for reports. The pass itself is in passes.h.
#pragma once

#include "core/passes/pass_manager.h"

namespace ingot {

struct FusionReport {
  struct Made {
    std::vector<std::string> ops;
    Sources sources;
  };
  /// A result that is stored, although an elementwise node reads it.
  struct Missed {
    std::string producer, reader, reason;
  };
  std::vector<Made> made;
  std::vector<Missed> missed;
};

/// `module` is what the pass is given.
FusionReport report_fusions(const Module& module, Fusion policy);

}  // namespace ingot

// An earlier profile, to hold a new one against.
#pragma once

#include "core/compiler/program.h"
#include "core/json/document.h"

namespace ingot::workbench {

inline constexpr int kProfileFormat = 1;

struct Regression {
  struct Kernel {
    /// Its kind and its first source node.
    std::string name;
    double before_ms = 0, now_ms = 0;
  };

  double before_ms = 0;
  /// Of the median, as a share: 0.1 is 10% slower.
  double change = 0;
  /// A few, the largest first.
  std::vector<Kernel> largest_changes;
};

class Baseline {
 public:
  /// `path` holds the output of `ingot profile --json`.
  explicit Baseline(const std::string& path);

  /// Refuses a profile of other inputs or threads.
  [[nodiscard]] Regression compare(const compiler::Profile& profile) const;

 private:
  json::Item earlier_;
};

}  // namespace ingot::workbench

// An earlier profile, to hold a new one against.
#pragma once

#include "cli/contract.h"
#include "frontends/json/document.h"

namespace ingot::cli {

inline constexpr int kProfileFormat = 1;

class Baseline {
 public:
  /// `limit` is --max-regression, such as `5%`; empty for the default.
  Baseline(const std::string& path, const std::string& limit);

  /// Adds "baseline" to the report, and says whether it is within the limit. Refuses one of other inputs or threads.
  bool judge(Json& report) const;

 private:
  json::Item earlier_;
  double limit_ = 0.05;
};

}  // namespace ingot::cli

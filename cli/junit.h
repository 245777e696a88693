#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"

namespace ingot::cli {

struct CaseResult {
  std::string name;
  Status status = Status::done;
  /// Why it failed, or why it was skipped.
  std::string message = {};
  double seconds = 0;

  [[nodiscard]] bool is_skipped() const { return status == Status::done && !message.empty(); }
};

std::string junit_report(const std::string& suite, const std::vector<CaseResult>& results);

}  // namespace ingot::cli

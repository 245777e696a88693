// Holds a target against a golden case.
#pragma once

#include "core/base/error.h"
#include "core/workbench/golden_case.h"

namespace ingot::workbench {

struct CheckOptions {
  /// Write expected.ir, and the reference's outputs where others are expected.
  bool updates = false;
  /// Compare every node with the reference, and not only the outputs.
  bool compares_layers = false;
};

struct CaseResult {
  std::string name;
  Status status = Status::done;
  /// Why it failed, or why it was skipped.
  std::string message = {};
  double seconds = 0;

  [[nodiscard]] bool is_skipped() const { return status == Status::done && !message.empty(); }
};

/// Refuses options with which no case could be checked. `options` name a target.
void require_checkable(const compiler::Options& options, const CheckOptions& check, const compiler::Registry& registry);

/// Its errors become the result.
CaseResult check_case(const GoldenCase& golden, const compiler::Options& options, const CheckOptions& check,
                      const compiler::Context& context);

/// A bug outranks all else, and a wrong result outranks a case that could not be run.
Status worst_status(const std::vector<CaseResult>& results);

}  // namespace ingot::workbench

// A profile as JSON, as a table, and as a trace.
#pragma once

#include "core/compiler/contract_json.h"
#include "core/workbench/baseline.h"

namespace ingot::cli {

struct ProfileReport {
  std::string model, target;
  compiler::Profile profile;
  std::optional<workbench::Regression> regression = {};
  double max_regression = 0;
  std::optional<compiler::DeviceEstimate> device = {};
};

compiler::Json as_json(const ProfileReport& report);
compiler::Json as_json(const compiler::MachineRates& rates);
std::string report_text(const ProfileReport& report);
std::string profile_table(const ProfileReport& report);
/// The median run, in the Trace Event format.
std::string trace_text(const ProfileReport& report);

}  // namespace ingot::cli

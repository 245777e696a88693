// What `inspect --json` and `compile --report` give: the contract, with what no artifact can hold.
#pragma once

#include <set>

#include "cli/report/setting.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/inspect.h"

namespace ingot::cli {

struct CompiledFiles {
  /// Empty if the compile failed.
  std::string artifact;
  Strings read;
};

struct ContractReport : compiler::Inspection {
  /// Of a model: the flags in force.
  std::optional<std::vector<Setting>> origins = {};
  std::optional<compiler::PlanReport> plan = {};
  std::optional<CompiledFiles> files = {};
  std::optional<compiler::DeviceEstimate> device = {};

  /// Those of `origins` that bear on the compile.
  [[nodiscard]] std::vector<Setting> listed_origins() const;
};

compiler::Json as_json(const ContractReport& report);
compiler::Json as_json(const compiler::PlanReport& plan);
std::string report_text(const ContractReport& report);

/// Nothing if the text is no JSON object.
std::optional<std::set<std::string>> top_level_keys(std::string_view text);

}  // namespace ingot::cli

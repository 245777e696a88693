// Golden cases on disk: a model beside test_data_set_N folders, and perhaps case.json and expected.ir.
#pragma once

#include <filesystem>

#include "cli/commands.h"
#include "cli/compare.h"

namespace ingot::cli {

struct GoldenCase {
  std::filesystem::path folder, model;
  std::vector<std::filesystem::path> data_sets;
};

/// In the order of their paths. Refuses a folder that holds none.
std::vector<GoldenCase> find_cases(const std::filesystem::path& folder);

struct CaseRules {
  Tolerance tolerance;
  /// Why the case is not for this target; empty if it is.
  std::string skip;
};
CaseRules rules_of(const GoldenCase& golden, const BuildFlags& flags);

/// "f32", "f16", "bf16" or "int8"
std::string precision_of(const BuildFlags& flags);

}  // namespace ingot::cli

// Golden cases on disk: a model beside test_data_set_N folders, and perhaps case.json and expected.ir.
#pragma once

#include <filesystem>

#include "cli/commands.h"
#include "cli/compare.h"

namespace ingot::cli {

struct GoldenCase {
  std::filesystem::path folder;
  /// Empty if the folder has the other files of a case, and no model by a name that counts.
  std::filesystem::path model;
  std::vector<std::filesystem::path> data_sets;
};

/// In the order of their paths. Refuses a folder that holds none.
std::vector<GoldenCase> find_cases(const std::filesystem::path& folder);

/// Refuses a case without a model or without a data set.
void require_complete(const GoldenCase& golden);
/// Its model, and all else that a check of it reads.
Strings files_of(const GoldenCase& golden);

/// A data set's input_0, input_1, … or output_0, …, as .pb or .npy. Refuses a gap, and a number with two files.
std::vector<std::filesystem::path> numbered_files(const std::filesystem::path& data_set, const std::string& kind);

struct CaseRules {
  Tolerance tolerance;
  /// Why the case is not for this target; empty if it is.
  std::string skip;
};
CaseRules rules_of(const GoldenCase& golden, const BuildFlags& flags);

/// "f32", "f16", "bf16" or "int8"
std::string precision_of(const BuildFlags& flags);

}  // namespace ingot::cli

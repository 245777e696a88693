// Golden cases on disk: a model beside test_data_set_N folders, and perhaps case.json and expected.ir.
#pragma once

#include <filesystem>

#include "core/compiler/registry.h"
#include "core/workbench/compare.h"

namespace ingot::workbench {

struct GoldenCase {
  std::filesystem::path folder;
  /// Empty if the folder has the other files of a case, and no model by a name that counts.
  std::filesystem::path model;
  std::vector<std::filesystem::path> data_sets;
};

/// In the order of their paths. Refuses a folder that holds none.
std::vector<GoldenCase> find_cases(const std::filesystem::path& folder, const compiler::Registry& registry);

/// Refuses a case without a model or without a data set.
void require_complete(const GoldenCase& golden, const compiler::Registry& registry);
/// Its model, and all else that a check of it reads.
Strings files_of(const GoldenCase& golden);

/// A data set's input_0, input_1, … or output_0, …, as .pb or .npy. Refuses a gap, and a number with two files.
std::vector<std::filesystem::path> numbered_files(const std::filesystem::path& data_set, const std::string& kind);

struct CaseRules {
  Tolerance tolerance;
  /// Why the case is not for this target; empty if it is.
  std::string skip;
};
/// From its case.json.
CaseRules rules_of(const GoldenCase& golden, const std::string& target, compiler::Precision precision,
                   const compiler::Registry& registry);

}  // namespace ingot::workbench

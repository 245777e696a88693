// The contract: what an artifact takes and gives, as JSON. docs/formats.md describes it.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/cpu/plan/plan.h"
#include "core/ir/import.h"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// What is known of a model before any target is chosen. `options` is all that was chosen beside `import`.
Json model_contract(const std::string& path, const Imported& imported, const ImportOptions& import,
                    const std::string& options = "");
void add_cpu_plan(Json& contract, const std::string& target, const cpu::Plan& plan);
void add_warnings(Json& contract, const std::vector<Warning>& warnings);

/// Names that are not UTF-8 get replacement characters.
std::string to_text(const Json& json);
Json parse_contract(const std::string& path, const std::string& text);

}  // namespace ingot::cli

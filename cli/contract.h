// The contract: what an artifact takes and gives, as JSON. schemas/contract.schema.json describes it.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/cpu/plan/plan.h"
#include "core/ir/import.h"
#include "core/support/range.h"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// What is known of a model before any target is chosen, less the hashes.
Json model_contract(const std::string& path, const Imported& imported);
/// Reads every weight. `options` is all that was chosen beside `import`.
void add_hashes(Json& contract, const Module& module, const ImportOptions& import, const std::string& options);
/// Replaces the inputs, the outputs and their dimensions.
void set_ports(Json& contract, const Module& module);
void add_cpu_plan(Json& contract, const cpu::Plan& plan);
void add_warnings(Json& contract, const std::vector<Warning>& warnings);

/// [low, high], with the largest f32 for an infinity.
Json to_json(const Range& range);
/// The range under `key` in a port, if it has one.
std::optional<Range> range_in(const Json& port, const char* key);

/// Names that are not UTF-8 get replacement characters.
std::string to_text(const Json& json);
std::string to_line(const Json& json);
Json parse_contract(const std::string& path, std::string_view text);

}  // namespace ingot::cli

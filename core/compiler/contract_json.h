// Contracts as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/compiler/contract.h"

namespace ingot::compiler {

inline constexpr int kContractFormat = 1;

using Json = nlohmann::ordered_json;

Json as_json(const Contract& contract);
/// Only the fields that differ from their defaults.
Json as_json(const route::Request& request);

/// Indented, and on one line. Names that are not UTF-8 get replacement characters.
std::string indented_text(const Json& json);
std::string compact_text(const Json& json);
std::string indented_text(const Contract& contract);
std::string compact_text(const Contract& contract);
std::string compact_text(const route::Request& request);

/// `path` stands for the text in errors. Fields that later versions may add are passed over.
Contract parse_contract(const std::string& path, std::string_view text);
/// The "artifact" hash of what looks like a contract, of any format. Empty for any other text.
std::string artifact_hash_in(std::string_view text);

}  // namespace ingot::compiler

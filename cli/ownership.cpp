#include "cli/ownership.h"

#include <algorithm>

#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/contract.h"
#include "core/base/file.h"
#include "core/support/hash.h"
#include "core/tosa/graph.h"
#include "frontends/json/document.h"
#include "frontends/json/written.h"

namespace ingot::cli {
namespace {

/// Its top two levels; discarded if it is not JSON.
Json outline_of(std::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 2; };
  return Json::parse(text, is_shallow, false, true);
}

/// The hash of the TOSA file that this is the contract of; empty for any other file.
std::string graph_hash_in(const std::string& path) {
  if (!holds_data(path)) return "";
  const Json contract = outline_of(MappedFile(path).bytes());
  const Json::json_pointer place("/hashes/artifact");
  const bool is_contract = contract.is_object() && contract.contains("route") && contract.contains(place);
  return is_contract && contract[place].is_string() ? contract[place].get<std::string>() : "";
}

bool is_generated_source(const std::string& path) {
  return holds_data(path) && file_start(path, native::kSourceMark.size()) == native::kSourceMark;
}

}  // namespace

bool was_written_as(Role role, const std::string& path, const std::string& principal) {
  const MappedFile file(path);
  switch (role) {
    case Role::tape: return tape::is_tape(file.bytes());
    case Role::native: return native::contract_section(file.bytes()).has_value();
    // Other compilers write TOSA too.
    case Role::tosa: return graph_hash_in(path + ".json") == Hasher().add(file.bytes()).hex();
    case Role::contract: return !graph_hash_in(path).empty();
    case Role::json_model: return json::is_as_written(path);
    case Role::json_weights: return json::are_weights_as_written(principal);
    case Role::source: return is_generated_source(path);
    case Role::source_weights: return is_generated_source(principal);
  }
  return false;
}

bool may_belong_to_a_model(const std::string& path) {
  constexpr size_t kLookedAt = 1 << 16;
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  const auto is_binary = [](unsigned char byte) {
    return byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033');
  };
  if (std::ranges::any_of(bytes.substr(0, kLookedAt), is_binary)) return true;
  if (is_generated_source(path) || bytes.starts_with("version https://git-lfs")) return true;
  if (!json::looks_like_json(bytes)) return false;
  const Json outline = outline_of(bytes);
  // A model that someone is still writing need not parse.
  if (!outline.is_object()) return bytes.find("\"inputs\"") != std::string_view::npos;
  // A compile's report is a contract with these.
  if (outline.contains("artifact") && outline.contains("files")) return false;
  if (outline.contains("nodes") || outline.contains("layers")) return true;
  const std::string graph = path.substr(0, path.rfind(".json"));
  return graph != path && holds_data(graph) && tosa::has_identifier(MappedFile(graph).bytes());
}

}  // namespace ingot::cli

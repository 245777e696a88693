#include "cli/report/page.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace ingot::cli {
namespace {

compiler::Json outline_json(const compiler::Outline& outline) {
  compiler::Json values = compiler::Json::array();
  for (const compiler::Outline::Value& value : outline.values) {
    compiler::Json& shown = values.emplace_back(compiler::Json{{"name", value.name}, {"type", value.type}});
    if (value.is_weight) shown["is_weight"] = true;
    // As text, since JSON has no infinity.
    if (const auto range = range_of(value))
      shown["range"] = range->low == range->high ? fmt::format("{:g}", range->low)
                                                 : fmt::format("{:.4g} to {:.4g}", range->low, range->high);
  }
  compiler::Json nodes = compiler::Json::array();
  for (const auto& [name, op, reads, writes, attributes] : outline.nodes)
    nodes.push_back({{"name", name}, {"op", op}, {"reads", reads}, {"writes", writes}, {"attributes", attributes}});
  return {{"values", values}, {"nodes", nodes}, {"inputs", outline.inputs}, {"outputs", outline.outputs}};
}

std::string page_with(compiler::Json data, const std::optional<compiler::Outline>& outline) {
  if (outline) data["model"] = outline_json(*outline);
  constexpr std::string_view kPlace = "DATA GOES HERE";
  std::string page =
#include "page.inc"
      ;
  // A page is made to be passed on, and these hold the paths of its maker's files.
  for (const char* key : {"origins", "refusal"}) data["contract"].erase(key);
  // Without a `<`, no name can end the script or open a comment. The page's code writes names only as text.
  std::string text;
  for (const char letter : compiler::compact_text(data)) text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page.replace(page.find(kPlace), kPlace.size(), text);
}

}  // namespace

std::string inspection_page(const ContractReport& contract, const std::optional<compiler::Outline>& outline) {
  compiler::Json data{{"contract", as_json(contract)}};
  if (const auto& plan = contract.artifact.plan) {
    data["plan"] = as_json(plan->report());
    if (const auto rates = plan->machine_rates()) data["roofline"] = as_json(*rates);
  }
  for (const compiler::Obstacle& obstacle : contract.obstacles.value_or(std::vector<compiler::Obstacle>()))
    data["obstacles"].push_back({{"nodes", obstacle.nodes}, {"reason", obstacle.reason}});
  data["is_blocked"] = contract.is_blocked();
  return page_with(data, outline);
}

std::string profile_page(const ContractReport& contract, const ProfileReport& profile,
                         const std::optional<compiler::Outline>& outline) {
  return page_with({{"contract", as_json(contract)},
                    {"plan", as_json(profile.profile.plan)},
                    {"roofline", as_json(profile.profile.rates)},
                    {"profile", as_json(profile)}},
                   outline);
}

}  // namespace ingot::cli

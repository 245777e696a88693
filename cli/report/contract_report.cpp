#include "cli/report/contract_report.h"

#include <nlohmann/json.hpp>

#include "cli/report/device_report.h"

namespace ingot::cli {

using compiler::Json;

namespace {

Json plan_ports_json(const std::vector<compiler::PlanReport::Port>& ports) {
  Json list = Json::array();
  for (const auto& [name, slot] : ports) list.push_back({{"name", name}, {"slot", slot}});
  return list;
}

Json instruction_json(const compiler::PlanReport::Instruction& instruction) {
  Json json{{"kernel", instruction.kernel},
            {"ops", instruction.ops},
            {"sources", instruction.sources},
            {"reads", instruction.reads},
            {"writes", instruction.writes}};
  if (const auto& cost = instruction.cost) {
    json.update({{"operations", cost->operations},
                 {"executed_operations", cost->executed_operations},
                 {"is_integer", cost->is_integer},
                 {"weight_bytes", cost->weight_bytes},
                 {"activation_bytes", cost->activation_bytes}});
  }
  return json;
}

}  // namespace

std::vector<Setting> ContractReport::listed_origins() const {
  std::vector<Setting> listed = origins.value_or(std::vector<Setting>());
  std::erase_if(listed, [](const Setting& each) { return each.group == Group::command && each.name != "preset"; });
  return listed;
}

Json as_json(const ContractReport& report) {
  const compiler::Artifact& artifact = report.artifact;
  Json json = artifact.stored_contract.empty() ? as_json(artifact.contract) : Json::parse(artifact.stored_contract);
  if (const auto& times = report.times) {
    for (size_t i = 0; i < times->pass_ms.size(); ++i) json["passes"][i]["ms"] = times->pass_ms[i];
    json["stats"]["compile_ms"] = times->total_ms;
  }
  if (report.origins) json["origins"] = Json::array();
  for (const Setting& setting : report.listed_origins())
    json["origins"].push_back({{"name", setting.name}, {"value", setting.value}, {"from", setting.origin}});
  if (report.obstacles) {
    json["obstacles"] = Json::array();
    for (const compiler::Obstacle& obstacle : *report.obstacles)
      json["obstacles"].push_back({{"node", obstacle.nodes.front()}, {"reason", obstacle.reason}});
  }
  if (report.refusal) json["refusal"] = report.refusal->what();
  if (report.cut) json["cut"] = *report.cut;
  if (report.device) json["device"] = as_json(*report.device);
  if (report.plan) json["plan"] = as_json(*report.plan);
  if (const auto& files = report.files)
    json.update({{"artifact", files->artifact.empty() ? Json() : Json(files->artifact)}, {"files", files->read}});
  return json;
}

Json as_json(const compiler::PlanReport& plan) {
  Json instructions = Json::array();
  for (const auto& instruction : plan.instructions) instructions.push_back(instruction_json(instruction));
  Json slots = Json::array();
  for (const auto& [slot, offset, bytes, first, last] : plan.slots)
    slots.push_back({{"slot", slot}, {"offset", offset}, {"bytes", bytes}, {"first", first}, {"last", last}});
  return {{"inputs", plan_ports_json(plan.inputs)},
          {"outputs", plan_ports_json(plan.outputs)},
          {"instructions", instructions},
          {"slots", slots}};
}

std::string report_text(const ContractReport& report) { return compiler::indented_text(as_json(report)); }

std::optional<std::set<std::string>> top_level_keys(std::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 1; };
  const Json outline = Json::parse(text, is_shallow, false, true);
  if (!outline.is_object()) return std::nullopt;
  std::set<std::string> keys;
  for (const auto& [key, value] : outline.get_ref<const Json::object_t&>()) keys.insert(key);
  return keys;
}

}  // namespace ingot::cli

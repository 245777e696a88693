#include <algorithm>
#include <cfloat>
#include <nlohmann/json.hpp>

#include "core/compiler/contract_json.h"

namespace ingot::compiler {
namespace {

/// JSON has no infinity, so the largest f32 stands for it.
Json range_json(const Range& range) {
  return {std::clamp<double>(range.low, -FLT_MAX, FLT_MAX), std::clamp<double>(range.high, -FLT_MAX, FLT_MAX)};
}

template <class Value>
void put_if_set(Json& object, const char* key, const std::optional<Value>& value) {
  if (value) object[key] = *value;
}

template <class Item>
Json list_json(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json texts_json(const Entries<std::string>& entries) {
  Json object = Json::object();
  for (const auto& [name, text] : entries) object[name] = text;
  return object;
}

Json tensor_json(const TensorEntry& tensor) {
  Json shape = Json::array();
  for (const Size& size : tensor.shape) shape.push_back(std::visit([](const auto& each) { return Json(each); }, size));
  return {{"name", tensor.name}, {"dtype", name_of(tensor.dtype)}, {"shape", shape}};
}

Json physical_json(const PhysicalEntry& tensor) {
  Json json = tensor_json(tensor);
  if (!tensor.perm.empty()) json["perm"] = tensor.perm;
  if (tensor.scale) json.update({{"scale", *tensor.scale}, {"zero_point", tensor.zero_point}});
  put_if_set(json, "offset", tensor.offset);
  return json;
}

Json port_json(const PortEntry& port) {
  Json json = tensor_json(port);
  json["physical"] = physical_json(port.physical);
  if (port.calibrated_range) json["calibrated_range"] = range_json(*port.calibrated_range);
  put_if_set(json, "least_span", port.least_span);
  if (port.valid_range) json["valid_range"] = range_json(*port.valid_range);
  put_if_set(json, "snr_db", port.snr_db);
  put_if_set(json, "agreement", port.agreement);
  if (!port.feeds.empty()) json["feeds"] = port.feeds;
  if (!port.labels.of_values.empty()) json["labels"] = port.labels.of_values;
  if (!port.labels.of_columns.empty()) json["column_labels"] = port.labels.of_columns;
  return json;
}

Json core_tensor_json(const CoreTensor& tensor) {
  Json json = physical_json(tensor);
  if (!tensor.layout.empty()) json["layout"] = tensor.layout;
  return json;
}

Json stage_json(const StageEntry& stage) {
  Json json{{"when", stage.is_before ? "before" : "after"},
            {"kernel", stage.kernel},
            {"tensor", stage.tensor},
            {"detail", stage.detail}};
  put_if_set(json, "instructions", stage.instructions);
  return json;
}

Json facts_json(const Entries<Fact>& facts) {
  Json object = Json::object();
  for (const auto& [name, fact] : facts) {
    Json& value = object[name];
    if (const auto* text = std::get_if<std::string>(&fact)) value = *text;
    if (const auto* texts = std::get_if<Strings>(&fact)) value = *texts;
  }
  return object;
}

Strings stage_kernels(const std::vector<StageEntry>& stages, bool are_before) {
  Strings kernels;
  for (const StageEntry& stage : stages) {
    if (stage.is_before == are_before && (kernels.empty() || kernels.back() != stage.kernel))
      kernels.push_back(stage.kernel);
  }
  return kernels;
}

Json topology_json(const Contract& contract) {
  Json logical = Json::array();
  Json physical = Json::array();
  int64_t total = 0;
  for (const PortEntry& port : contract.outputs) {
    const PhysicalEntry& stored = port.physical;
    logical.push_back({{"name", port.name}, {"physical", stored.name}});
    physical.push_back(tensor_json(stored));
    if (!stored.offset) continue;
    logical.back()["offset"] = *stored.offset;
    total += element_count(stored.fixed_shape());
    physical = Json::array({tensor_json({stored.name, stored.dtype, {total}})});
  }
  return {{"kind", contract.has_packed_outputs() ? "packed" : "split"}, {"logical", logical}, {"physical", physical}};
}

Json route_json(const Contract& contract) {
  const RouteEntry& route = contract.route;
  Json selection = Json::object();
  if (!route.precision.empty()) selection["precision"] = route.precision;
  if (const auto& calibration = route.calibration)
    selection["calibration"] = {{"source", calibration->source}, {"samples", calibration->samples}};
  if (const auto& validation = route.validation)
    selection["validation"] = {{"samples", validation->samples}, {"held_out", validation->is_held_out}};
  if (!route.choices.empty()) selection["choices"] = route.choices;
  Json json{{"needs", facts_json(route.needs)},
            {"capabilities", facts_json(route.capabilities)},
            {"selection", selection},
            {"output_topology", Json::object()},
            {"pre_kernels", stage_kernels(route.stages, true)},
            {"post_kernels", stage_kernels(route.stages, false)}};
  if (route.placement.empty()) return json;

  json["needs"].update({{"inputs", list_json(route.core_inputs, core_tensor_json)},
                        {"outputs", list_json(route.core_outputs, core_tensor_json)}});
  if (!route.softmax_outputs.empty()) json["needs"]["softmax_outputs"] = route.softmax_outputs;
  json["capabilities"].update(
      {{"stages", route.placement}, {"dynamic_shapes", route.has_dynamic_shapes}, {"configured", route.configured}});
  json["selection"].update({{"infer_only", route.infer_only}, {"inputs", Json::object()}, {"outputs", Json::object()}});
  for (const StageEntry& stage : route.stages)
    json["selection"][stage.is_before ? "inputs" : "outputs"][stage.tensor].push_back(stage.kernel);
  json["output_topology"] = topology_json(contract);
  json["stages"] = list_json(route.stages, stage_json);
  json["request"] = as_json(route.request);
  return json;
}

Json stats_json(const Stats& stats) {
  Json json{{"source_nodes", stats.source_nodes}, {"parameters", stats.parameters},
            {"operations", stats.operations},     {"weight_types", stats.weight_types},
            {"weight_bytes", stats.weight_bytes}, {"ops", stats.ops}};
  if (!stats.assumed_sizes.empty()) json["assumed_sizes"] = stats.assumed_sizes;
  put_if_set(json, "instructions", stats.instructions);
  put_if_set(json, "arena_bytes", stats.arena_bytes);
  put_if_set(json, "arena_lower_bound", stats.arena_lower_bound);
  if (stats.instructions) json["kernels"] = stats.kernels;
  return json;
}

Json warning_json(const Warning& warning) {
  return {{"code", warning.code}, {"message", warning.message}, {"hint", warning.hint}};
}

Json pass_json(const PassEntry& pass) {
  return {{"name", pass.name},
          {"nodes_before", pass.nodes_before},
          {"nodes_after", pass.nodes_after},
          {"rewrites", pass.rewrites}};
}

Json accuracy_json(const NodeAccuracy& row) { return {{"node", row.node}, {"op", row.op}, {"snr_db", row.snr_db}}; }

Json graph_json(const GraphEntry& graph) {
  return {{"file", graph.file},
          {"hash", graph.hash},
          {"inputs", list_json(graph.inputs, physical_json)},
          {"outputs", list_json(graph.outputs, physical_json)}};
}

Json host_json(const HostEntry& part) { return {{"nodes", part.nodes}, {"reason", part.reason}}; }

Json made_json(const FusionReport::Made& made) { return {{"ops", join(made.ops, " ")}, {"sources", made.sources}}; }

Json missed_json(const FusionReport::Missed& missed) {
  return {{"producer", missed.producer}, {"reader", missed.reader}, {"reason", missed.reason}};
}

}  // namespace

Json as_json(const Contract& contract) {
  Json dims = Json::object();
  for (const auto& [name, bounds] : contract.dims) dims[name] = {{"min", bounds.min}, {"max", bounds.max}};
  Json json{{"format", kContractFormat},
            {"model", contract.model},
            {"target", contract.target.empty() ? Json() : Json(contract.target)},
            {"hashes", texts_json(contract.hashes)},
            {"inputs", list_json(contract.inputs, port_json)},
            {"outputs", list_json(contract.outputs, port_json)},
            {"dims", dims},
            {"route", route_json(contract)},
            {"stats", stats_json(contract.stats)},
            {"warnings", list_json(contract.warnings, warning_json)}};
  if (!contract.metadata.empty()) json["metadata"] = texts_json(contract.metadata);
  if (!contract.accuracy.empty()) json["accuracy"] = list_json(contract.accuracy, accuracy_json);
  if (const auto& fusions = contract.fusions)
    json["fusions"] = {{"made", list_json(fusions->made, made_json)},
                       {"missed", list_json(fusions->missed, missed_json)}};
  if (!contract.graphs.empty())
    json["firmware"] = {{"graphs", list_json(contract.graphs, graph_json)},
                        {"host", list_json(contract.host, host_json)}};
  if (!contract.isa.empty()) json["isa"] = contract.isa;
  if (!contract.emit.empty()) json["emit"] = contract.emit;
  if (!contract.passes.empty()) json["passes"] = list_json(contract.passes, pass_json);
  json["settings"] = texts_json(contract.settings);
  return json;
}

Json as_json(const route::Request& request) {
  const route::Request defaults;
  Json fields = Json::object();
  const auto put = [&](const char* name, const auto& value, const auto& usual) {
    if (value != usual) fields[name] = value;
  };
  route::Request::for_each_field(put, request, defaults);
  return fields;
}

std::string indented_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }
std::string compact_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
std::string indented_text(const Contract& contract) { return indented_text(as_json(contract)); }
std::string compact_text(const Contract& contract) { return compact_text(as_json(contract)); }
std::string compact_text(const route::Request& request) { return compact_text(as_json(request)); }

}  // namespace ingot::compiler

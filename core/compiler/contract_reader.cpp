// What contract_writer.cpp derives from other fields, such as the outputs' topology, is not read back.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/compiler/contract_json.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"

namespace ingot::compiler {
namespace {

constexpr int kMaxContractDepth = 200;

/// Null if it is absent.
const Json& member(const Json& object, const char* key) {
  static const Json absent;
  if (object.is_null()) return absent;
  const auto& members = object.get_ref<const Json::object_t&>();
  const auto found = members.find(key);
  return found == members.end() ? absent : found->second;
}

/// An absent field keeps its default.
template <class Value>
void take(const Json& object, const char* key, Value& value) {
  if (const Json& found = member(object, key); !found.is_null()) found.get_to(value);
}

template <class Value>
void take(const Json& object, const char* key, std::optional<Value>& value) {
  if (const Json& found = member(object, key); !found.is_null()) found.get_to(value.emplace());
}

template <class Item>
std::vector<Item> read_list(const Json& list, Item (*convert)(const Json&)) {
  std::vector<Item> items;
  if (list.is_null()) return items;
  for (const Json& each : list.get_ref<const Json::array_t&>()) items.push_back(convert(each));
  return items;
}

template <class Value>
Entries<Value> read_entries(const Json& object, Value (*convert)(const Json&)) {
  Entries<Value> entries;
  if (object.is_null()) return entries;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) entries.emplace_back(key, convert(value));
  return entries;
}

std::string read_text(const Json& json) { return json.get<std::string>(); }
Size read_size(const Json& json) { return json.is_string() ? Size(read_text(json)) : Size(json.get<int64_t>()); }
Interval read_bounds(const Json& json) { return {json.at("min").get<int64_t>(), json.at("max").get<int64_t>()}; }

std::optional<Range> read_range(const Json& port, const char* key) {
  const Json& ends = member(port, key);
  if (ends.is_null()) return std::nullopt;
  if (!ends.is_array() || ends.size() != 2 || !ends[0].is_number() || !ends[1].is_number() || ends[0] > ends[1])
    invalid("the contract's {} is damaged", key);
  return Range{ends[0].get<double>(), ends[1].get<double>()};
}

TensorEntry read_tensor_entry(const Json& json) {
  const std::string dtype = read_text(json.at("dtype"));
  const auto* found = std::ranges::find(kDTypes, dtype, &DTypeInfo::name);
  if (found == std::end(kDTypes)) invalid("its contract is damaged: {} is no element type", display(dtype));
  return {read_text(json.at("name")), static_cast<DType>(found - kDTypes), read_list(json.at("shape"), read_size)};
}

PhysicalEntry read_physical(const Json& json) {
  PhysicalEntry tensor{read_tensor_entry(json)};
  take(json, "perm", tensor.perm);
  take(json, "scale", tensor.scale);
  take(json, "zero_point", tensor.zero_point);
  take(json, "offset", tensor.offset);
  return tensor;
}

PortEntry read_port(const Json& json) {
  PortEntry port{read_tensor_entry(json), read_physical(json.at("physical")), read_range(json, "calibrated_range"),
                 read_range(json, "valid_range")};
  take(json, "least_span", port.least_span);
  take(json, "snr_db", port.snr_db);
  take(json, "feeds", port.feeds);
  take(json, "agreement", port.agreement);
  take(json, "labels", port.labels.of_values);
  take(json, "column_labels", port.labels.of_columns);
  return port;
}

CoreTensor read_core_tensor(const Json& json) {
  CoreTensor tensor{read_physical(json)};
  take(json, "layout", tensor.layout);
  return tensor;
}

StageEntry read_stage(const Json& json) {
  StageEntry stage{{read_text(json.at("kernel")), read_text(json.at("tensor")), read_text(json.at("detail"))},
                   json.at("when") == "before"};
  take(json, "instructions", stage.instructions);
  return stage;
}

Fact read_fact(const Json& json) {
  if (json.is_string()) return read_text(json);
  if (json.is_array() && std::all_of(json.begin(), json.end(), std::mem_fn(&Json::is_string)))
    return json.get<Strings>();
  return {};
}

/// The members of `object` other than those that every target has.
Entries<Fact> read_facts(const Json& object, const Strings& common) {
  Entries<Fact> facts = read_entries(object, read_fact);
  std::erase_if(facts, [&](const auto& fact) { return std::ranges::count(common, fact.first) > 0; });
  return facts;
}

/// A setting that is passed over would change the results, so an unknown one is refused.
route::Request read_request(Json fields) {
  route::Request request;
  if (fields.is_null()) return request;
  const auto take_field = [&](const char* name, auto& value) {
    if (fields.contains(name)) fields[name].get_to(value);
    fields.erase(name);
  };
  route::Request::for_each_field(take_field, request);
  if (!fields.empty())
    unsupported("its route has the setting {}, which this Ingot does not know", display(fields.begin().key()));
  return request;
}

RouteEntry read_route(const Json& json) {
  const Json& needs = member(json, "needs");
  const Json& capabilities = member(json, "capabilities");
  const Json& selection = member(json, "selection");
  RouteEntry route{.needs = read_facts(needs, {"inputs", "outputs", "softmax_outputs"}),
                   .capabilities = read_facts(capabilities, {"stages", "dynamic_shapes", "configured"}),
                   .core_inputs = read_list(member(needs, "inputs"), read_core_tensor),
                   .core_outputs = read_list(member(needs, "outputs"), read_core_tensor),
                   .request = read_request(member(json, "request")),
                   .stages = read_list(member(json, "stages"), read_stage)};
  take(needs, "softmax_outputs", route.softmax_outputs);
  take(capabilities, "stages", route.placement);
  take(capabilities, "dynamic_shapes", route.has_dynamic_shapes);
  take(capabilities, "configured", route.configured);
  take(selection, "precision", route.precision);
  take(selection, "choices", route.choices);
  take(selection, "infer_only", route.infer_only);
  if (const Json& entry = member(selection, "calibration"); !entry.is_null()) {
    CalibrationEntry& calibration = route.calibration.emplace();
    take(entry, "source", calibration.source);
    take(entry, "samples", calibration.samples);
  }
  if (const Json& entry = member(selection, "validation"); !entry.is_null()) {
    ValidationEntry& validation = route.validation.emplace();
    take(entry, "samples", validation.samples);
    take(entry, "held_out", validation.is_held_out);
  }
  return route;
}

Stats read_stats(const Json& json) {
  Stats stats;
  take(json, "source_nodes", stats.source_nodes);
  take(json, "parameters", stats.parameters);
  take(json, "operations", stats.operations);
  take(json, "weight_bytes", stats.weight_bytes);
  take(json, "weight_types", stats.weight_types);
  take(json, "ops", stats.ops);
  take(json, "assumed_sizes", stats.assumed_sizes);
  take(json, "instructions", stats.instructions);
  take(json, "arena_bytes", stats.arena_bytes);
  take(json, "arena_lower_bound", stats.arena_lower_bound);
  take(json, "kernels", stats.kernels);
  return stats;
}

Warning read_warning(const Json& json) {
  return {read_text(json.at("code")), read_text(json.at("message")), read_text(json.at("hint"))};
}

PassEntry read_pass(const Json& json) {
  return {read_text(json.at("name")), json.at("nodes_before").get<int64_t>(), json.at("nodes_after").get<int64_t>(),
          json.at("rewrites").get<Counts>()};
}

NodeAccuracy read_accuracy(const Json& json) {
  NodeAccuracy row{read_text(json.at("node")), read_text(json.at("op")), NAN};  // which JSON writes as null
  take(json, "snr_db", row.snr_db);
  return row;
}

FusionReport::Made read_made(const Json& json) {
  return {split(read_text(json.at("ops")), " "), json.at("sources").get<Strings>()};
}

FusionReport::Missed read_missed(const Json& json) {
  return {read_text(json.at("producer")), read_text(json.at("reader")), read_text(json.at("reason"))};
}

GraphEntry read_graph(const Json& json) {
  return {read_text(json.at("file")), read_text(json.at("hash")), read_list(json.at("inputs"), read_physical),
          read_list(json.at("outputs"), read_physical)};
}

HostEntry read_host_part(const Json& json) {
  return {read_list(json.at("nodes"), read_text), read_text(json.at("reason"))};
}

Contract read_contract(const Json& json) {
  Contract contract{.hashes = read_entries(json.at("hashes"), read_text),
                    .inputs = read_list(json.at("inputs"), read_port),
                    .outputs = read_list(json.at("outputs"), read_port),
                    .dims = read_entries(member(json, "dims"), read_bounds),
                    .metadata = read_entries(member(json, "metadata"), read_text),
                    .route = read_route(member(json, "route")),
                    .stats = read_stats(member(json, "stats")),
                    .warnings = read_list(member(json, "warnings"), read_warning),
                    .passes = read_list(member(json, "passes"), read_pass),
                    .accuracy = read_list(member(json, "accuracy"), read_accuracy),
                    .graphs = read_list(member(member(json, "firmware"), "graphs"), read_graph),
                    .host = read_list(member(member(json, "firmware"), "host"), read_host_part),
                    .settings = read_entries(member(json, "settings"), read_text)};
  take(json, "model", contract.model);
  take(json, "target", contract.target);
  take(json, "isa", contract.isa);
  take(json, "emit", contract.emit);
  if (const Json& fusions = member(json, "fusions"); !fusions.is_null())
    contract.fusions = {read_list(fusions.at("made"), read_made), read_list(fusions.at("missed"), read_missed)};
  return contract;
}

}  // namespace

Contract parse_contract(const std::string& path, std::string_view text) {
  // Copying and printing JSON are recursive.
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxContractDepth) invalid("{}: its contract is nested more than {} deep", path, kMaxContractDepth);
    return true;
  };
  Json json = Json::parse(text, limit_depth, false);
  if (!json.is_object() || !json["format"].is_number_integer()) invalid("{}: its contract is damaged", path);
  if (json["format"] > kContractFormat)
    unsupported("{}: its contract has format {}, and this Ingot reads up to {}", path, json["format"].dump(),
                kContractFormat);
  try {
    return in_context(path, [&] { return read_contract(json); });
  } catch (const Json::exception&) {
    invalid("{}: its contract is damaged", path);
  }
}

std::string artifact_hash_in(std::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 2; };
  Json outline = Json::parse(text, is_shallow, false, true);
  if (!outline.is_object() || !outline.contains("route") || !outline["hashes"].is_object()) return "";
  const Json& hash = outline["hashes"]["artifact"];
  return hash.is_string() ? read_text(hash) : "";
}

}  // namespace ingot::compiler

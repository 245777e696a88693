#include "cli/contract.h"

#include <filesystem>

#include "backends/cpu/plan/memory.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"

namespace ingot::cli {
namespace {

constexpr int kFormat = 1;

Json port(const std::string& name, const Type& type) {
  Json shape = Json::array();
  for (const Dim& dim : type.shape) shape.push_back(dim.is_static() ? Json(dim.value()) : Json(dim.text()));
  Json json{{"name", name}, {"dtype", name_of(type.dtype)}, {"shape", shape}};
  json["physical"] = Json(json);
  return json;
}

void add_symbols(const Dim& dim, Json& dims) {
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol) dims[atom->name] = {{"min", atom->bounds.min}, {"max", atom->bounds.max}};
      add_symbols(atom->left, dims);
      add_symbols(atom->right, dims);
    }
  }
}

std::string options_hash(const ImportOptions& import, const std::string& options) {
  Hasher hasher;
  for (const auto& [name, bounds] : import.dims) hasher.add(fmt::format("dim {}={}..{}", name, bounds.min, bounds.max));
  for (const auto& [name, shape] : import.input_shapes)
    hasher.add(fmt::format("shape {}={}", name, ingot::to_text(shape)));
  for (const auto& [name, tensor] : import.constants) hasher.add("const " + name).add(tensor.bytes());
  for (const std::string& name : import.outputs) hasher.add("output " + name);
  if (import.context != 0) hasher.add(fmt::format("context {}", import.context));
  return hasher.add(options).hex();
}

}  // namespace

Json model_contract(const std::string& path, const Imported& imported, const ImportOptions& import,
                    const std::string& options) {
  const Module& module = imported.module;
  Json inputs = Json::array();
  Json outputs = Json::array();
  Json dims = Json::object();
  const auto add_port = [&](Json& ports, const std::vector<std::string>& names, const Type& type) {
    ports.push_back(port(names[ports.size()], type));
    for (const Dim& dim : type.shape) add_symbols(dim, dims);
  };
  for (const Value& input : module.program->inputs) add_port(inputs, module.input_names, input.type);
  for (const Value* output : module.program->outputs) add_port(outputs, module.output_names, output->type);
  int64_t parameters = 0;
  int64_t bytes = 0;
  for (const auto& [name, binding] : module.bindings) {
    parameters += product(binding->type.shape).value();
    bytes += product(binding->type.shape).value() * size_of(binding->type.dtype);
  }
  std::map<std::string_view, int64_t> ops;
  for_each_node(*module.program, [&](const Node& node) { ++ops[node.op->name]; });
  ops.erase(op::constant.name);
  Json contract{
      {"format", kFormat},
      {"model", std::filesystem::path(path).stem().string()},
      {"target", nullptr},
      {"hashes",
       {{"program", program_hash(module)},
        {"weights", weights_hash(module)},
        {"options", options_hash(import, options)}}},
      {"inputs", inputs},
      {"outputs", outputs},
      {"dims", dims},
      {"route",
       {{"needs", Json::object()},
        {"capabilities", Json::object()},
        {"selection", Json::object()},
        {"output_topology", Json::object()},
        {"pre_kernels", Json::array()},
        {"post_kernels", Json::array()}}},
      {"stats",
       {{"source_nodes", imported.source_nodes}, {"parameters", parameters}, {"weight_bytes", bytes}, {"ops", ops}}},
      {"warnings", Json::array()}};
  add_warnings(contract, imported.warnings);
  return contract;
}

void add_cpu_plan(Json& contract, const std::string& target, const cpu::Plan& plan) {
  std::map<std::string, int64_t> kernels;
  for (const cpu::Instruction& instruction : plan.instructions) ++kernels[name_of(instruction)];
  contract["target"] = target;
  contract["stats"].update({{"instructions", plan.instructions.size()},
                            {"arena_bytes", plan.arena_bytes},
                            {"arena_lower_bound", cpu::arena_lower_bound(plan.buffers)},
                            {"weight_bytes", plan.weight_bytes},
                            {"kernels", kernels}});
}

void add_warnings(Json& contract, const std::vector<Warning>& warnings) {
  for (const Warning& each : warnings)
    contract["warnings"].push_back({{"code", each.code}, {"message", each.message}, {"hint", each.hint}});
}

std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json parse_contract(const std::string& path, const std::string& text) {
  Json contract = Json::parse(text, nullptr, false);
  if (!contract.is_object() || !contract["format"].is_number_integer()) invalid("{}: its contract is damaged", path);
  if (contract["format"] > kFormat)
    unsupported("{}: its contract has format {}, and this Ingot reads up to {}", path, contract["format"].dump(),
                kFormat);
  return contract;
}

}  // namespace ingot::cli

#include "cli/contract.h"

#include <cfloat>
#include <filesystem>

#include "backends/cpu/plan/memory.h"
#include "core/ops/language.h"
#include "core/support/fail.h"
#include "core/support/hash.h"

namespace ingot::cli {
namespace {

constexpr int kFormat = 1;
constexpr int kMaxDepth = 200;

Json port(const std::string& name, const Type& type) {
  Json shape = Json::array();
  for (const Dim& dim : type.shape) shape.push_back(dim.is_static() ? Json(dim.value()) : Json(dim.text()));
  Json json{{"name", name}, {"dtype", name_of(type.dtype)}, {"shape", shape}};
  json["physical"] = Json(json);
  return json;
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

double most_elements(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX) {
  double count = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis)
    count *= static_cast<double>(shape[axis].bounds().max);
  return count;
}

/// The multiplications and additions of a product, at the largest sizes.
double operations_of(const Node& node) {
  const auto operand = [&](size_t index) -> const Shape& { return node.input_type(index).shape; };
  const auto last = [&](size_t index) { return most_elements(operand(index), operand(index).size() - 1); };
  if (node.is(op::conv)) return 2 * most_elements(node.type().shape) * most_elements(operand(1), 1);
  if (node.is(op::matmul) || node.is(op::block_matmul)) return 2 * most_elements(node.type().shape) * last(0);
  if (node.is(op::attention))
    return 2 * most_elements(operand(0), 0, 3) * most_elements(operand(1), 2, 3) * (last(0) + last(2));
  if (node.is(op::cached_attention))
    return most_elements(operand(0), 0, 2) * (most_elements(operand(0), 0, 1) + 1) * (last(0) + last(2));
  return 0;
}

Json model_stats(const Imported& imported) {
  const Module& module = imported.module;
  std::map<std::string_view, int64_t> ops;
  std::map<BindingPtr, const BlockInfo*> formats;
  double operations = 0;
  for_each_node(*module.program, [&](const Node& node) {
    ++ops[node.op->name];
    operations += operations_of(node);
    if (node.is(op::block_matmul) || node.is(op::block_gather))
      formats[module.binding_of(node.inputs[node.is(op::block_matmul) ? 1 : 0])] = &info(format_of(node));
  });
  ops.erase(op::constant.name);
  int64_t parameters = 0;
  int64_t bytes = 0;
  std::map<std::string, int64_t> by_type;
  for (const auto& [name, binding] : module.bindings) {
    const BlockInfo* blocks = formats[binding];
    const int64_t stored = product(binding->type.shape).value();
    const int64_t count = blocks != nullptr ? stored / blocks->bytes * blocks->length : stored;
    by_type[blocks != nullptr ? blocks->name : name_of(binding->type.dtype)] += count;
    parameters += count;
    bytes += stored * size_of(binding->type.dtype);
  }
  return {{"source_nodes", imported.source_nodes},
          {"parameters", parameters},
          {"operations", static_cast<int64_t>(std::min(operations, 9e18))},
          {"weight_types", by_type},
          {"weight_bytes", bytes},
          {"ops", ops}};
}

}  // namespace

Json model_contract(const std::string& path, const Imported& imported) {
  Json contract{{"format", kFormat},
                {"model", std::filesystem::path(path).stem().string()},
                {"target", nullptr},
                {"hashes", Json::object()}};
  set_ports(contract, imported.module);
  contract["route"] = {{"needs", Json::object()},      {"capabilities", Json::object()},
                       {"selection", Json::object()},  {"output_topology", Json::object()},
                       {"pre_kernels", Json::array()}, {"post_kernels", Json::array()}};
  contract["stats"] = model_stats(imported);
  contract["warnings"] = Json::array();
  add_warnings(contract, imported.warnings);
  return contract;
}

void add_hashes(Json& contract, const Module& module, const ImportOptions& import, const std::string& options) {
  contract["hashes"].update({{"program", program_hash(module)},
                             {"weights", weights_hash(module)},
                             {"options", options_hash(import, options)}});
}

void set_ports(Json& contract, const Module& module) {
  Json inputs = Json::array();
  Json outputs = Json::array();
  Json dims = Json::object();
  const auto add_port = [&](Json& ports, const std::vector<std::string>& names, const Type& type) {
    ports.push_back(port(names[ports.size()], type));
    for (const Dim& dim : type.shape) {
      for (const Atom* symbol : dim.symbols())
        dims[symbol->name] = {{"min", symbol->bounds.min}, {"max", symbol->bounds.max}};
    }
  };
  for (const Value& input : module.program->inputs) add_port(inputs, module.input_names, input.type);
  for (const Value* output : module.program->outputs) add_port(outputs, module.output_names, output->type);
  contract.update({{"inputs", inputs}, {"outputs", outputs}, {"dims", dims}});
}

void add_cpu_plan(Json& contract, const cpu::Plan& plan) {
  std::map<std::string, int64_t> kernels;
  for (const cpu::Instruction& instruction : plan.instructions) ++kernels[name_of(instruction)];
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

Json to_json(const Range& range) {
  return {std::clamp<double>(range.low, -FLT_MAX, FLT_MAX), std::clamp<double>(range.high, -FLT_MAX, FLT_MAX)};
}

std::optional<Range> range_in(const Json& port, const char* key) {
  if (!port.is_object() || !port.contains(key)) return std::nullopt;
  const Json& ends = port[key];
  if (!ends.is_array() || ends.size() != 2 || !ends[0].is_number() || !ends[1].is_number() || ends[0] > ends[1])
    invalid("the contract's {} is damaged", key);
  return Range{ends[0], ends[1]};
}

std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }
std::string to_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json parse_contract(const std::string& path, std::string_view text) {
  // Copying and printing JSON are recursive.
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) invalid("{}: its contract is nested more than {} deep", path, kMaxDepth);
    return true;
  };
  Json contract = Json::parse(text, limit_depth, false);
  if (!contract.is_object() || !contract["format"].is_number_integer()) invalid("{}: its contract is damaged", path);
  if (contract["format"] > kFormat)
    unsupported("{}: its contract has format {}, and this Ingot reads up to {}", path, contract["format"].dump(),
                kFormat);
  return contract;
}

}  // namespace ingot::cli

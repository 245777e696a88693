#include "core/compiler/describe.h"

#include <algorithm>
#include <filesystem>

#include "core/ir/symbols.h"
#include "core/ops/language.h"

namespace ingot::compiler {
namespace {

PortEntry port_of(const std::string& name, const Type& type) {
  TensorEntry tensor{name, type.dtype};
  for (const Dim& dim : type.shape) tensor.shape.push_back(dim.is_static() ? Size(dim.value()) : Size(dim.text()));
  return {tensor, {tensor}};
}

/// With each alias under the name that the model declares, unless the user has bounded it otherwise.
Type as_declared(Type type, const Graph& program) {
  const auto declared = [&](const Atom& symbol) {
    const Dim own = Dim::symbol(declared_name(symbol.name), symbol.bounds);
    const auto is_own = [&](const Dim& dim) { return dim == own && dim.bounds() == symbol.bounds; };
    const auto has_it = [&](const Value& input) { return std::ranges::any_of(input.type.shape, is_own); };
    return std::ranges::any_of(program.inputs, has_it) ? own : Dim::symbol(symbol.name, symbol.bounds);
  };
  for (Dim& dim : type.shape) dim = substituted(dim, declared);
  return type;
}

/// The multiplications and additions of a product, at the largest sizes or else the assumed ones.
double operations_of(const Node& node, const AssumedSizes& assumed) {
  const auto most_elements = [&](const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX) {
    double count = 1;
    for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis)
      count *= static_cast<double>(assumed.of(shape[axis]));
    return count;
  };
  const auto operand = [&](size_t index) -> const Shape& { return node.input_type(index).shape; };
  const auto last = [&](size_t index) { return most_elements(operand(index), operand(index).size() - 1); };
  if (node.is(op::conv)) return 2 * most_elements(node.type().shape) * most_elements(operand(1), 1);
  if (node.is(op::matmul) || node.is(op::block_matmul) || node.is(op::expert_matmul))
    return 2 * most_elements(node.type().shape) * last(0);
  if (node.is(op::attention))
    return 2 * most_elements(operand(0), 0, 3) * most_elements(operand(1), 2, 3) * (last(0) + last(2));
  if (node.is(op::causal_attention))
    return most_elements(operand(0), 0, 2) * (most_elements(operand(0), 0, 1) + 1) * (last(0) + last(2));
  return 0;
}

Stats model_stats(const Imported& imported) {
  const Module& module = imported.module;
  Stats stats{.source_nodes = imported.source_nodes};
  std::map<BindingPtr, const BlockInfo*> formats;
  const AssumedSizes assumed(*module.program);
  for (const Value& input : module.program->inputs) {
    for (const Dim& dim : input.type.shape) {
      if (is_unbounded(dim)) stats.assumed_sizes[declared_name(dim.text())] = assumed.of(dim);
    }
  }
  double operations = 0;
  for_each_node(*module.program, [&](const Node& node) {
    if (!node.is(op::constant)) ++stats.ops[std::string(node.op->name)];
    operations += operations_of(node, assumed);
    if (node.is(op::block_matmul) || node.is(op::expert_matmul) || node.is(op::block_gather))
      formats[module.binding_of(node.inputs[node.is(op::block_gather) ? 0 : 1])] = &info(format_of(node));
  });
  stats.operations = static_cast<int64_t>(std::min(operations, 9e18));
  for (const auto& [name, binding] : module.bindings) {
    const BlockInfo* blocks = formats[binding];
    const int64_t stored = product(binding->type.shape).value();
    const int64_t count = blocks != nullptr ? stored / blocks->bytes * blocks->length : stored;
    stats.weight_types[blocks != nullptr ? blocks->name : name_of(binding->type.dtype)] += count;
    stats.parameters += count;
    stats.weight_bytes += stored * size_of(binding->type.dtype);
  }
  return stats;
}

}  // namespace

Contract describe_model(const std::string& path, const Imported& imported) {
  Contract contract{.model = std::filesystem::path(path).stem(),
                    .metadata = imported.metadata,
                    .about = imported.about,
                    .stats = model_stats(imported),
                    .warnings = imported.warnings};
  set_ports(contract, imported.module);
  for (PortEntry& port : contract.outputs) {
    if (const auto found = imported.labels.find(port.name); found != imported.labels.end()) port.labels = found->second;
  }
  return contract;
}

void set_ports(Contract& contract, const Module& module) {
  contract.inputs.clear();
  contract.outputs.clear();
  contract.dims.clear();
  std::set<std::string> listed;
  const auto add_port = [&](PortEntries& ports, const Strings& names, const Type& own) {
    const Type type = as_declared(own, *module.program);
    ports.push_back(port_of(names[ports.size()], type));
    for (const Dim& dim : type.shape) {
      for (const Atom* symbol : dim.symbols()) {
        if (listed.insert(symbol->name).second) contract.dims.emplace_back(symbol->name, symbol->bounds);
      }
    }
  };
  for (const Value& input : module.program->inputs) add_port(contract.inputs, module.input_names, input.type);
  for (const Value* output : module.program->outputs) add_port(contract.outputs, module.output_names, output->type);
  for (const auto& node : module.program->nodes) {
    if (!node->is(op::history) && !node->is(op::state)) continue;
    for (const Atom* symbol : node->dims("past")[0].symbols()) {
      if (listed.insert(symbol->name).second) contract.dims.emplace_back(symbol->name, symbol->bounds);
    }
  }
}

void keep_figures(const PortEntries& before, PortEntries& after) {
  for (PortEntry& port : after) {
    for (const PortEntry& old : before) {
      if (old.name != port.name || old.dtype != port.dtype) continue;
      port.calibrated_range = old.calibrated_range;
      port.least_span = old.least_span;
      port.snr_db = old.snr_db;
      port.agreement = old.agreement;
      port.labels = old.labels;
      port.feeds = old.feeds;
    }
  }
}

}  // namespace ingot::compiler

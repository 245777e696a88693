#include "core/compiler/outline.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <unordered_map>

#include "core/base/error.h"
#include "core/ir/builtin_ops.h"
#include "core/ir/printer.h"

namespace ingot::compiler {

Outline outline_of(const Module& module) {
  Outline outline;
  std::unordered_map<const Value*, int64_t> indices;
  const auto index_of = [&](const Value* value) {
    const auto [known, is_new] = indices.try_emplace(value);
    if (is_new) known->second = outline.add({"", value->type.text()});
    return known->second;
  };
  const auto add_port = [&](Ints& ports, const Value* value, const Strings& names) {
    const int64_t index = index_of(value);
    outline.values[index].name = names[ports.size()];
    ports.push_back(index);
  };
  for (const Value& input : module.program->inputs) add_port(outline.inputs, &input, module.input_names);
  for_each_node(*module.program, [&](const Node& node) {
    if (node.is(op::constant)) {
      indices[node.output()] =
          outline.add({node.text("name"), node.type().text(), true, module.binding_of(node.output())});
      return;
    }
    if (node.outputs.empty()) return;
    Outline::Node shown{node.sources.empty() ? "" : node.sources[0], std::string(node.op->name)};
    for (const Value* input : node.inputs) shown.reads.push_back(index_of(input));
    for (const auto& region : node.regions)
      std::ranges::transform(region->outputs, std::back_inserter(shown.reads), index_of);
    for (const Value& output : node.outputs) shown.writes.push_back(index_of(&output));
    for (const auto& [key, value] : node.attributes) {
      shown.attributes.emplace_back(key, print(value));
      if (key != "format") continue;
      // Its weights are packed.
      for (const int64_t read : shown.reads) outline.values[read].elements = nullptr;
    }
    outline.nodes.push_back(std::move(shown));
  });
  for (const Value* output : module.program->outputs) add_port(outline.outputs, output, module.output_names);
  return outline;
}

Contract describe_outline(const std::string& path, const Outline& outline) {
  Contract contract = outline.declared;
  contract.model = std::filesystem::path(path).stem();
  Stats& stats = contract.stats;
  stats.source_nodes = std::ssize(outline.nodes);
  for (const Outline::Node& node : outline.nodes) ++stats.ops[node.op];
  for (const Outline::Value& value : outline.values) {
    if (value.elements == nullptr) continue;
    const auto& [dtype, shape] = value.elements->type;
    const int64_t count = product(shape).value();
    stats.weight_types[name_of(dtype)] += count;
    stats.parameters += count;
    stats.weight_bytes += count * size_of(dtype);
  }
  return contract;
}

std::optional<Range> range_of(const Outline::Value& value) try {
  if (value.elements == nullptr) return std::nullopt;
  const Tensor elements = value.elements->load();
  double low = INFINITY;
  double high = -INFINITY;
  for (int64_t i = 0; i < elements.count(); ++i) {
    const double element = elements.real(i);
    low = std::min(low, element);
    high = std::max(high, element);
  }
  return low <= high ? std::optional(Range{low, high}) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace ingot::compiler

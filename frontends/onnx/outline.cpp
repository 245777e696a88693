#include "frontends/onnx/outline.h"

#include <fmt/ranges.h>

#include "core/base/tensor_file.h"
#include "core/support/text.h"
#include "frontends/onnx/scope.h"
#include "frontends/onnx/survey.h"

namespace ingot::onnx_import {
namespace {

using compiler::Outline;

/// For what a viewer can do without.
template <class Read>
auto if_readable(Read read) -> decltype(read()) {
  try {
    return read();
  } catch (const Error&) {
    return {};
  }
}

template <class T>
std::string list_text(const std::vector<T>& values) {
  constexpr size_t kShown = 16;
  const std::string first =
      fmt::format("{}", fmt::join(values.begin(), values.begin() + std::min(values.size(), kShown), ", "));
  return values.size() == 1
             ? first
             : fmt::format("[{}{}]", first, values.size() > kShown ? fmt::format(", … of {}", values.size()) : "");
}

std::string attribute_text(const AttributeDef& attribute) {
  if (attribute.graph) return fmt::format("a graph of {} nodes", attribute.graph->nodes.size());
  if (!attribute.strings.empty()) return list_text(attribute.strings);
  if (attribute.tensor) return if_readable([&] { return attribute.tensor()->type.text(); });
  return attribute.reals.empty() ? list_text(attribute.ints)
                                 : list_text(std::vector<float>(attribute.reals.begin(), attribute.reals.end()));
}

void declare_port(const ValueDef& value, compiler::PortEntries& ports) {
  const auto dtype = if_readable([&] { return std::optional(dtype_from_onnx(value.element_type)); });
  if (!dtype) return;
  compiler::TensorEntry tensor{value.name, *dtype};
  for (const AxisDef& axis : value.shape.value_or(std::vector<AxisDef>()))
    tensor.shape.push_back(axis.size >= 0 ? compiler::Size(axis.size) : symbol_name(value, axis, tensor.shape.size()));
  ports.push_back({tensor, {tensor}});
}

/// Each graph adds its own names to a copy of those around it.
using Names = std::unordered_map<std::string, int64_t>;

struct Outliner {
  Survey found;
  Outline outline = {};

  int64_t add_weight(const std::string& name, const LazyBinding& tensor) {
    const BindingPtr elements = if_readable(tensor);
    return outline.add({name, elements ? elements->type.text() : "", true, elements});
  }

  void add_node(const NodeDef& node, Names& names, int depth) {
    if (node.op_type == "Constant" && node.outputs.size() == 1 && node.attributes.contains("value") &&
        node.attributes.at("value").tensor) {
      names[node.outputs[0]] = add_weight(node.outputs[0], node.attributes.at("value").tensor);
      return;
    }
    Outline::Node shown{node.name, node.domain.empty() ? node.op_type : node.domain + "." + node.op_type};
    for (const std::string& name : node.inputs) {
      if (const auto known = names.find(name); known != names.end()) shown.reads.push_back(known->second);
    }
    for (const auto& [key, attribute] : node.attributes) {
      shown.attributes.emplace_back(key, attribute_text(attribute));
      if (attribute.graph)
        std::ranges::copy(add_graph(*attribute.graph, names, depth + 1), std::back_inserter(shown.reads));
    }
    std::vector<std::string> types = found.types[&node];
    types.resize(node.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (!node.outputs[i].empty())
        shown.writes.push_back(names[node.outputs[i]] = outline.add({node.outputs[i], types[i]}));
    }
    outline.nodes.push_back(std::move(shown));
  }

  /// Returns its outputs.
  Ints add_graph(const GraphDef& graph, Names names, int depth) {
    check_nesting(depth);
    for (const auto& [name, tensor] : graph.initializers) names[name] = add_weight(name, tensor);
    for (const ValueDef& input : graph.inputs) {
      if (graph.initializers.contains(input.name)) continue;
      names[input.name] = outline.add({input.name});
      if (depth == 0) outline.inputs.push_back(names[input.name]);
    }
    Strings all;
    for (const NodeDef& node : graph.nodes) all.insert(all.end(), node.outputs.begin(), node.outputs.end());
    for (const NodeDef* node : needed_nodes(graph, all)) add_node(*node, names, depth);
    for (const auto* declared : {&graph.inputs, &graph.outputs, &graph.hints}) {
      for (const ValueDef& value : *declared) {
        if (!names.contains(value.name)) continue;
        std::string& type = outline.values[names[value.name]].type;
        if (type.empty()) type = if_readable([&] { return declared_text(value); });
      }
    }
    Ints outputs;
    for (const ValueDef& output : graph.outputs) {
      if (names.contains(output.name)) outputs.push_back(names[output.name]);
    }
    return outputs;
  }
};

}  // namespace

Outline outline_file(const std::string& path, const ImportOptions& options) {
  const ModelDef model = read_model(path);
  Outliner outliner{survey(model, options)};
  Outline& outline = outliner.outline;
  outline.outputs = outliner.add_graph(model.graph, {}, 0);
  outline.obstacles = outliner.found.obstacles;
  outline.declared.metadata = model.metadata;
  outline.declared.about = model.about;
  for (const ValueDef& input : model.graph.inputs) {
    if (!model.graph.initializers.contains(input.name)) declare_port(input, outline.declared.inputs);
  }
  for (const ValueDef& output : model.graph.outputs) declare_port(output, outline.declared.outputs);
  return std::move(outline);
}

}  // namespace ingot::onnx_import

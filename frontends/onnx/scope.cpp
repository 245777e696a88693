#include "frontends/onnx/scope.h"

#include <algorithm>

#include "core/support/text.h"
#include "frontends/onnx/branches.h"
#include "frontends/onnx/labels.h"

namespace ingot::onnx_import {
namespace {

constexpr int64_t kMaxImportedNodes = 1'000'000;

}  // namespace

std::vector<std::string> names_read_by(const NodeDef& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& [key, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    const GraphDef& graph = *attribute.graph;
    std::vector<std::string> read = names_of(graph.outputs);
    std::set<std::string> local;
    for (const ValueDef& input : graph.inputs) local.insert(input.name);
    for (const NodeDef& inner : graph.nodes) {
      std::ranges::copy(names_read_by(inner), std::back_inserter(read));
      local.insert(inner.outputs.begin(), inner.outputs.end());
    }
    std::ranges::copy_if(read, std::back_inserter(names), [&](const std::string& name) {
      return !local.contains(name) && !graph.initializers.contains(name);
    });
  }
  return names;
}

std::vector<std::string> names_of(const std::vector<ValueDef>& values) {
  std::vector<std::string> names;
  for (const ValueDef& value : values) names.push_back(value.name);
  return names;
}

std::vector<const NodeDef*> needed_nodes(const GraphDef& graph, const std::vector<std::string>& outputs) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) invalid("two nodes define {}", display(name));
    }
  }
  enum class Mark : char { unseen, open, done };
  std::vector<Mark> marks(graph.nodes.size());
  std::vector<size_t> order;
  bool file_is_sorted = true;
  std::vector<size_t> pending;
  const auto need = [&](const std::vector<std::string>& names, size_t reader) {
    for (const std::string& name : names) {
      const auto found = producers.find(name);
      if (found == producers.end()) continue;
      if (marks[found->second] == Mark::open) invalid("{} depends on itself", display(name));
      file_is_sorted &= found->second < reader;
      pending.push_back(found->second);
    }
  };
  for (need(outputs, SIZE_MAX); !pending.empty();) {
    const size_t index = pending.back();
    if (marks[index] == Mark::unseen) {
      marks[index] = Mark::open;
      need(names_read_by(graph.nodes[index]), index);
      continue;
    }
    if (marks[index] == Mark::open) order.push_back(index);
    marks[index] = Mark::done;
    pending.pop_back();
  }
  if (file_is_sorted) std::ranges::sort(order);
  std::vector<const NodeDef*> nodes;
  for (const size_t index : order) nodes.push_back(&graph.nodes[index]);
  return nodes;
}

void check_nesting(int depth) {
  constexpr int kMaxNesting = 64;
  if (depth > kMaxNesting) invalid("subgraphs and functions nest more than {} deep", kMaxNesting);
}

Scope Scope::nested() {
  check_nesting(depth_ + 1);
  Scope inner(state);
  inner.parent_ = this;
  inner.opsets_ = opsets_;
  inner.caller_attributes_ = caller_attributes_;
  inner.depth_ = depth_ + 1;
  return inner;
}

const AttributeDef* Scope::resolve(const AttributeDef& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = caller_attributes_.find(attribute.reference);
  return found == caller_attributes_.end() ? nullptr : found->second;
}

Item Scope::lookup(const std::string& name) {
  if (name.empty()) return {};
  if (const auto found = names_.find(name); found != names_.end()) return narrowed(state, found->second);
  if (const auto texts = graph_->strings.find(name); texts != graph_->strings.end())
    return string_constant(state.builder, texts->second);
  // Each use gets its own constant node, as the first may lie in a region that a later one cannot see.
  if (const auto weight = graph_->initializers.find(name); weight != graph_->initializers.end()) {
    BindingPtr& binding = weights_[name];
    if (!binding) binding = state.rebind ? state.rebind(name, weight->second()) : weight->second();
    return state.builder.constant(binding, name);
  }
  if (parent_ == nullptr) invalid("nothing defines {}", display(name));
  return parent_->lookup(name);
}

Items Scope::import(const GraphDef& graph, const Items& arguments) {
  if (arguments.size() != graph.inputs.size())
    invalid("a subgraph takes {} inputs, and is given {}", graph.inputs.size(), arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) define(graph.inputs[i].name, arguments[i]);
  return import_values(graph, names_of(graph.outputs));
}

Items Scope::import_values(const GraphDef& graph, const std::vector<std::string>& outputs) {
  graph_ = &graph;
  for (const NodeDef* node : needed_nodes(graph, outputs)) {
    try {
      import_step(graph, *node);
    } catch (const Error& error) {
      throw error.within(fmt::format("node {} ({})", display(node->name), display(node->op_type)));
    }
  }
  Items results;
  for (const std::string& name : outputs) results.push_back(lookup(name));
  return results;
}

void Scope::import_step(const GraphDef& graph, const NodeDef& node) {
  graph_ = &graph;
  state.builder.sources = {node.name};
  const Items results = import_node(node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size()) unsupported("output {} ({}) is not supported", i, display(node.outputs[i]));
    define(node.outputs[i], results[i]);
  }
  if (state.observe) state.observe(node, results);
}

Items Scope::import_node(const NodeDef& node) {
  if (++state.imported_nodes > kMaxImportedNodes)
    unsupported("with its functions spelt out, the model is past the limit of {} nodes", kMaxImportedNodes);
  Items inputs;
  for (const std::string& name : node.inputs) inputs.push_back(lookup(name));
  if (const FunctionDef* function = state.model.function_for(node)) return call_function(node, *function, inputs);
  if (const auto open = std::ranges::find(inputs, Item::Kind::either, &Item::kind);
      open != inputs.end() && node.op_type != "Identity")
    return in_each_form(state, *open, [&] { return import_node(node); });
  const std::shared_ptr<const OutputLabels> strings = strings_passed_on(node, inputs);
  const auto opset = opsets_->find(node.domain);
  if (opset == opsets_->end() && node.domain.empty()) invalid("the model names no opset for the default domain");
  Call call(*this, node, std::move(inputs), node.domain.empty() ? opset->second : kNewestOpset);
  const Operator* found = find_operator(node.domain, node.op_type);
  if (found == nullptr) unsupported("the operator is not supported");
  Items results = found->import(call);
  if (strings) results[0].labels = strings;
  if (!node.domain.empty() || call.opset < kOldestOpset || call.opset > kNewestOpset) call.refuse_unread();
  return results;
}

Items Scope::call_function(const NodeDef& node, const FunctionDef& function, Items inputs) {
  Scope inner = nested();
  inner.parent_ = nullptr;
  inner.is_in_loop = is_in_loop;
  inner.opsets_ = &function.opsets;
  inner.caller_attributes_.clear();
  for (const auto& [name, attribute] : function.defaults) inner.caller_attributes_[name] = &attribute;
  for (const auto& [name, attribute] : node.attributes) {
    if (const AttributeDef* given = resolve(attribute)) inner.caller_attributes_[name] = given;
  }
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return inner.import(function.body, inputs);
}

}  // namespace ingot::onnx_import

#include "core/ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "core/ir/op_def.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {

const Attribute& Node::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &NamedAttribute::name);
  if (found == attributes.end()) bug("{} has no attribute {}", op->name, name);
  return found->value;
}

std::string Node::label() const {
  return sources.empty() ? std::string(op->name) : fmt::format("node {} ({})", display(sources.front()), op->name);
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const auto& node : graph.nodes) {
    for (const auto& region : node->regions) for_each_node(*region, visit);
    visit(*node);
  }
}

std::vector<const Value*> values_read(const Node& node) {
  std::vector<const Value*> values = node.inputs;
  for (const auto& region : node.regions) {
    std::unordered_set<const Value*> own;
    const auto read = [&](const std::vector<const Value*>& candidates) {
      std::ranges::copy_if(candidates, std::back_inserter(values),
                           [&](const Value* each) { return own.insert(each).second; });
    };
    for (const Value& input : region->inputs) own.insert(&input);
    for (const auto& inner : region->nodes) {
      read(values_read(*inner));
      for (const Value& output : inner->outputs) own.insert(&output);
    }
    read(region->outputs);
  }
  return values;
}

int64_t node_count(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph, [&](const Node&) { ++count; });
  return count;
}

void merge_sources(Sources& into, const Sources& from) {
  // A longer list helps no reader, and would make a long chain of rewrites quadratic.
  constexpr size_t kMaxSources = 64;
  for (const std::string& source : from) {
    if (std::ranges::find(into, source) != into.end()) continue;
    if (into.size() == kMaxSources) into.pop_back();
    into.push_back(source);
  }
}

}  // namespace ingot

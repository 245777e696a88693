#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/passes/passes.h"

namespace ingot {
namespace {

/// Nodes of one shape, of which only the last is read from outside.
struct Group {
  std::vector<const Node*> members;  // last first
  std::unordered_set<const Value*> operands;
  bool has_product = false;
  /// Whether it holds the narrow end of a product's chain.
  bool has_narrowed_product = false;
};

bool is_product(const Node& node) { return takes_epilogue(*node.op); }

/// A constant of one element is an immediate of the kernel, not an operand.
bool is_immediate(const Value* value) {
  return produced_by(value, op::constant) != nullptr && product(value->type.shape) == 1;
}

/// Whether the node rounds a product, or what elementwise nodes made of one, to a type of fewer bytes.
bool narrows_product(const Node& node) {
  if (size_of(node.type().dtype) > 2 || node.type().dtype == DType::boolean) return false;
  const Node* source = &node;
  for (size_t steps = 0; source != nullptr && source->op->kind == OpKind::elementwise && steps < kMaxFusedNodes;
       ++steps)
    source = source->inputs[0]->producer;
  return source != nullptr && is_product(*source);
}

class Grouper {
 public:
  std::unordered_map<const Node*, std::shared_ptr<Group>> groups;

  void visit(const Graph& graph) {
    std::unordered_map<const Value*, Readers> readers;
    for (size_t i = graph.nodes.size(); i-- > 0;) {
      const Node& node = *graph.nodes[i];
      for (const auto& region : node.regions) visit(*region);
      const bool elementwise = node.op->kind == OpKind::elementwise;
      if (!elementwise && !is_product(node)) continue;
      const Readers& known = readers[node.output()];
      std::shared_ptr<Group> group = known.count == node.output()->uses ? known.group : nullptr;
      if (!group || !try_to_add(*group, node)) {
        if (!elementwise) continue;
        group = std::make_shared<Group>();
        try_to_add(*group, node);
      }
      groups[&node] = group;
      for (size_t k = 0; elementwise && k < node.inputs.size(); ++k) {
        Readers& of_input = readers[node.inputs[k]];
        if (!of_input.group) of_input.group = group;
        if (of_input.group == group) ++of_input.count;
      }
    }
  }

 private:
  /// The group that reads a value last, and how often its elementwise nodes do.
  struct Readers {
    std::shared_ptr<Group> group;
    int count = 0;
  };

  static bool try_to_add(Group& group, const Node& node) {
    // A smaller member would be computed again for each element that it is broadcast to.
    if (!group.members.empty() && group.members[0]->type().shape != node.type().shape) return false;
    if (is_product(node) ? group.has_product : group.members.size() >= kMaxFusedNodes) return false;
    // A kernel has one product. Another's chain is best stored where it is narrow.
    const bool narrows =
        !group.members.empty() && !is_product(node) && size_of(node.inputs[0]->type.dtype) > 2 && narrows_product(node);
    if (narrows && (group.has_product || group.has_narrowed_product)) return false;
    std::unordered_set<const Value*> operands = group.operands;
    if (!is_product(node)) {
      operands.erase(node.output());
      std::ranges::remove_copy_if(node.inputs, std::inserter(operands, operands.end()), is_immediate);
    }
    if (operands.size() > kMaxFusedOperands) return false;
    group.members.push_back(&node);
    group.operands = std::move(operands);
    group.has_product |= is_product(node);
    group.has_narrowed_product |= narrows;
    return true;
  }
};

}  // namespace

Module fuse(const Module& module) {
  Grouper grouper;
  grouper.visit(*module.program);
  Cloner cloner(module);
  cloner.walk([&](const Node& node) {
    const auto found = grouper.groups.find(&node);
    if (found == grouper.groups.end() || found->second->members.size() == 1) return cloner.copy(node);
    std::vector<const Node*> members = found->second->members;
    if (members[0] != &node) return;
    std::ranges::reverse(members);
    std::ranges::stable_partition(members, [](const Node* member) { return is_product(*member); });
    Sources sources;
    Builder& builder = cloner.builder();
    const auto region = builder.region({}, [&](const Vals&) {
      for (const Node* member : members) {
        cloner.copy(*member);
        merge_sources(sources, member->sources);
      }
      return Vals{cloner[node.output()]};
    });
    builder.sources = sources;
    cloner.bind(node.output(), builder.emit_all(op::fused, {}, {}, {region})[0]);
  });
  return cloner.finish();
}

}  // namespace ingot

#include "core/passes/fuse.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/passes/passes.h"

namespace ingot {
namespace {

/// Nodes to be fused. They have one shape, and only the last is read from outside the group.
struct Group {
  std::vector<const Node*> members;  // last first
  std::unordered_set<const Value*> operands;
  bool has_product = false;
  /// Whether it has a node for which narrows_product() holds, followed by others.
  bool has_narrowed_product = false;
};

bool is_product(const Node& node) { return takes_epilogue(*node.op); }

/// A constant of one element is an immediate of the kernel, not an operand.
bool is_immediate(const Value* value) {
  return produced_by(value, op::constant) != nullptr && product(value->type.shape) == 1;
}

/// Whether the node converts a conv's or matmul's result, perhaps after elementwise ops, to 16 bits or fewer.
bool narrows_product(const Node& node) {
  if (is_product(node) || size_of(node.inputs[0]->type.dtype) <= 2) return false;
  if (size_of(node.type().dtype) > 2 || node.type().dtype == DType::boolean) return false;
  const Node* source = &node;
  for (size_t steps = 0; source != nullptr && source->op->kind == OpKind::elementwise && steps < kMaxFusedNodes;
       ++steps)
    source = source->inputs[0]->producer;
  return source != nullptr && is_product(*source);
}

std::vector<const Node*> in_running_order(const Group& group) {
  std::vector<const Node*> members(group.members.rbegin(), group.members.rend());
  std::stable_partition(members.begin(), members.end(), [](const Node* member) { return is_product(*member); });
  return members;
}

class Grouper {
 public:
  struct Refusal {
    const Node* reader;
    const char* reason;
  };

  std::unordered_map<const Node*, std::shared_ptr<Group>> groups;
  std::unordered_map<const Node*, Refusal> refusals;

  Grouper(const Module& module, Fusion policy) : policy_(policy) { visit(*module.program); }

 private:
  /// The group that reads a value last, and how often its elementwise nodes do.
  struct Readers {
    std::shared_ptr<Group> group;
    const Node* last = nullptr;
    int count = 0;
  };

  void visit(const Graph& graph) {
    std::unordered_map<const Value*, Readers> readers;
    for (size_t i = graph.nodes.size(); i-- > 0;) {
      const Node& node = *graph.nodes[i];
      for (const auto& region : node.regions) visit(*region);
      if (node.outputs.size() != 1) continue;
      const std::shared_ptr<Group> group = group_for(node, readers[node.output()]);
      if (!group) continue;
      groups[&node] = group;
      for (size_t k = 0; !is_product(node) && k < node.inputs.size(); ++k) {
        Readers& of_input = readers[node.inputs[k]];
        if (!of_input.group) of_input = {group, &node};
        if (of_input.group == group) ++of_input.count;
      }
    }
  }

  /// The group for `node`: its readers' group, a new one, or null if it cannot be fused.
  std::shared_ptr<Group> group_for(const Node& node, const Readers& readers) {
    const bool is_elementwise = node.op->kind == OpKind::elementwise;
    if (!is_elementwise && node.op->kind != OpKind::compute) return nullptr;
    if (readers.group) {
      const char* reason = obstacle(node, readers);
      if (reason == nullptr) {
        add(*readers.group, node);
        return readers.group;
      }
      refusals[&node] = {readers.last, reason};
    }
    if (!is_elementwise) return nullptr;
    auto group = std::make_shared<Group>();
    add(*group, node);
    return group;
  }

  /// Why the node cannot join its readers' group, or null if it can.
  [[nodiscard]] const char* obstacle(const Node& node, const Readers& readers) const {
    const Group& group = *readers.group;
    if (node.op->kind != OpKind::elementwise && !is_product(node)) return "its kernel takes no epilogue";
    if (policy_ == Fusion::none || (policy_ == Fusion::elementwise && is_product(node))) return "--fusion forbids it";
    if (readers.count != node.output()->uses) return "its result is needed elsewhere too";
    if (group.members[0]->type().shape != node.type().shape)
      return "its result is broadcast, so it would be computed many times";
    if (is_product(node) && group.has_product) return "the reader is the epilogue of another product";
    if (!is_product(node) && group.members.size() >= kMaxFusedNodes) return "the chain is as long as a kernel takes";
    if (narrows_product(node) && (group.has_product || group.has_narrowed_product))
      return "the reader has another product, and this one is best stored where it is narrow";
    if (operands_with(group, node).size() > kMaxFusedOperands) return "the chain would read too many tensors";
    return nullptr;
  }

  static std::unordered_set<const Value*> operands_with(const Group& group, const Node& node) {
    std::unordered_set<const Value*> operands = group.operands;
    if (is_product(node)) return operands;
    operands.erase(node.output());
    std::ranges::remove_copy_if(node.inputs, std::inserter(operands, operands.end()), is_immediate);
    return operands;
  }

  static void add(Group& group, const Node& node) {
    group.operands = operands_with(group, node);
    group.has_narrowed_product |= !group.members.empty() && narrows_product(node);
    group.members.push_back(&node);
    group.has_product |= is_product(node);
  }

  Fusion policy_;
};

}  // namespace

Module fuse(const Module& module, Fusion policy) {
  const Grouper grouper(module, policy);
  Cloner cloner(module);
  cloner.walk([&](const Node& node) {
    const auto found = grouper.groups.find(&node);
    if (found == grouper.groups.end() || found->second->members.size() == 1) return cloner.copy(node);
    if (found->second->members[0] != &node) return;
    Sources sources;
    Builder& builder = cloner.builder();
    const auto region = builder.region({}, [&](const Vals&) {
      for (const Node* member : in_running_order(*found->second)) {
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

FusionReport report_fusions(const Module& module, Fusion policy) {
  const Grouper grouper(module, policy);
  const auto name = [](const Node& node) {
    return (node.sources.empty() ? "" : node.sources.front() + " ") + "(" + std::string(node.op->name) + ")";
  };
  FusionReport report;
  for_each_node(*module.program, [&](const Node& node) {
    if (const auto refusal = grouper.refusals.find(&node); refusal != grouper.refusals.end())
      report.missed.push_back({name(node), name(*refusal->second.reader), refusal->second.reason});
    const auto found = grouper.groups.find(&node);
    if (found == grouper.groups.end() || found->second->members.size() == 1 || found->second->members[0] != &node)
      return;
    FusionReport::Made& made = report.made.emplace_back();
    for (const Node* member : in_running_order(*found->second)) {
      made.ops.emplace_back(member->op->name);
      merge_sources(made.sources, member->sources);
    }
  });
  return report;
}

}  // namespace ingot

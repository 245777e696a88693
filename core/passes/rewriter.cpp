#include "core/passes/rewriter.h"

#include <algorithm>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

/// Rules that undo each other would recurse for ever. Past this depth new nodes are left as they are.
constexpr int kMaxNesting = 200;
constexpr size_t kMaxPatternNodes = 16;

/// Copies the source names of the nodes that a rule replaced to the nodes that it made.
void pass_on_sources(Val matched, Val replacement, std::span<const std::unique_ptr<Node>> made) {
  std::unordered_set<const Value*> kept{replacement.value()};
  for (const auto& node : made) kept.insert(node->inputs.begin(), node->inputs.end());
  std::vector<const Node*> swallowed{&matched.node()};
  for (size_t i = 0; i < swallowed.size() && swallowed.size() < kMaxPatternNodes; ++i) {
    for (const Value* input : swallowed[i]->inputs) {
      const Node* producer = input->producer;
      if (producer != nullptr && !producer->inputs.empty() && kept.insert(input).second) swallowed.push_back(producer);
    }
  }
  Sources sources;
  for (size_t i = swallowed.size(); i-- > 0;) {
    if (i == 0 || swallowed[i]->op->kind != OpKind::movement) merge_sources(sources, swallowed[i]->sources);
  }
  for (const auto& node : made) {
    if (node->inputs.empty()) continue;
    Sources merged = sources;
    merge_sources(merged, node->sources);
    node->sources = std::move(merged);
  }
}

}  // namespace

Module rewrite(const Module& module, const Rules& rules) {
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  int nesting = 0;
  builder.on_emit = [&](Val x) -> Val {
    if (x.is(op::constant) || nesting == kMaxNesting) return {};
    ++nesting;
    Val replacement;
    for (auto rule = rules.begin(); rule != rules.end() && !replacement; ++rule) {
      const size_t position = builder.position();
      try {
        replacement = rule->apply(x);
      } catch (const Error& error) {
        if (error.status() == Status::unsupported) throw;
        throw Error(error.status(), fmt::format("rule {}: {}", rule->name, error.what()));
      }
      if (replacement) pass_on_sources(x, replacement, builder.nodes_since(position));
    }
    --nesting;
    return replacement;
  };
  cloner.copy_all();
  return cloner.finish();
}

}  // namespace ingot

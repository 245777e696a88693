#include "core/quant/parts.h"

#include <algorithm>
#include <unordered_set>

#include "core/eval/evaluator.h"
#include "core/eval/value_ranges.h"
#include "core/ops/ops.h"

namespace ingot::quant {
namespace {

bool is_joining(const Node* node) {
  return node != nullptr && (node->is(op::concat) || node->is(op::reshape) || node->is(op::transpose));
}

}  // namespace

std::vector<const Value*> joined_parts(const Value* value) {
  std::vector<const Value*> parts;
  std::unordered_set<const Value*> seen;
  for (std::vector pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    if (is_joining(next->producer)) {
      std::ranges::copy(next->producer->inputs, std::back_inserter(pending));
    } else {
      parts.push_back(next);
    }
  }
  return parts;
}

std::vector<bool> find_shares(const Module& module, const Value* value) {
  ValueRanges ranges([&](const Value* each) { return module.binding_of(each); });
  const auto is_share = [&](const Value* each) { return Range{0, 1}.holds(ranges.at(each)); };
  const auto is_computed_share = [&](const Value* part) { return !module.binding_of(part) && is_share(part); };
  const std::vector<const Value*> parts = joined_parts(value);
  const auto is_fixed = [](const Value* part) { return is_static(part->type.shape); };
  if (is_share(value) || std::ranges::none_of(parts, is_computed_share) || !std::ranges::all_of(parts, is_fixed))
    return {is_share(value)};

  Builder builder;
  std::unordered_map<const Value*, Val> marks;
  const std::function<Val(const Value*)> marked = [&](const Value* each) {
    if (marks.contains(each)) return marks[each];
    const Node* node = each->producer;
    if (!is_joining(node))
      return marks[each] = filled(builder, DType::u8, each->type.shape, is_computed_share(each) ? 1 : 0);
    Vals operands;
    for (const Value* operand : node->inputs) operands.push_back(marked(operand));
    return marks[each] = builder.emit(*node->op, operands, node->attributes);
  };
  const Ints flags = evaluate(builder.finish({marked(value)}, {""}), {})[0].integers();
  return {flags.begin(), flags.end()};
}

}  // namespace ingot::quant

// State, histories, and the kernels that update them in place.
#include <algorithm>

#include "backends/cpu/plan/planner.h"
#include "core/ir/symbols.h"
#include "core/ops/state.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cpu {
namespace {

View state_buffer(Planner& planner, const Node& node) {
  const auto [known, is_new] = planner.states.try_emplace(node.text("name"));
  if (is_new) known->second = planner.plan.allocate_state(node.input_type(0));
  if (known->second.type() != node.input_type(0)) invalid("the state {} has two types", display(node.text("name")));
  return known->second;
}

/// Whether a delta_rule is the one reader of a state, and gives its next value to nothing else.
bool is_updated_in_place(const Planner& planner, const Node& state) {
  const auto only_reader = [&](const Value* value, const OpDef& op) {
    const std::vector<const Node*> readers = planner.readers(value);
    return readers.size() == 1 && readers[0] != nullptr && readers[0]->is(op) ? readers[0] : nullptr;
  };
  const Node* rule = only_reader(state.output(), op::delta_rule);
  const Node* next =
      rule != nullptr && rule->inputs[5] == state.output() ? only_reader(&rule->outputs[1], op::next_state) : nullptr;
  return next != nullptr && next->text("name") == state.text("name");
}

void lower_state(Planner& planner, const Node& node) {
  const View stored = state_buffer(planner, node);
  Shape shape = stored.shape;
  shape.insert(shape.begin(), 1);
  const View initial = planner.reshaped(planner.view(node.inputs[0]), shape);
  const Dim starts = 1 - min(node.dims("past")[0], 1);
  if (starts != 0) planner.copy(initial.sliced(0, 0, starts), planner.reshaped(stored, shape).sliced(0, 0, starts));
  planner.define(node.output(), is_updated_in_place(planner, node) ? stored : planner.copy_of(stored));
}

void lower_next_state(Planner& planner, const Node& node) {
  const View stored = state_buffer(planner, node);
  if (const View next = planner.view(node.inputs[0]); next != stored) planner.copy(next, stored);
}

void lower_delta_rule(Planner& planner, const Node& node) {
  const Node* state = produced_by(node.inputs[5], op::state);
  const View before = planner.view(node.inputs[5]);
  std::vector<View> operands{state != nullptr && is_updated_in_place(planner, *state) ? before
                                                                                      : planner.copy_of(before)};
  for (size_t i = 0; i < 5; ++i) operands.push_back(planner.dense(node.inputs[i]));
  const Shape& q = node.input_type(0).shape;
  const Shape& v = node.input_type(2).shape;
  const View result = planner.plan.allocate(node.input_type(2));
  const View rows = planner.reshaped(result, {v[0], v[1] * v[2]});
  const DeltaRuleParams<Dim> p{.tokens = q[0], .heads = v[1], .key_heads = q[1], .depth = q[2], .value_depth = v[2]};
  const Slot operations = planner.plan.slot(product(v) * q[2] * 7);
  planner.plan.call(p, operands, build_program(planner, {}, rows, &node.outputs[0])).operations = operations;
  planner.define(&node.outputs[0], result);
  planner.define(&node.outputs[1], operands[0]);
}

/// Whether the keys and values are histories of one length, which can be kept as a cache.
bool has_cache(const Node& attention) {
  const Node* keys = produced_by(attention.inputs[1], op::history);
  const Node* values = produced_by(attention.inputs[2], op::history);
  return keys != nullptr && values != nullptr && keys->attributes == values->attributes;
}

/// Where the past has no bound, the memory grows with it. Otherwise it is planned for the whole context.
Dim room_for(const Node& history) {
  const Dim& rows = history.type().shape[0];
  return is_unbounded(rows) ? rows : min(rows, history.integer("context"));
}

void lower_history(Planner& planner, const Node& node) {
  const auto caches_it = [&](const Node* reader) {
    return reader != nullptr && reader->is(op::causal_attention) && has_cache(*reader) &&
           reader->inputs[0] != node.output();
  };
  if (std::ranges::all_of(planner.readers(node.output()), caches_it)) return;
  Type room = node.type();
  room.shape[0] = room_for(node);
  const View all = planner.plan.allocate_state(room);
  const Dim& past = node.dims("past")[0];
  planner.copy(planner.view(node.inputs[0]), all.sliced(0, past, node.input_type(0).shape[0]));
  planner.define(node.output(), all.sliced(0, 0, node.type().shape[0]));
}

RememberParams<Dim> cache_params(const Node& attention) {
  const Type& keys = attention.input_type(1);
  RememberParams<Dim> p{.tokens = keys.shape[0],
                        .key_heads = keys.shape[1],
                        .depth = keys.shape[2],
                        .value_depth = attention.input_type(2).shape[2],
                        .is_paged = 1,
                        .is_half = keys.dtype == DType::f16};
  if (!has_cache(attention)) return p;
  const Node& history = *attention.inputs[1]->producer;
  p.past = history.dims("past")[0];
  p.tokens = history.input_type(0).shape[0];
  p.context = history.integer("context");
  // Attention starts at the edge of a panel, which may lie before its window.
  if (history.integer("kept") < history.integer("context"))
    p.ring = ceil_div(history.integer("kept") + kPanelColumns, kPageTokens);
  return p;
}

View filled_cache(Planner& planner, const Node& attention, const RememberParams<Dim>& p) {
  const bool lasts = has_cache(attention);
  const auto rows = [&](size_t i) {
    return planner.dense(lasts ? attention.inputs[i]->producer->inputs[0] : attention.inputs[i]);
  };
  const View keys = rows(1);
  const View values = rows(2);
  const Type type{DType::i8, {cache_of(p).bytes(lasts ? room_for(*attention.inputs[1]->producer) : p.tokens)}};
  View cache = lasts ? planner.plan.allocate_state(type) : planner.plan.allocate(type);
  planner.plan.call(p, {cache, keys, values});
  return cache;
}

void lower_causal_attention(Planner& planner, const Node& node) {
  const RememberParams<Dim> stored = cache_params(node);
  const View cache =
      planner.prepared(node.inputs[1], fmt::format("cache with {}", static_cast<const void*>(node.inputs[2])),
                       [&] { return filled_cache(planner, node, stored); });
  const View queries = planner.dense(node.inputs[0]);
  const View sinks = node.inputs.size() > 3 ? planner.dense(node.inputs[3]) : View();
  const Shape& q = queries.shape;
  const CachedAttentionParams<Dim> p{.tokens = q[0],
                                     .past = node.input_type(1).shape[0] - q[0],
                                     .context = stored.context,
                                     .key_heads = stored.key_heads,
                                     .depth = q[2],
                                     .value_depth = stored.value_depth,
                                     .group = floor_div(q[1], stored.key_heads),
                                     .window = node.integer("window"),
                                     .scale = float_bits(node.real("scale")),
                                     .cap = float_bits(node.real("cap")),
                                     .has_sinks = node.inputs.size() > 3,
                                     .is_paged = 1,
                                     .is_half = stored.is_half,
                                     .ring = stored.ring};
  const Slot operations =
      planner.plan.slot(q[0] * q[1] * min(p.past * 2 + q[0] + 1, p.window * 2) * (q[2] + p.value_depth));
  planner.plan.call(p, {planner.result_of(node), queries, cache, sinks}).operations = operations;
}

}  // namespace

bool lower_stateful(Planner& planner, const Node& node) {
  const std::pair<const OpDef*, void (*)(Planner&, const Node&)> lowerings[] = {
      {&op::state, lower_state},
      {&op::next_state, lower_next_state},
      {&op::history, lower_history},
      {&op::delta_rule, lower_delta_rule},
      {&op::causal_attention, lower_causal_attention}};
  const auto* const found = std::ranges::find_if(lowerings, [&](const auto& each) { return each.first == node.op; });
  if (found != std::end(lowerings)) found->second(planner, node);
  return found != std::end(lowerings);
}

}  // namespace ingot::cpu

#include "core/ir/builder.h"

#include <algorithm>

#include "core/base/interruption.h"
#include "core/ir/axes.h"
#include "core/ir/builtin_ops.h"
#include "core/ir/fold.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {
namespace {

bool has_effect(const Node& node) {
  return node.op->kind == OpKind::effect || (node.op->has_effect != nullptr && node.op->has_effect(node));
}

void clear_uses(const Graph& graph) {
  for (const Value& input : graph.inputs) input.uses = 0;
  for (const auto& node : graph.nodes) {
    for (const Value& output : node->outputs) output.uses = 0;
    for (const auto& region : node->regions) clear_uses(*region);
  }
}

void count_uses_and_drop_dead(Graph& graph) {
  for (const Value* output : graph.outputs) ++output->uses;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    std::unique_ptr<Node>& node = graph.nodes[i];
    if (!has_effect(*node) && std::ranges::all_of(node->outputs, [](const Value& value) { return value.uses == 0; })) {
      node.reset();
      continue;
    }
    for (const Value* input : node->inputs) ++input->uses;
    for (const auto& region : node->regions) count_uses_and_drop_dead(*region);
  }
  std::erase(graph.nodes, nullptr);
}

}  // namespace

const Dim& Val::dim(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

Vals Val::operands() const {
  Vals result;
  for (const Value* input : node().inputs) result.emplace_back(builder_, input);
  return result;
}

BindingPtr Val::binding() const { return builder_->binding_of(value_); }

std::optional<double> Val::scalar() const {
  if (!is(op::constant) || count() != 1) return std::nullopt;
  return binding()->load().real(0);
}

std::optional<Shape> Val::known_elements() const {
  if (is(op::dims)) return node().dims("elements");
  if (!is(op::constant) || is_float(dtype()) || count().value() > kSmallTensor) return std::nullopt;
  return to_shape(binding()->load().integers());
}

Builder::Builder() { scopes_.push_back({std::make_shared<Graph>(), scope_count_++, {}}); }

Val Builder::input(std::string name, Type type) {
  check_limits(type);
  module_.input_names.push_back(std::move(name));
  return {this, &scopes_.front().graph->inputs.emplace_back(Value{std::move(type)})};
}

Val Builder::constant(BindingPtr binding, std::string name) {
  const std::string stem = name;
  const auto is_free = [&] {
    const auto taken = module_.bindings.find(name);
    return !name.empty() && (taken == module_.bindings.end() || taken->second == binding);
  };
  while (!is_free()) name = fmt::format("{}#{}", stem, name_count_++);
  const Type type = binding->type;
  module_.bindings[name] = std::move(binding);
  return emit(op::constant, {}, {{"name", name}, {"dtype", type.dtype}, {"shape", type.shape}});
}

Val Builder::scalar(DType dtype, double value) { return constant(Tensor::of_reals(dtype, {}, {&value, 1})); }

Val Builder::dims(const Shape& elements, Ints shape, DType dtype) {
  if (is_static(elements)) return constant(Tensor::of_integers(dtype, std::move(shape), to_ints(elements)));
  return emit(op::dims, {}, {{"elements", elements}, {"dtype", dtype}, {"shape", to_shape(shape)}});
}

Vals Builder::emit_all(const OpDef& op, const Vals& inputs, Attributes attributes, Regions regions) {
  interruption_point();
  auto node = std::make_unique<Node>(Node{&op, {}, std::move(attributes), std::move(regions), {}, sources});
  for (const Val& input : inputs) {
    if (!input) invalid("an input that it needs is missing");
    node->inputs.push_back(input.value());
  }
  Constraints constraints;
  for (Type& type : infer_types(*node, constraints)) node->outputs.push_back({std::move(type), node.get()});
  add_guards(constraints);
  if (node->is(op::guard) && !is_new_guard(node->dims("slack")[0])) return {};
  if (const Val folded = fold_small(*this, *node)) return {folded};

  constexpr size_t kMaxNodes = 2'000'000;
  if (++node_count_ > kMaxNodes) unsupported("the graph is past the limit of {} nodes", kMaxNodes);
  Vals results;
  for (const Value& output : node->outputs) results.emplace_back(this, &output);
  scopes_.back().graph->nodes.push_back(std::move(node));
  if (on_emit && results.size() == 1) {
    if (const Val replacement = on_emit(results[0])) return {replacement};
  }
  return results;
}

std::shared_ptr<Graph> Builder::region(const std::vector<Type>& inputs, const std::function<Vals(const Vals&)>& body) {
  auto graph = std::make_shared<Graph>();
  Vals arguments;
  for (const Type& type : inputs) arguments.emplace_back(this, &graph->inputs.emplace_back(Value{type}));
  scopes_.push_back({graph, scope_count_++, {}});
  try {
    for (const Val& output : body(arguments)) graph->outputs.push_back(output.value());
  } catch (...) {
    scopes_.pop_back();
    throw;
  }
  scopes_.pop_back();
  return graph;
}

Dim Builder::require_equal(const Dim& a, const Dim& b, std::string_view what) {
  Constraints constraints;
  Dim simpler = constraints.equal(a, b, what);
  add_guards(constraints);
  return simpler;
}

void Builder::require_at_most(const Dim& a, const Dim& b, std::string_view what) {
  Constraints constraints;
  constraints.at_most(a, b, what);
  add_guards(constraints);
}

void Builder::add_guards(const Constraints& constraints) {
  for (const Guard& guard : constraints.guards()) {
    const std::string place = sources.empty() ? "" : fmt::format("node {}: ", display(sources.front()));
    emit_all(op::guard, {}, {{"slack", Shape{guard.slack}}, {"message", place + guard.message}});
  }
}

bool Builder::is_new_guard(const Dim& slack) {
  if (std::ranges::any_of(scopes_, [&](const Scope& scope) { return scope.guarded.contains(slack); })) return false;
  scopes_.back().guarded.insert(slack);
  return true;
}

std::span<const std::unique_ptr<Node>> Builder::nodes_since(size_t position) const {
  return std::span(scopes_.back().graph->nodes).subspan(position);
}

Ints Builder::scope_path() const {
  Ints path;
  for (const Scope& scope : scopes_) path.push_back(scope.number);
  return path;
}

Module Builder::finish(const Vals& outputs, std::vector<std::string> names) {
  const std::shared_ptr<Graph> graph = scopes_.front().graph;
  for (const Val& output : outputs) graph->outputs.push_back(output.value());
  clear_uses(*graph);
  count_uses_and_drop_dead(*graph);
  Bindings used;
  for_each_node(*graph, [&](const Node& node) {
    if (node.is(op::constant)) used[node.text("name")] = binding_of(node.output());
  });
  return {graph, std::move(used), std::move(module_.input_names), std::move(names)};
}

}  // namespace ingot

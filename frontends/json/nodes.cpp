#include "frontends/json/nodes.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::json {
namespace {

constexpr int64_t kMaxRepeat = 4096;
constexpr int64_t kMaxNodes = 500'000;
constexpr size_t kMaxBlockDepth = 64;

std::vector<const Item*> listed(const Item& object, std::string_view key) {
  const Item* given = object.find(key);
  return given != nullptr ? given->one_or_more() : std::vector<const Item*>();
}

Vals results_of(const Item& body, const Scope& scope) {
  if (body.find("outputs") == nullptr && scope.previous) return {scope.previous};
  Vals results;
  for (const Item* name : body.at("outputs").one_or_more()) results.push_back(scope.value(*name));
  return results;
}

}  // namespace

NodeReader::NodeReader(const Item* blocks) : blocks_(blocks) {
  if (blocks == nullptr) return;
  for (const Item& block : blocks->members()) {
    block.allow_only({"let", "inputs", "nodes", "outputs"});
    if (find_op(block.key) != nullptr || std::ranges::count(layers(), block.key, &Layer::name) > 0)
      block.refuse("the name " + block.key + " is an op's; give the block another");
  }
}

void NodeReader::read(const Item& nodes, Scope& scope) {
  for (const Item& node : nodes.list()) read_node(node, scope);
}

void NodeReader::read_node(const Item& node, Scope& scope) {
  if (node.find("op") == nullptr) node.allow_only(node_keys({}));
  const std::string& op = node.at("op").text();
  const std::vector<const Item*> outs = listed(node, "out");
  const std::string name = scope.prefix + (outs.empty() ? fmt::format("{}#{}", op, count_) : outs[0]->text());
  scope.builder.sources = {name};
  Vals results;
  const auto emit = [&] {
    const OpDef* known = find_op(op);
    const bool takes_none = known != nullptr && known->max_inputs == 0 && node.find("in") == nullptr;
    const Call call{node, scope, name, takes_none ? Vals() : scope.operands(node)};
    const Item* times = node.find("repeat");
    results = times != nullptr ? repeated(*times, call) : dispatch(call);
  };
  node.blame(emit, fmt::format("node {} ({})", display(name), display(op)));
  if (!outs.empty() && outs.size() != results.size())
    node.at("out").refuse(
        fmt::format("{} gives {} results, and \"out\" names {}", display(op), results.size(), outs.size()));
  for (size_t i = 0; i < outs.size(); ++i) {
    scope.define(*outs[i], outs[i]->text(), results[i]);
    if (open_regions_ == 0) named[scope.prefix + outs[i]->text()] = results[i];
  }
  if (!results.empty()) scope.previous = results[0];
}

/// The results of each repetition replace the first operands of the next.
Vals NodeReader::repeated(const Item& times, Call call) {
  const int64_t count = call.scope.integer(times);
  if (count < 1 || count > kMaxRepeat) times.expected(fmt::format("a count from 1 to {}", kMaxRepeat));
  Vals results;
  for (int64_t index = 0; index < count; ++index) {
    Scope turn = call.scope.inner(call.scope.prefix);
    turn.numbers["index"] = Dim(index);
    const std::string name = fmt::format("{}.{}", call.name, index);
    results = dispatch({call.node, turn, name, call.in});
    if (results.empty() || results.size() > call.in.size())
      invalid("it gives {} results for {} operands, so it cannot repeat", results.size(), call.in.size());
    std::ranges::copy(results, call.in.begin());
    if (open_regions_ == 0) named[name] = results[0];
  }
  return results;
}

Vals NodeReader::dispatch(const Call& call) {
  if (++steps_ > kMaxNodes) unsupported("the model expands to more than {} nodes", kMaxNodes);
  const Item& op = call.node.at("op");
  if (const Item* block = blocks_ != nullptr ? blocks_->find(op.text()) : nullptr) return expand(*block, call);
  const OpDef* definition = find_op(op.text());
  Regions regions = definition != nullptr ? read_regions(call) : Regions();
  count_ += definition == &op::constant ? 0 : 1;
  Sources& sources = call.scope.builder.sources;
  sources.assign(call.node.find("from") != nullptr ? 0 : 1, call.name);
  for (const Item* source : listed(call.node, "from")) sources.push_back(source->text());

  // The norms are both ops and layers. They are ops if their weights are given as operands.
  const auto layer = std::ranges::find(layers(), op.text(), &Layer::name);
  if (definition != nullptr && (layer == layers().end() || call.in.size() >= definition->min_inputs))
    return emit_op(*definition, call, std::move(regions));
  if (layer == layers().end()) {
    Names known;
    for (const Item& block : blocks_ != nullptr ? blocks_->children : std::vector<Item>()) known.push_back(block.key);
    for (const Layer& each : layers()) known.push_back(each.name);
    for (const OpDef* each : all_ops()) known.emplace_back(each->name);
    op.refuse("no op or block is named " + display(op.text()) + suggestion(op.text(), known));
  }
  call.node.allow_only(node_keys(layer->keys));
  require_operands(call, layer->min_inputs, layer->max_inputs);
  return {layer->build(call)};
}

Vals NodeReader::expand(const Item& block, const Call& call) {
  if (std::ranges::count(open_blocks_, &block) > 0) invalid("the block {} uses itself", display(block.key));
  if (open_blocks_.size() == kMaxBlockDepth) unsupported("blocks are nested more than {} deep", kMaxBlockDepth);
  Scope scope = call.scope.inner(call.name + ".");
  Names parameters;
  if (const Item* defaults = block.find("let")) {
    for (const Item& each : defaults->members()) {
      const Item* given = call.node.find(each.key);
      const Number number = given != nullptr ? call.scope.number(*given) : scope.number(each);
      scope.numbers[parameters.emplace_back(each.key)] = number;
    }
  }
  call.node.allow_only(node_keys(parameters));
  const std::vector<const Item*> inputs = listed(block, "inputs");
  const size_t arity = block.find("inputs") != nullptr ? inputs.size() : 1;
  require_operands(call, arity, arity);
  for (size_t i = 0; i < inputs.size(); ++i) scope.define(*inputs[i], inputs[i]->text(), call.in[i]);
  scope.previous = call.in.empty() ? Val() : call.in[0];
  open_blocks_.push_back(&block);
  read(block.at("nodes"), scope);
  open_blocks_.pop_back();
  return results_of(block, scope);
}

Regions NodeReader::read_regions(const Call& call) {
  Regions regions;
  ++open_regions_;
  for (const Item* region : listed(call.node, "regions")) {
    region->allow_only({"inputs", "nodes", "outputs"});
    const Item* declared = region->find("inputs");
    const std::vector<Item> inputs = declared != nullptr ? declared->members() : std::vector<Item>();
    std::vector<Type> types;
    for (const Item& input : inputs) types.push_back(call.scope.type(input));
    regions.push_back(call.scope.builder.region(types, [&](const Vals& arguments) {
      Scope scope = call.scope.inner(call.scope.prefix);
      for (size_t i = 0; i < inputs.size(); ++i) scope.define(inputs[i], inputs[i].key, arguments[i]);
      read(region->at("nodes"), scope);
      return results_of(*region, scope);
    }));
  }
  --open_regions_;
  return regions;
}

}  // namespace ingot::json

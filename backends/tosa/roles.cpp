#include "backends/tosa/roles.h"

#include <algorithm>

#include "core/eval/evaluator.h"
#include "core/eval/value_ranges.h"

namespace ingot::tosa {

bool is_dequantized(const Value* value) {
  const Node* node = value->producer;
  if (node == nullptr) return false;
  const bool keeps_grid = node->op->kind == OpKind::movement || is_any(*node, {&op::max_pool, &op::max, &op::min});
  return node->is(op::dequantize) || (keeps_grid && is_dequantized(node->inputs[0]));
}

bool is_quantized(const Module& module) {
  const auto& nodes = module.program->nodes;
  const auto reads_floats = [](const auto& node) {
    return is_any(*node, {&op::conv, &op::matmul, &op::attention}) && is_float(node->type().dtype) &&
           !is_dequantized(node->inputs[0]);
  };
  return std::ranges::none_of(nodes, reads_floats) && std::ranges::any_of(nodes, [](const auto& node) {
           return node->is(op::dequantize) && produced_by(node->inputs[0], op::constant) == nullptr;
         });
}

Roles::Roles(const Module& module, const Constants& constants, const quant::Options& options, const Device& device,
             const std::function<Need(size_t)>& of_output)
    : constants_(constants),
      device_(device),
      is_quantized_(tosa::is_quantized(module)),
      stores_narrow_(device.fuses_rescales && !is_quantized_) {
  const auto& nodes = module.program->nodes;
  for (const auto& node : nodes) {
    if (node->outputs.size() != 1 || constants.has(node->output())) continue;
    if (node->op->kind == OpKind::elementwise) find_chain(*node);
    int64_t& own = depths_[node->output()];
    for (const Value* input : node->inputs) own = std::max(own, depths_[input] + 1);
  }
  for (size_t i = 0; i < module.output_names.size(); ++i) want(module.program->outputs[i], of_output(i));
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node& node = **at;
    if (node.outputs.size() != 1) {
      for (const Value* input : node.inputs) want(input, Need::narrow);
      continue;
    }
    // A region reads values that are not among its node's operands.
    for (const auto& region : node.regions) {
      for_each_node(*region, [&](const Node& inner) {
        for (const Value* input : inner.inputs) want(input, Need::narrow);
      });
    }
    if (need(node.output()) == Need::none) continue;
    if (options.override_for(&node).precise) needs_[node.output()] = Need::precise;
    pass_needs(node);
    // Wide values are concatenated or padded as they are, and need no shared narrow grid.
    const bool joins_wide = is_any(node, {&op::concat, &op::pad}) && need(node.output()) != Need::narrow;
    const bool clamps_input = clamped(node.output()).first != nullptr && node.inputs[0]->producer == nullptr;
    if ((node.op->kind != OpKind::movement || joins_wide) && !node.is(op::max_pool) && !clamps_input) continue;
    for (const Value* operand : moved_operands(node)) {
      const quant::Override rule = options.override_for(module, operand);
      if (operand->uses != 1 || rule.range || rule.method) continue;
      owners_[operand] = grid_owner(node.output());
      if (node.is(op::concat) || concats_.contains(node.output())) concats_[operand] = joined_in(node.output());
    }
  }
  find_quantizers(*module.program);
  // An input is stored once for all its readers. If they want different grids, it must be finer than each of them.
  for (const Value& input : module.program->inputs) {
    if (quantizers_.contains(&input) && quantizer(&input) == nullptr) want(&input, Need::precise);
  }
}

void Roles::find_quantizers(const Graph& graph) {
  read_as_floats_.insert(graph.outputs.begin(), graph.outputs.end());
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (node.is(op::quantize)) {
      quantizers_[node.inputs[0]].push_back(&node);
      continue;
    }
    const bool moves = node.op->kind == OpKind::movement && quantizers_.contains(node.output());
    for (const Value* input : node.inputs) {
      if (!moves || read_as_floats_.contains(node.output())) read_as_floats_.insert(input);
      if (!moves) continue;
      const std::vector<const Node*> later = quantizers_.at(node.output());
      std::vector<const Node*>& own = quantizers_[input];
      std::ranges::copy_if(later, std::back_inserter(own),
                           [&](const Node* each) { return std::ranges::count(own, each) == 0; });
    }
  }
}

void Roles::find_chain(const Node& node) {
  using enum Chain::Kind;
  const DType dtype = node.type().dtype;
  if (is_integer(dtype) || size_of(dtype) < (is_float(dtype) ? 2 : 1) || node.is(op::dequantize)) return;
  std::vector<Chain> operands;
  for (const Value* input : node.inputs) {
    if (constants_.has(input) && product(input->type.shape) == 1) continue;
    const auto known = chains_.find(input);
    operands.push_back(known != chains_.end() ? known->second : Chain{input, affine});
    if (operands.back().variable != operands[0].variable || !is_float(operands[0].variable->type.dtype)) return;
  }
  const bool is_first = !chains_.contains(node.inputs[0]);
  const Chain::Kind before = std::ranges::max(operands, {}, &Chain::kind).kind;
  const bool by_number = operands.size() == 1 && !constants_.has(node.inputs[0]);
  // Roots, logarithms and quotients have too wide a dynamic range for a table, so they use one only if their operand
  // needs it anyway.
  const bool is_quotient =
      node.is(op::sqrt) || (node.is(op::div) && !by_number) || (node.is(op::log) && !is_quantized_);
  if (is_quotient && before != transcendental) return;
  // Two tables would put a step at different places, and x − floor(x) would then be far off there.
  if (is_rounding(node) && !is_quantized_) return;

  Chain::Kind kind = transcendental;
  if (is_any(node, {&op::add, &op::sub, &op::neg}) || (by_number && is_any(node, {&op::mul, &op::div})) ||
      (node.is(op::cast) && is_float(dtype))) {
    kind = before == clamp ? algebraic : affine;
  } else if (is_any(node, {&op::min, &op::max})) {
    kind = by_number && (is_first || before == clamp) ? clamp : algebraic;
  } else if (is_any(node, {&op::mul, &op::abs, &op::select}) || dtype == DType::boolean) {
    kind = algebraic;
  }
  chains_[node.output()] = {operands[0].variable, std::max(kind, before)};
}

void Roles::want(const Value* value, Need need) {
  needs_[value] = std::max(needs_[value], need);
  ++readers_[value];
}

bool Roles::may_hold_mask(const Value* value) const {
  constexpr double kLargestPlainBias = 64;
  const Node* node = value->producer;
  if (constants_.has(value)) return range_of(constants_.at(value)).magnitude() > kLargestPlainBias;
  if (node == nullptr || (node->op->kind != OpKind::movement && node->op->kind != OpKind::elementwise)) return false;
  const auto is_variable = [&](const Value* input) { return !constants_.has(input); };
  if (node->op->kind == OpKind::elementwise && std::ranges::count_if(node->inputs, is_variable) > 1) return true;
  return std::ranges::any_of(node->inputs,
                             [&](const Value* input) { return is_float(input->type.dtype) && may_hold_mask(input); });
}

bool Roles::magnifies_errors(const Node& node) const {
  if (node.is(op::softmax)) return !stores_narrow_ || may_hold_mask(node.inputs[0]);
  if (is_any(node, {&op::layer_norm, &op::rms_norm})) return !stores_narrow_;
  if (node.is(op::top_k)) return !stores_narrow_ || device_.has_wide_operands;
  return is_any(node, {&op::sqrt, &op::log}) || is_rounding(node) || is_comparison(node) ||
         (node.is(op::cast) && is_integer(node.type().dtype)) || (node.is(op::div) && !constants_.has(node.inputs[1]));
}

void Roles::pass_needs(const Node& node) {
  const Need own = need(node.output());
  const Need passed = own == Need::precise ? own : Need::narrow;
  if (const Value* variable = table_variable(node.output())) return want(variable, passed);
  if (const Value* source = clamped(node.output()).first) {
    clamps_[source] = node.output();
    return want(source, passed);
  }
  const bool magnifies = magnifies_errors(node);
  const bool passes = (node.op->kind == OpKind::elementwise && !node.op->decompose) || is_reduction(*node.op);
  const Need wanted = magnifies                           ? Need::precise
                      : node.op->kind == OpKind::movement ? own
                      : passes                            ? passed
                                                          : Need::narrow;
  for (const Value* input : node.inputs) want(input, wanted);
  // Per-channel scaling evens out the channels, which helps only if it comes before the value is rounded.
  const bool scales_channels =
      node.is(op::mul) && constants_.has(node.inputs[1]) && product(node.input_type(1).shape) != 1;
  if (scales_channels && !stores_narrow_ && chains_.contains(node.inputs[0])) want(node.inputs[0], Need::wide);
  if (node.is(op::attention) && node.inputs.size() > 3) want(node.inputs[3], Need::precise);
}

Need Roles::need(const Value* value) const {
  const auto found = needs_.find(value);
  return found == needs_.end() ? Need::none : found->second;
}

int64_t Roles::readers(const Value* value) const { return readers_.contains(value) ? readers_.at(value) : 0; }

const Value* Roles::joined_in(const Value* value) const {
  return concats_.contains(value) ? concats_.at(value) : value;
}

const Value* Roles::rounded_as(const Value* value) const {
  return readers(value) == 1 && clamps_.contains(value) ? clamps_.at(value) : value;
}

int64_t Roles::depth(const Value* value) const { return constants_.has(value) ? INT64_MAX : depths_.at(value); }

const Value* Roles::grid_owner(const Value* value) const {
  const auto found = owners_.find(value);
  return found == owners_.end() ? value : found->second;
}

std::vector<const Node*> Roles::quantizers(const Value* value) const {
  const auto found = quantizers_.find(value);
  return found == quantizers_.end() ? std::vector<const Node*>() : found->second;
}

std::vector<const Node*> Roles::only_quantizers(const Value* value) const {
  return read_as_floats_.contains(value) ? std::vector<const Node*>() : quantizers(value);
}

const Node* Roles::quantizer(const Value* value) const {
  const std::vector<const Node*> all = only_quantizers(value);
  const auto is_alike = [&](const Node* node) {
    return node == all[0] || (node->type().dtype == all[0]->type().dtype && constants_.scalar(node->inputs[1]) &&
                              constants_.scalar(node->inputs[1]) == constants_.scalar(all[0]->inputs[1]) &&
                              constants_.scalar(node->inputs[2]) == constants_.scalar(all[0]->inputs[2]));
  };
  return !all.empty() && std::ranges::all_of(all, is_alike) ? all[0] : nullptr;
}

const Value* Roles::table_variable(const Value* value) const {
  const auto found = chains_.find(value);
  if (found == chains_.end() || !is_float(value->type.dtype)) return nullptr;
  const bool is_rounded = need(value) == Need::narrow || (need(value) == Need::wide && stores_narrow_);
  const Chain::Kind least = is_rounded ? Chain::Kind::algebraic : Chain::Kind::transcendental;
  return found->second.kind >= least ? found->second.variable : nullptr;
}

Curve Roles::curve(const Value* value) const {
  return [this, value](const std::vector<double>& points) {
    const Value* variable = chains_.at(value).variable;
    const Tensor input = Tensor::of_reals(variable->type.dtype, {std::ssize(points)}, points);
    Builder builder;
    std::unordered_map<const Value*, Val> copies{{variable, builder.input("", type_of(input))}};
    const std::function<Val(const Value*)> copy = [&](const Value* old) {
      if (constants_.has(old)) return builder.constant(constants_.at(old).reshaped({1}));
      if (copies.contains(old)) return copies[old];
      Vals operands;
      for (const Value* operand : old->producer->inputs) operands.push_back(copy(operand));
      return copies[old] = builder.emit(*old->producer->op, operands, old->producer->attributes);
    };
    return evaluate(builder.finish({copy(value)}, {""}), {&input, 1})[0].reals();
  };
}

bool Roles::is_clamp(const Value* value) const {
  return chains_.contains(value) && chains_.at(value).kind == Chain::Kind::clamp;
}

std::pair<const Value*, Range> Roles::clamped(const Value* value) const {
  if (!is_clamp(value)) return {};
  const std::vector<double> ends = curve(value)({-INFINITY, INFINITY});
  return {chains_.at(value).variable, {ends[0], ends[1]}};
}

}  // namespace ingot::tosa

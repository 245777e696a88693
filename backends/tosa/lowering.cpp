#include "backends/tosa/lowering.h"

#include <algorithm>
#include <cmath>

#include "backends/tosa/half_floats.h"
#include "backends/tosa/rounding.h"
#include "core/base/minifloat.h"
#include "core/ir/fold.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::tosa {
namespace {

std::string source_of(const Node& node) {
  return node.sources.empty() ? std::string(node.op->name) : node.sources.front();
}

bool is_empty(const Value* value) { return product(value->type.shape) == 0; }

}  // namespace

Constants::Constants(const Module& module) : module_(module) {
  for (const auto& node : module.program->nodes) {
    const bool is_evaluated =
        node->op->kind != OpKind::structure && node->outputs.size() == 1 && is_static(node->type().shape);
    if (node->is(op::constant) ||
        (is_evaluated && std::ranges::all_of(node->inputs, [&](const Value* input) { return has(input); }))) {
      values_.insert(node->output());
    }
  }
}

Tensor Constants::at(const Value* value) const {
  if (const std::optional<Tensor> known =
          evaluate_constant(value, [&](const Value* each) { return module_.binding_of(each); }))
    return *known;
  unsupported("it reads a constant that is too large to fold");
}

std::optional<double> Constants::scalar(const Value* value) const {
  return has(value) && product(value->type.shape) == 1 ? std::optional(at(value).real(0)) : std::nullopt;
}

Lowering::Lowering(const Module& module, const Target& target, DType float_type)
    : module_(module),
      constants_(module),
      builder_(target),
      graph_float_type_(float_type),
      kept_in_f32_(float_type == DType::f16 ? kept_in_f32(*module.program, constants_) : decltype(kept_in_f32_)()),
      float_type_(float_type),
      before_steps_(values_before_steps(*module.program)) {}

Lowered Lowering::run() {
  const Graph& graph = *module_.program;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    in_context("input " + display(module_.input_names[i]), [&] {
      compute_as(&graph.inputs[i]);
      lower_input(&graph.inputs[i],
                  result_.ports.inputs.emplace_back(port_of(&graph.inputs[i], module_.input_names[i])));
    });
  }
  for (const auto& node : graph.nodes) {
    if (node->outputs.empty() || !constants_.has(node->output())) lower_or_stand_in(*node);
  }
  float_type_ = graph_float_type_;
  Refs outputs;
  for (size_t i = 0; i < graph.outputs.size() && lost_.empty(); ++i) {
    in_context("output " + display(module_.output_names[i]), [&] {
      const Value* value = graph.outputs[i];
      if (value->producer != nullptr) builder_.source = source_of(*value->producer);
      const Ref output = lower_output(i, result_.ports.outputs.emplace_back(port_of(value, module_.output_names[i])));
      outputs.push_back(builder_.allows_rank(output.rank()) ? output : reshape(output, {output.count()}));
    });
  }
  result_.block = builder_.finish(outputs, module_.output_names);
  const auto describe_ports = [&](std::vector<Port>& ports, const std::vector<size_t>& slots) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const Slot& slot = result_.block.slots[slots[i]];
      std::tie(ports[i].physical_name, ports[i].physical_dtype, ports[i].physical_shape) =
          std::tie(slot.name, slot.dtype, slot.shape);
    }
  };
  describe_ports(result_.ports.inputs, result_.block.inputs);
  describe_ports(result_.ports.outputs, result_.block.outputs);
  return std::move(result_);
}

Probes Lowering::probes() {
  Probes result;
  Refs outputs;
  const auto offer = [&](const Value& value) {
    if (!is_float(value.type.dtype) || constants_.has(&value)) return;
    Port port{"", DType::f32, to_ints(value.type.shape)};
    const Ref stored = probe(&value, port);
    if (!stored) return;
    result.ports.outputs.push_back(port);
    result.values.push_back(&value);
    outputs.push_back(stored);
  };
  for (const Value& input : module_.program->inputs) offer(input);
  for (const auto& node : module_.program->nodes) {
    if (node->outputs.size() == 1) offer(*node->output());
  }
  result.block = builder_.finish(outputs, std::vector<std::string>(outputs.size()));
  result.module = module_;
  return result;
}

Ref Lowering::probe(const Value* value, Port&) { return refs_.at(value); }

void Lowering::compute_as(const Value* value) {
  float_type_ = kept_in_f32_.contains(value) ? DType::f32 : graph_float_type_;
}

Port Lowering::port_of(const Value* value, const std::string& name) {
  if (is_empty(value)) unsupported("TOSA has no empty tensors, and this is {}", value->type.text());
  Port port{name, value->type.dtype, to_ints(value->type.shape)};
  port.zero_point = stored_zero(port.dtype);
  if (port.zero_point != 0) port.scale = 1;
  return port;
}

void Lowering::lower_or_stand_in(const Node& node) {
  const auto is_lost = [&](const Value* value) { return lost_.contains(value); };
  builder_.source = source_of(node);
  try {
    if (std::ranges::none_of(node.inputs, is_lost)) {
      if (node.outputs.size() != 1 || !node.regions.empty()) refuse(node);
      if (!is_static(node.type().shape))
        unsupported("TOSA needs fixed sizes, and those of {} depend on the data", node.type().text());
      if (is_empty(node.output())) unsupported("TOSA has no empty tensors, and this gives {}", node.type().text());
      compute_as(node.output());
      return lower(node);
    }
  } catch (const Error& error) {
    if (error.status() != Status::unsupported) throw Error(error.status(), node.label() + ": " + error.what());
    const Sources nodes = node.sources.empty() ? Sources{source_of(node)} : node.sources;
    if (std::ranges::count(result_.obstacles, nodes, &Obstacle::nodes) == 0)
      result_.obstacles.push_back({nodes, error.what()});
  }
  for (const Value& output : node.outputs) {
    try {
      Port port = port_of(&output, "");
      lower_input(&output, port);
    } catch (const Error&) {
      lost_.insert(&output);
    }
  }
}

Ref Lowering::new_input(const Value* value, const std::string& name, DType dtype) {
  const Ints shape = to_ints(value->type.shape);
  return reshape(
      builder_.input(name, dtype, builder_.allows_rank(std::ssize(shape)) ? shape : Ints{element_count(shape)}), shape);
}

Ref Lowering::lower_input(const Value* value, Port& port) {
  return refs_[value] = new_input(value, port.name, stored_type(port.dtype));
}

Ref Lowering::lower_output(size_t index, Port&) { return ref(module_.program->outputs[index]); }

void Lowering::lower(const Node& node) {
  if (node.op->kind == OpKind::movement) {
    Refs parts;
    for (const Value* operand : moved_operands(node)) parts.push_back(ref(operand));
    refs_[node.output()] = move(node, parts, fill_of(node) + static_cast<double>(stored_zero(node.type().dtype)));
  } else {
    refs_[node.output()] = touches_floats(node) ? lower_float(node) : lower_exact(node);
  }
}

DType Lowering::stored_type(DType dtype) const {
  if (dtype == DType::boolean) return dtype;
  if (dtype == DType::u32 || dtype == DType::u64 || (is_float(dtype) && size_of(dtype) == 1)) {
    unsupported("TOSA's profiles have no type for {}", name_of(dtype));
  }
  return is_float(dtype) ? float_type_ : size_of(dtype) == 1 ? DType::i8 : DType::i32;
}

Ref Lowering::ref(const Value* value) {
  const auto computed = refs_.find(value);
  const DType dtype = stored_type(value->type.dtype);
  if (computed != refs_.end() && computed->second.dtype() == dtype) return computed->second;
  Ref& converted = converted_[{value, dtype}];
  if (!converted) converted = computed != refs_.end() ? cast(computed->second, dtype) : stored_constant(value);
  return converted;
}

Ref Lowering::stored_constant(const Value* value) {
  const Tensor given = constants_.at(value);
  const DType dtype = stored_type(given.dtype());
  if (dtype == given.dtype()) return builder_.constant(given);
  Tensor stored(dtype, given.shape());
  for (int64_t i = 0; i < given.count(); ++i) {
    double number = given.real(i) + static_cast<double>(stored_zero(given.dtype()));
    // Models use the extremes of i64 to mean "no limit", so they become the extremes of i32.
    if (given.dtype() == DType::i64 && std::fabs(number) == 0x1p63) number = number > 0 ? INT32_MAX : INT32_MIN;
    stored.set_real(i, number);
    if (is_float(dtype) ? std::isinf(stored.real(i)) && !std::isinf(number) : stored.real(i) != number) {
      unsupported("the constant {} does not fit {}", number, name_of(dtype));
    }
  }
  return builder_.constant(stored);
}

double Lowering::fill_of(const Node& node) const {
  const std::optional<double> fill = node.is(op::pad) ? constants_.scalar(node.inputs[1]) : 0;
  if (!fill) unsupported("TOSA pads with a constant, and this value is computed");
  return *fill;
}

Ref Lowering::move(const Node& node, const Refs& parts, double fill) {
  const Ref x = parts[0];
  if (node.is(op::reshape)) return reshape(x, to_ints(node.type().shape));
  if (node.is(op::broadcast)) return broadcast(x, to_ints(node.type().shape));
  if (node.is(op::transpose)) return transpose(x, node.ints("perm"));
  if (node.is(op::pad)) return pad(x, to_ints(node.dims("before")), to_ints(node.dims("after")), fill);
  const int64_t axis = node.integer("axis");
  if (node.is(op::concat)) return concat(parts, axis);
  if (node.is(op::gather)) return gather(x, ref(node.inputs[1]), axis);
  return slice(x, axis, node.dims("start")[0].value(), node.dims("size")[0].value(), node.integer("step"));
}

void Lowering::warn(Warning warning) {
  if (std::ranges::count(result_.warnings, warning.code, &Warning::code) == 0)
    result_.warnings.push_back(std::move(warning));
}

std::optional<Op> same_operator(const OpDef& op) {
  static const std::unordered_map<const OpDef*, Op> kOperators{{&op::neg, Op::negate},
                                                               {&op::abs, Op::abs},
                                                               {&op::add, Op::add},
                                                               {&op::sub, Op::sub},
                                                               {&op::mul, Op::mul},
                                                               {&op::min, Op::minimum},
                                                               {&op::max, Op::maximum},
                                                               {&op::reduce_sum, Op::reduce_sum},
                                                               {&op::reduce_min, Op::reduce_min},
                                                               {&op::reduce_max, Op::reduce_max}};
  const auto found = kOperators.find(&op);
  return found == kOperators.end() ? std::nullopt : std::optional(found->second);
}

Ref compare(const OpDef& op, Ref a, Ref b) {
  return apply(&op == &op::eq ? Op::equal : &op == &op::lt ? Op::greater : Op::greater_equal, b, a);
}

bool is_any(const Node& node, std::initializer_list<const OpDef*> ops) { return std::ranges::count(ops, node.op) > 0; }

bool is_comparison(const Node& node) { return is_any(node, {&op::eq, &op::lt, &op::le}); }

bool is_rounding(const Node& node) { return is_any(node, {&op::floor, &op::ceil, &op::round}); }

bool touches_floats(const Node& node) {
  return is_float(node.type().dtype) ||
         std::ranges::any_of(node.inputs, [](const Value* input) { return is_float(input->type.dtype); });
}

std::span<const Value* const> moved_operands(const Node& node) {
  return std::span(node.inputs).first(node.is(op::concat) ? node.inputs.size() : 1);
}

void refuse(const Node& node) {
  if (!node.regions.empty())
    unsupported("this {} depends on the data, and TOSA's profiles have no control flow", node.op->name);
  if (node.op->kind == OpKind::effect || node.inputs.empty())
    unsupported("TOSA needs fixed sizes, and these depend on the data");
  if (node.is(op::top_k)) unsupported("TOSA cannot sort; it finds only the one largest or smallest");
  if (node.is(op::scatter))
    unsupported("TOSA's SCATTER needs indices that are known not to repeat, and cannot combine");
  unsupported("this profile cannot compute {} of {}", node.op->name, node.input_type(0).text());
}

}  // namespace ingot::tosa

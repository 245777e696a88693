#include "backends/cpu/plan/planner.h"

#include <algorithm>

#include "backends/cpu/own_ops.h"
#include "backends/cpu/runtime/model.h"
#include "core/support/fail.h"

namespace ingot::cpu {

/// Where sizes have no bound, a batch of one matters most, and images are larger than made-up ones.
constexpr int64_t kTypicalLength = 512;

Planner::Planner(const Module& module, Tuning chosen)
    : plan(AssumedSizes(*module.program)), typical(*module.program, kTypicalLength), tuning(chosen), module_(module) {}

std::optional<double> Planner::scalar(const Value* value) const {
  const BindingPtr constant = binding(value);
  return constant && product(value->type.shape) == 1 ? std::optional(constant->load().real(0)) : std::nullopt;
}

std::vector<const Node*> Planner::readers(const Value* value) const {
  std::vector<const Node*> found(std::ranges::count(module_.program->outputs, value));
  for_each_node(*module_.program, [&](const Node& node) {
    found.insert(found.end(), std::ranges::count(node.inputs, value), &node);
    for (const auto& region : node.regions)
      found.insert(found.end(), std::ranges::count(region->outputs, value), nullptr);
  });
  return found;
}

View Planner::view(const Value* value) {
  const BindingPtr constant = binding(value);
  if (!constant) return views_.at(value);
  const int64_t bytes = product(value->type.shape).value() * size_of(value->type.dtype);
  return View::dense(
      weight(constant, Layout::plain, "", bytes, [constant](const ByteSink& sink) { sink(constant->load().bytes()); }),
      value->type);
}

View Planner::dense(const Value* value) {
  View plain = view(value);
  if (plain.is_dense())
    return View{plain.buffer, plain.dtype, plain.shape, View::dense(0, plain.type()).strides, plain.offset};
  return prepared(value, "dense", [&] { return copy_of(plain); });
}

View Planner::prepared(const Value* value, const std::string& form, const std::function<View()>& make) {
  for (const auto& region : prepared_) {
    if (const auto found = region.find({value, form}); found != region.end()) return found->second;
  }
  return prepared_.back()[{value, form}] = make();
}

std::vector<View> Planner::dense_operands(const Node& node) {
  std::vector<View> operands{View()};
  for (const Value* input : node.inputs) operands.push_back(dense(input));
  operands[0] = result_of(node);
  return operands;
}

View Planner::copy_of(const View& source) {
  View target = plan.allocate(source.type());
  copy(source, target);
  return target;
}

void Planner::copy(const View& source, const View& target) {
  // As integers of the same width, which keeps every bit.
  const int64_t size = size_of(source.dtype);
  const DType carrier = size == 1 ? DType::u8 : size == 2 ? DType::u16 : size == 4 ? DType::i32 : DType::i64;
  emit_map(*this, {{{Opcode::load, carrier, {}, 1}, {Opcode::store, carrier, {0}, 0}},
                   {target, source.broadcast_to(target.shape)}});
}

View Planner::reshaped(const View& view, const Shape& shape) {
  if (const std::optional<View> direct = view.reshaped(shape)) return *direct;
  return View::dense(copy_of(view).buffer, {view.dtype, shape});
}

View Planner::result_of(const Node& node) { return views_[node.output()] = plan.allocate(node.type()); }

View Planner::strided_result_of(const Node& node) {
  if (const auto known = views_.find(node.output()); known != views_.end()) return known->second;
  const auto part = parts_.find(node.output());
  if (part == parts_.end()) return result_of(node);
  const auto [concat, start] = part->second;
  const int64_t axis = concat->integer("axis");
  View place = strided_result_of(*concat).sliced(axis, start, node.type().shape[axis]);
  return views_[node.output()] = std::move(place);
}

void Planner::find_parts(const Graph& graph) {
  // Bounds the recursion above, and how far apart the rows of a part lie.
  constexpr int kMaxNesting = 4;
  std::unordered_map<const Value*, int> nestings;
  for (const auto& node : graph.nodes) {
    if (!node->is(op::concat)) continue;
    const int64_t axis = node->integer("axis");
    // The concat's sizes must be known, and valid, as soon as those of any part are.
    const auto fits = [&](const Value* part) {
      Shape shape = node->type().shape;
      shape[axis] = part->type.shape[axis];
      return shape == part->type.shape;
    };
    if (!std::ranges::all_of(node->inputs, [&](const Value* part) { return part->type.shape[axis].is_static(); }))
      continue;
    const bool is_large =
        typical.of(product(node->type().shape)) / 2 > tuning.cache_bytes / size_of(node->type().dtype);
    int64_t start = 0;
    for (const Value* part : node->inputs) {
      const Node* fused = produced_by(part, op::fused);
      // A part that others read too is made long before the concat, and would keep all of it in memory.
      const bool is_better_copied = part->uses > 1 && node->output()->uses == 1 && is_large;
      if (const int nesting = nestings[part] + 1; nesting <= kMaxNesting && fits(part) && !is_better_copied) {
        parts_.try_emplace(fused != nullptr ? fused->regions[0]->outputs[0] : part, Part{node.get(), start});
        nestings[node->output()] = std::max(nestings[node->output()], nesting);
      }
      start += part->type.shape[axis].value();
    }
  }
}

int64_t Planner::weight(const BindingPtr& binding, Layout layout, const std::string& variant, int64_t bytes,
                        const std::function<void(const ByteSink&)>& write) {
  const auto [known, is_new] = weights_.try_emplace({binding.get(), layout, variant});
  if (is_new) known->second = plan.add_weight(layout, bytes, write);
  return known->second;
}

Dim Planner::new_counter(int64_t most) {
  std::string name = fmt::format("counter#{}", counters_++);
  while (plan.has_symbol(name)) name += '_';
  return Dim::symbol(name, {0, std::max<int64_t>(most, 1)});
}

std::vector<View> Planner::lower(const Graph& graph) {
  prepared_.emplace_back();
  find_parts(graph);
  for (const auto& node : graph.nodes) {
    plan.sources = node->sources;
    try {
      lower(*node);
    } catch (const Error& error) {
      throw Error(error.status(), node->label() + ": " + error.what());
    }
  }
  prepared_.pop_back();
  std::vector<View> outputs;
  for (const Value* output : graph.outputs) outputs.push_back(view(output));
  return outputs;
}

void Planner::lower(const Node& node) {
  if (node.is(op::constant)) return;  // a constant becomes a weight when it is read, in the form that its reader needs
  const bool is_kernel = node.outputs.size() == 1 && (node.regions.empty() || node.is(op::fused));
  if (is_kernel && product(node.type().shape) == 0) {  // no call: it would loop over the other axes for nothing
    result_of(node);
    return;
  }
  std::vector<const Node*> chain{&node};
  if (node.is(op::fused)) {
    chain.clear();
    for (const auto& member : node.regions[0]->nodes) chain.push_back(member.get());
  }
  if (chain[0]->is(op::conv) || chain[0]->is(op::matmul)) {
    lower_product(*this, chain);
  } else if (chain[0]->op->kind == OpKind::elementwise) {
    lower_chain(*this, chain);
  } else if (node.is(op::max_pool) || node.is(op::avg_pool) || node.is(kByteAverage)) {
    lower_pool(*this, node);
  } else if (node.is(op::forest)) {
    lower_forest(*this, node);
  } else if (!lower_language(*this, chain) && !lower_movement(*this, node) && !lower_rows(*this, node) &&
             !lower_stateful(*this, node) && !lower_control(*this, node)) {
    bug("the CPU has no kernel for it");
  }
  if (node.is(op::fused)) define(node.output(), view(chain.back()->output()));
}

Compiled make_plan(const Module& module, Tuning tuning) {
  Planner planner(module, tuning);
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    const Value& input = module.program->inputs[i];
    planner.define(&input, planner.plan.declare(input.type));  // the machine makes room for inputs
    planner.plan.add_input(module.input_names[i], planner.view(&input));
  }
  const std::vector<View> outputs = planner.lower(*module.program);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const View& view = outputs[i];
    planner.plan.sources = {module.output_names[i]};
    const bool in_place = view.is_dense() && view.offset == 0 && !planner.plan.is_weight(view);
    View port = in_place ? view : planner.copy_of(view);
    if (const Node* marked = produced_by(module.program->outputs[i], op::drop_axes)) {
      for (size_t axis = 0; axis < port.shape.size(); ++axis)
        port.shape[axis] += marked->dims("absent")[axis] * (kAbsentAxis - 1);
    }
    planner.plan.add_output(module.output_names[i], port);
  }
  if (module.vocabulary) planner.plan.add_vocabulary(module.vocabulary);
  return planner.plan.finish(planner.typical, tuning.cache_bytes);
}

}  // namespace ingot::cpu

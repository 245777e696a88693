#include "core/ir/fold.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/ir/axes.h"
#include "core/ir/builtin_ops.h"
#include "core/ir/evaluate_node.h"
#include "core/ir/symbols.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

/// evaluate_constant() gives up on a node whose result has this many more elements than its operands.
constexpr double kMaxAddedElements = 0x1p26;

double elements_of(const Shape& shape) { return static_cast<double>(product(shape).bounds().max); }

bool grows_too_large(const Node& node) {
  double allowed = kMaxAddedElements;
  for (const Value* input : node.inputs) allowed += elements_of(input->type.shape);
  return elements_of(node.type().shape) > allowed;
}

bool is_foldable(const Node& node) {
  if (node.outputs.size() != 1 || node.op->kind == OpKind::structure || !is_static(node.type().shape)) return false;
  if (node.op->is_too_slow_to_fold != nullptr && node.op->is_too_slow_to_fold(node)) return false;
  return std::ranges::all_of(node.attributes, [](const NamedAttribute& attribute) {
    const Shape* dims = std::get_if<Shape>(&attribute.value);
    return dims == nullptr || is_static(*dims);
  });
}

bool is_small(const Value* value) {
  return is_static(value->type.shape) && product(value->type.shape).value() <= kSmallTensor;
}

bool all_constant(const Node& node) {
  return std::ranges::all_of(node.inputs,
                             [](const Value* input) { return produced_by(input, op::constant) != nullptr; });
}

/// Folds a movement op on symbolic elements: runs it on their positions in a list, then looks the results up.
std::optional<Shape> move_elements(const Node& node, const std::vector<Shape>& operands) {
  Shape pool;
  std::vector<Tensor> placeholders;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool holds_indices = node.op->index_operand == i;
    if (holds_indices && !is_static(operands[i])) return std::nullopt;
    Ints numbers(operands[i].size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
    if (holds_indices) numbers = to_ints(operands[i]);
    placeholders.push_back(Tensor::of_integers(DType::i64, to_ints(node.input_type(i).shape), numbers));
    pool.insert(pool.end(), operands[i].begin(), operands[i].end());
  }
  Shape elements;
  for (const int64_t number : evaluate_static(node, placeholders).integers()) elements.push_back(pool[number]);
  return elements;
}

std::optional<Shape> map_elements(const Node& node, const std::vector<Shape>& operands) {
  const Ints shape = to_ints(node.type().shape);
  std::vector<StridedCursor> cursors;
  for (const Value* input : node.inputs) cursors.emplace_back(shape, broadcast_strides(to_ints(input->type.shape)));
  Shape elements;
  for (int64_t i = element_count(shape); i > 0; --i) {
    Shape arguments;
    for (size_t k = 0; k < cursors.size(); ++k) {
      arguments.push_back(operands[k][cursors[k].offset()]);
      cursors[k].advance();
    }
    try {
      const std::optional<Dim> element = node.op->on_dims(node, arguments);
      if (!element) return std::nullopt;
      elements.push_back(*element);
    } catch (const Error& error) {
      if (error.status() == Status::bug) throw;
      return std::nullopt;  // what overflows a symbolic size can still be computed at run time
    }
  }
  return elements;
}

std::optional<Shape> symbolic_elements(const Node& node, const std::vector<Shape>& operands) {
  if (node.op->kind == OpKind::movement) return move_elements(node, operands);
  if (!node.op->on_dims) return std::nullopt;
  if (node.op->kind == OpKind::elementwise) return map_elements(node, operands);
  if (product(node.type().shape) != 1) return std::nullopt;
  const std::optional<Dim> reduced = node.op->on_dims(node, operands[0]);
  return reduced ? std::optional(Shape{*reduced}) : std::nullopt;
}

/// Symbolic arithmetic never wraps, so it may replace the node only if every result fits the element type. Nothing
/// proves that of unbounded sizes, but a model that holds them in 32 bits counts on it, so those get a guard.
bool fits(Builder& builder, const Shape& elements, DType dtype) {
  const int64_t lowest = lowest_integer(dtype);
  const int64_t highest = dtype == DType::boolean ? 1 : highest_integer(dtype);
  const auto may_fit = [&](const Dim& element) {
    if (element.bounds().min >= lowest && element.bounds().max <= highest) return true;
    return is_signed_integer(dtype) && size_of(dtype) == 4 && is_usually_within(element, {lowest, highest});
  };
  if (!std::ranges::all_of(elements, may_fit)) return false;
  for (const Dim& element : elements) {
    if (element.bounds().max > highest) builder.require_at_most(element, highest, "a size must fit i32");
    if (element.bounds().min < lowest) builder.require_at_most(lowest, element, "a size must fit i32");
  }
  return true;
}

}  // namespace

Val fold_small(Builder& builder, const Node& node) {
  if (!is_foldable(node) || !node.op->folds_when_built) return {};
  if (!is_small(node.output()) || !std::ranges::all_of(node.inputs, is_small)) return {};
  if (all_constant(node)) {
    std::vector<Tensor> inputs;
    for (const Value* input : node.inputs) inputs.push_back(builder.binding_of(input)->load());
    return builder.constant(evaluate_static(node, inputs));
  }
  if (is_float(node.type().dtype)) return {};
  std::vector<Shape> operands;
  for (const Value* input : node.inputs) {
    std::optional<Shape> elements = Val(&builder, input).known_elements();
    if (!elements) return {};
    operands.push_back(std::move(*elements));
  }
  const std::optional<Shape> elements = symbolic_elements(node, operands);
  if (!elements || !fits(builder, *elements, node.type().dtype)) return {};
  return builder.dims(*elements, to_ints(node.type().shape), node.type().dtype);
}

std::optional<Binding> lazy_result(const Builder& builder, const Node& node) {
  if (!is_foldable(node) || !all_constant(node)) return std::nullopt;
  // The graph that holds `node` will be gone when this is loaded.
  const auto detached = std::make_shared<Node>(Node{node.op, {}, node.attributes, {}, {Value{node.type()}}, {}});
  Binding binding{node.type(), nullptr, 1};
  std::vector<BindingPtr> operands;
  for (const Value* input : node.inputs) {
    operands.push_back(builder.binding_of(input));
    binding.pending_ops += operands.back()->pending_ops;
  }
  binding.load = [detached, operands] {
    std::vector<Tensor> inputs;
    for (const BindingPtr& operand : operands) inputs.push_back(operand->load());
    return evaluate_static(*detached, inputs);
  };
  return binding;
}

std::optional<Tensor> evaluate_constant(Val value) {
  return evaluate_constant(value.value(), [&](const Value* each) { return value.builder().binding_of(each); });
}

std::optional<Tensor> evaluate_constant(const Value* value, const std::function<BindingPtr(const Value*)>& binding_of) {
  std::unordered_map<const Value*, Tensor> known;
  for (std::vector<const Value*> pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    const Node* node = next->producer;
    if (node == nullptr) return std::nullopt;
    if (!node->is(op::constant) && (!is_foldable(*node) || grows_too_large(*node))) return std::nullopt;
    const auto missing = std::ranges::find_if(node->inputs, [&](const Value* input) { return !known.contains(input); });
    if (missing != node->inputs.end()) {
      pending.push_back(*missing);
      continue;
    }
    std::vector<Tensor> inputs;
    for (const Value* input : node->inputs) inputs.push_back(known.at(input));
    known[next] = node->is(op::constant) ? binding_of(next)->load() : evaluate_static(*node, inputs);
    pending.pop_back();
  }
  return known.at(value);
}

}  // namespace ingot

#include "frontends/onnx/call.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/tensor_file.h"
#include "core/ir/fold.h"
#include "core/support/text.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

/// try_known() freezes inputs only if the value is a short calculation on a few numbers.
constexpr size_t kShortCalculation = 256;
constexpr int64_t kFewNumbers = 64;

/// What a value is computed from.
struct Roots {
  std::vector<std::string> inputs;
  bool few_numbers = true;
  bool only_inputs = true;  // no symbolic size, and nothing that a loop carries
};

Roots roots_of(Val value, const ModelState& state, size_t most_values) {
  Roots roots;
  std::unordered_set<const Value*> seen{value.value()};
  for (std::vector<const Value*> pending{value.value()}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (const auto input = state.input_names.find(next); input != state.input_names.end()) {
      roots.inputs.push_back(input->second);
      roots.few_numbers &= product(next->type.shape).bounds().max <= kFewNumbers;
      continue;
    }
    const Node* node = next->producer;
    if (node == nullptr || node->is(op::dims) || !node->regions.empty() || seen.size() > most_values) {
      roots.only_inputs = false;
      return roots;
    }
    std::ranges::copy_if(node->inputs, std::back_inserter(pending),
                         [&](const Value* input) { return seen.insert(input).second; });
  }
  return roots;
}

template <class T>
T single(const AttributeDef* attribute, const std::vector<T> AttributeDef::*list, std::string_view name,
         std::optional<T> otherwise) {
  if (attribute == nullptr && otherwise) return *otherwise;
  if (attribute == nullptr) invalid("the attribute {} is missing", name);
  if ((attribute->*list).size() != 1) invalid("the attribute {} has the wrong type", name);
  return (attribute->*list)[0];
}

}  // namespace

Call::Call(Scope& scope, const NodeDef& node, Items inputs, int64_t opset_version)
    : builder(scope.state.builder), opset(opset_version), scope_(scope), node_(node), inputs_(std::move(inputs)) {}

Item Call::item(size_t index) {
  read_inputs_.insert(index);
  return index < inputs_.size() ? inputs_[index] : Item();
}

Val Call::operator[](size_t index) {
  const Item found = item(index);
  if (found.kind != Item::Kind::tensor)
    invalid("input {} {}", index, has(index) ? "is a sequence, not a tensor" : "is missing");
  return found.tensor;
}

Val Call::ranked(size_t index, int64_t rank) {
  const Val value = (*this)[index];
  if (value.rank() != rank) invalid("expected input {} to have rank {}, found {}", index, rank, value.type().text());
  return value;
}

Vals Call::tensors(size_t first) {
  Vals values;
  for (size_t i = first; i < inputs_.size(); ++i) values.push_back((*this)[i]);
  return values;
}

const AttributeDef* Call::attribute(std::string_view name) {
  read_attributes_.emplace(name);
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : scope_.resolve(found->second);
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return single(attribute(name), &AttributeDef::ints, name, otherwise);
}

double Call::real(std::string_view name, std::optional<double> otherwise) {
  return single(attribute(name), &AttributeDef::reals, name, otherwise);
}

std::string Call::text(std::string_view name, const char* otherwise) {
  return single(attribute(name), &AttributeDef::strings, name,
                otherwise != nullptr ? std::optional<std::string>(otherwise) : std::nullopt);
}

std::string Call::choice(std::string_view name, const std::vector<std::string>& choices) {
  std::string chosen = text(name, choices[0].c_str());
  if (chosen.empty()) return choices[0];
  if (std::ranges::count(choices, chosen) == 0)
    unsupported("{} is {}, and not one of {}", name, quote(chosen), join(choices));
  return chosen;
}

Ints Call::ints(std::string_view name, Ints otherwise) {
  const AttributeDef* found = attribute(name);
  if (found != nullptr && !found->ints.empty()) return found->ints;
  return otherwise;
}

DType Call::dtype(std::string_view name, DType otherwise) {
  const int64_t code = integer(name, 0);
  return code == 0 ? otherwise : dtype_from_onnx(code);
}

const GraphDef& Call::graph(std::string_view name) {
  const AttributeDef* found = attribute(name);
  if (found == nullptr || !found->graph) invalid("the graph attribute {} is missing", name);
  return *found->graph;
}

std::vector<double> Call::reals(std::string_view name) {
  const AttributeDef* found = attribute(name);
  return found != nullptr ? found->reals : std::vector<double>();
}

std::vector<std::string> Call::texts(std::string_view name) {
  const AttributeDef* found = attribute(name);
  return found != nullptr ? found->strings : std::vector<std::string>();
}

std::optional<Tensor> Call::numbers(std::string_view name) {
  const AttributeDef* found = attribute(name);
  if (found == nullptr) return std::nullopt;
  if (found->tensor) return found->tensor()->load();
  if (!found->reals.empty()) return Tensor::of_reals(DType::f32, {std::ssize(found->reals)}, found->reals);
  if (!found->ints.empty()) return Tensor::of_integers(DType::i64, {std::ssize(found->ints)}, found->ints);
  return std::nullopt;
}

Tensor Call::known(Val value) {
  const Roots roots = roots_of(value, scope_.state, SIZE_MAX);
  if (roots.only_inputs && !roots.inputs.empty()) {
    if (scope_.state.may_freeze) throw FreezeRequest{roots.inputs};
    const std::string name = display(roots.inputs[0]);
    throw Error(Status::unsupported, fmt::format("the input {0} decides a shape or an axis, so it must be known when "
                                                 "compiling; freeze it with --const {0}=FILE",
                                                 name))
        .needing_inputs();
  }
  if (const std::optional<Tensor> tensor = roots.only_inputs ? evaluate_constant(value) : std::nullopt) return *tensor;
  refuse_sizes(Status::unsupported, "a value that must be known when compiling depends on {}",
               roots.only_inputs ? "tensors that are too large to fold"
                                 : "a dynamic size or on a loop; fix sizes with --dim NAME=N");
}

std::optional<Tensor> Call::try_known(Val value) {
  const Roots roots = roots_of(value, scope_.state, kShortCalculation);
  if (!roots.only_inputs) return std::nullopt;
  if (roots.inputs.empty()) return evaluate_constant(value);
  if (roots.few_numbers && scope_.state.may_freeze) throw FreezeRequest{roots.inputs};
  return std::nullopt;
}

Ints Call::known_ints(size_t index, std::string_view attribute_name) {
  return has(index) ? known((*this)[index]).integers() : ints(attribute_name);
}

Shape Call::sizes(Val value, std::optional<Interval> limits, int64_t least) {
  if (const std::optional<Shape> elements = value.known_elements()) return *elements;
  const auto keeps_elements = [](Val x) {
    return x.is(op::reshape) || (x.is(op::cast) && is_integer(x.operand(0).dtype()));
  };
  while (keeps_elements(value)) {
    value = value.operand(0);
    if (const std::optional<Shape> elements = value.known_elements()) return *elements;
  }
  Shape elements;
  if (value.is(op::concat) && value.rank() == 1) {
    for (const Val part : value.operands()) std::ranges::copy(sizes(part, limits, least), std::back_inserter(elements));
    return elements;
  }
  if (const std::optional<Tensor> tensor = try_known(value)) return to_shape(tensor->integers());
  if (value.count().value() > kSmallTensor)
    unsupported("{} sizes that depend on data are too many", value.count().value());
  Val list = cast(flatten(value), DType::i64);
  if (limits) list = clamp(list, builder.dim(limits->min), builder.dim(limits->max));
  for (int64_t i = 0; i < list.dim(0).value(); ++i) {
    elements.push_back(symbols().of_data(limits.value_or(Interval{least, kNoBound})));
    measure(slice(list, 0, i, 1), elements.back());
  }
  return elements;
}

Dim Call::size(Val value, std::optional<Interval> limits) { return sizes(reshape(value, {}), limits)[0]; }

Dim Call::measured(Val value, Interval bounds) {
  if (const std::optional<Shape> known = value.known_elements()) return known->at(0);
  Dim symbol = symbols().of_data(bounds);
  measure(value, symbol);
  return symbol;
}

void Call::require(Val holds, std::string_view message) {
  const Dim fails = measured(logical_not(reduce(op::reduce_min, flatten(holds), {0})), {0, 1});
  if (fails != 0) refuse_if(builder, fails, fmt::format("{}: {}", place(), message));
}

ModelState& Call::state() const { return scope_.state; }

SymbolTable& Call::symbols() const { return scope_.state.symbols; }

std::string Call::place() const { return fmt::format("node {} ({})", display(node_.name), display(node_.op_type)); }

int64_t Call::serial_number() const { return scope_.state.imported_nodes; }

bool Call::is_in_loop() const { return scope_.is_in_loop; }

Items Call::import_subgraph(const GraphDef& graph, const Items& arguments) {
  const Sources own = builder.sources;
  Scope inner = scope_.nested();
  inner.is_in_loop = scope_.is_in_loop || node_.op_type != "If";
  Items results = inner.import(graph, arguments);
  builder.sources = own;
  return results;
}

Val Call::as_operator(std::string_view op_type, const Vals& inputs) {
  const Operator* other = find_operator("", op_type);
  if (other == nullptr) unsupported("{} is not supported", display(op_type));
  Call call(scope_, node_, inputs, kNewestOpset);
  const Val result = other->import(call)[0].tensor;
  read_attributes_.merge(call.read_attributes_);
  return result;
}

void Call::refuse_unread() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!read_attributes_.contains(name)) unsupported("the attribute {} is not supported", display(name));
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (has(i) && !read_inputs_.contains(i)) unsupported("input {} ({}) is not supported", i, display(node_.inputs[i]));
  }
}

}  // namespace ingot::onnx_import

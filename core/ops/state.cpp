#include "core/ops/state.h"

#include "core/ir/symbols.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

Types infer_state(const Node& node, Constraints& /*constraints*/) {
  const Type& type = node.input_type(0);
  if (!is_static(type.shape)) unsupported("a state needs a fixed shape, and this is {}", type.text());
  return node.is(op::state) ? Types{type} : Types{};
}

Types infer_history(const Node& node, Constraints& constraints) {
  Type type = node.input_type(0);
  if (type.rank() < 1 || !is_static({type.shape.begin() + 1, type.shape.end()}))
    invalid("expected rows of a fixed shape, found {}", type.text());
  if (node.integer("kept") < 1) invalid("it must keep a row");
  constraints.at_most(0, node.dims("past").at(0), "the past cannot be negative");
  type.shape[0] += node.dims("past")[0];
  constraints.at_most(type.shape[0], node.integer("context"), "the context is full");
  return {type};
}

Types infer_delta_rule(const Node& node, Constraints& constraints) {
  const Shape& q = node.input_type(0).shape;
  const Shape& v = node.input_type(2).shape;
  if (q.size() != 3 || v.size() != 3)
    invalid("expected [tokens, heads, depth], found {} and {}", to_text(q), to_text(v));
  const Shape wanted[] = {q, q, {q[0], v[1], v[2]}, {q[0], v[1]}, {q[0], v[1]}, {v[1], q[2], v[2]}};
  for (size_t i = 0; i < std::size(wanted); ++i) {
    if (node.input_type(i) != Type{DType::f32, wanted[i]})
      invalid("expected operand {} to be f32{}, found {}", i, to_text(wanted[i]), node.input_type(i).text());
  }
  constraints.at_most(1, q[1], "it needs a key head");
  return {node.input_type(2), node.input_type(5)};
}

}  // namespace

namespace op {

const OpDef state{.name = "state", .kind = OpKind::structure, .attributes = {"name", "past"}, .infer = infer_state};
const OpDef next_state{.name = "next_state", .kind = OpKind::effect, .attributes = {"name"}, .infer = infer_state};
const OpDef history{
    .name = "history", .kind = OpKind::structure, .attributes = {"past", "context", "kept"}, .infer = infer_history};
const OpDef delta_rule{.name = "delta_rule", .kind = OpKind::structure, .min_inputs = 6, .infer = infer_delta_rule};

}  // namespace op

Dim past_tokens(int64_t context, bool is_chosen) {
  return Dim::symbol("past", {0, !is_chosen && context > kPlannedTokens ? kNoBound : context - 1});
}

Val state(Val initial, const std::string& name, const Dim& past) {
  return initial.builder().emit(op::state, {initial}, {{"name", name}, {"past", Shape{past}}});
}

void next_state(Val x, const std::string& name) { x.builder().emit_all(op::next_state, {x}, {{"name", name}}); }

Val history(Val x, const Dim& past, int64_t context, int64_t kept) {
  return x.builder().emit(op::history, {x}, {{"past", Shape{past}}, {"context", context}, {"kept", kept}});
}

void limit_rewinding(Builder& builder, const Dim& past, const Dim& steps, int64_t slack) {
  const Val furthest = state(builder.scalar(DType::i64, 0), "furthest", past);
  require_within(furthest - builder.dim(past), 0, static_cast<double>(slack), "rewound too far",
                 slack == 0 ? "this model's state is recurrent, so past must be 0, or where the last run ended"
                            : fmt::format("sliding layers hold only their window, so past must be 0, or at most {} "
                                          "before the end of the text so far",
                                          slack));
  next_state(maximum(furthest, builder.dim(past + steps)), "furthest");
}

Vals delta_rule(Val q, Val k, Val v, Val decay, Val rate, Val memory) {
  return q.builder().emit_all(op::delta_rule, {q, k, v, decay, rate, memory}, {});
}

Tensors evaluate_delta_rule(const Tensors& inputs) {
  const Ints& keys = inputs[1].shape();
  const Ints& values = inputs[2].shape();
  std::vector<double> memory = inputs[5].reals();
  Tensor result(DType::f32, values);
  for (int64_t row = 0; row < values[0] * values[1]; ++row) {
    const int64_t head = row % values[1];
    const int64_t key = (row / values[1] * keys[1] + head % keys[1]) * keys[2];
    for (int64_t column = 0; column < values[2]; ++column) {
      const auto cell = [&](int64_t k) -> double& { return memory[(head * keys[2] + k) * values[2] + column]; };
      double recalled = 0;
      for (int64_t k = 0; k < keys[2]; ++k) recalled += (cell(k) *= inputs[3].real(row)) * inputs[1].real(key + k);
      const double change = (inputs[2].real(row * values[2] + column) - recalled) * inputs[4].real(row);
      double sum = 0;
      for (int64_t k = 0; k < keys[2]; ++k)
        sum += (cell(k) += inputs[1].real(key + k) * change) * inputs[0].real(key + k);
      result.set_real(row * values[2] + column, sum);
    }
  }
  return {result, Tensor::of_reals(DType::f32, inputs[5].shape(), memory)};
}

}  // namespace ingot

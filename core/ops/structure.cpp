// Run-time sizes and control flow.
#include <algorithm>
#include <cmath>

#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

void require_condition(const Type& type) {
  if (type.dtype != DType::boolean || product(type.shape) != 1)
    invalid("the condition must be one bool, not {}", type.text());
}

void require_alike(const Type& a, const Type& b, std::string_view what) {
  if (a.dtype != b.dtype || a.rank() != b.rank()) invalid("{} differ: {} and {}", what, a.text(), b.text());
}

/// Sizes that cannot be compared now are compared when the program runs.
void require_fit(const Type& given, const Type& declared, std::string_view what) {
  require_alike(given, declared, what);
  const auto may_agree = [](const Dim& a, const Dim& b) { return !a.is_static() || !b.is_static() || a == b; };
  if (!std::ranges::equal(given.shape, declared.shape, may_agree))
    invalid("{} differ: {} and {}", what, given.text(), declared.text());
}

Types infer_if(const Node& node, Constraints&) {
  require_condition(node.input_type(0));
  const auto& yes = node.regions.at(0)->outputs;
  const auto& no = node.regions.at(1)->outputs;
  if (yes.size() != no.size()) invalid("its branches give {} and {} results", yes.size(), no.size());
  Types types;
  auto next = node.dims("sizes").begin();
  for (size_t i = 0; i < yes.size(); ++i) {
    require_alike(yes[i]->type, no[i]->type, "the results of its branches");
    types.push_back({yes[i]->type.dtype, Shape(next, next + yes[i]->type.rank())});
    for (const Value* result : {yes[i], no[i]})
      require_fit(result->type, types.back(), "the result of a branch and its sizes");
    next += yes[i]->type.rank();
  }
  return types;
}

Types infer_loop(const Node& node, Constraints&) {
  const Graph& body = *node.regions.at(0);
  if (body.inputs.size() != node.inputs.size() || body.outputs.size() < node.inputs.size()) {
    invalid("its body does not take and give every carried value");
  }
  require_condition(node.input_type(0));
  require_condition(body.outputs[0]->type);
  Types types;
  for (size_t i = 1; i < body.outputs.size(); ++i) {
    if (i < node.inputs.size()) {
      require_fit(node.input_type(i), body.inputs[i].type, "the types of a carried value");
      require_fit(body.outputs[i]->type, body.inputs[i].type, "the types of a carried value");
      types.push_back(body.inputs[i].type);
    } else {
      Type& stacked = types.emplace_back(body.outputs[i]->type);
      stacked.shape.insert(stacked.shape.begin(), node.dims("trips")[0]);
    }
  }
  return types;
}

/// Later nodes may read the sizes that an `if` or a `loop` sets without reading any of its results.
bool sets_symbols(const Node& node) { return !node.dims("symbols").empty(); }

Types infer_drop_axes(const Node& node, Constraints& constraints) {
  const Type& type = node.input_type(0);
  const Shape& absent = node.dims("absent");
  if (absent.size() != type.shape.size()) invalid("expected a flag for each axis of {}", type.text());
  for (size_t axis = 0; axis < absent.size(); ++axis) {
    constraints.at_most(abs(absent[axis] * 2 - 1), 1, "a flag is 0 or 1");
    constraints.at_most(absent[axis] * abs(type.shape[axis] - 1), 0, "a dropped axis has size 1");
  }
  return {type};
}

Tensor evaluate_iota(const Evaluation& e) {
  const Ints shape = e.output_shape();
  return Tensor::of_integers(DType::i64, shape, axis_range(0, shape[0]));
}

}  // namespace

namespace op {

const OpDef iota{.name = "iota",
                 .min_inputs = 0,
                 .attributes = {"shape"},
                 .infer =
                     [](const Node& node, Constraints& constraints) {
                       constraints.not_negative(node.dims("shape"));
                       return Types{{DType::i64, node.dims("shape")}};
                     },
                 .evaluate = evaluate_iota};

const OpDef measure{
    .name = "measure", .kind = OpKind::effect, .attributes = {"symbols"}, .infer = [](const Node&, Constraints&) {
      return Types();
    }};

/// `sizes` lists the results' shapes end to end. Those among `symbols` are set by the branch taken.
const OpDef if_{.name = "if",
                .kind = OpKind::structure,
                .attributes = {"sizes", "symbols"},
                .infer = infer_if,
                .has_effect = sets_symbols};

/// Operands: condition, carried values. Body: (index, carried) → (condition, carried, values to stack).
/// It runs at most `limit` times, and `trips` is how often it did. Among `symbols` are `trips`, if the
/// body may stop early, and the sizes of carried values that change.
const OpDef loop{.name = "loop",
                 .kind = OpKind::structure,
                 .max_inputs = kAnyCount,
                 .attributes = {"limit", "trips", "symbols"},
                 .infer = infer_loop,
                 .has_effect = sets_symbols};

/// Elementwise nodes, perhaps after one conv or matmul, to be run as one kernel.
const OpDef fused{
    .name = "fused", .kind = OpKind::structure, .min_inputs = 0, .infer = [](const Node& node, Constraints&) {
      return Types{node.regions.at(0)->outputs.at(0)->type};
    }};

/// Its operand. But as an output of the program, it lacks each axis for which `absent` is 1; such an axis has size 1.
const OpDef drop_axes{.name = "drop_axes",
                      .kind = OpKind::structure,
                      .attributes = {"absent"},
                      .infer = infer_drop_axes,
                      .evaluate = [](const Evaluation& e) { return e.inputs[0]; }};

}  // namespace op

Val iota(Builder& builder, const Dim& length) { return builder.emit(op::iota, {}, {{"shape", Shape{length}}}); }

Val size_as(Builder& builder, const Dim& size, DType dtype) { return cast(builder.dim(size), dtype); }

void measure(Val size, const Dim& symbol) {
  size.builder().emit_all(op::measure, {cast(reshape(size, {}), DType::i64)}, {{"symbols", Shape{symbol}}});
}

void require_within(Val x, double low, double high, const std::string& name, std::string message) {
  const Val elements = flatten(x);
  Val holds = less_equal(reduce(op::reduce_max, elements, {0}), high);
  if (low > -INFINITY) holds = holds & less_equal(low, reduce(op::reduce_min, elements, {0}));
  // A guard can test only sizes, so the outcome is stored in a symbol that is 0 or 1.
  const Dim fails = Dim::symbol(name, {0, 1});
  measure(logical_not(holds), fails);
  refuse_if(x.builder(), fails, std::move(message));
}

void refuse_if(Builder& builder, const Dim& flag, std::string message) {
  builder.emit_all(op::guard, {}, {{"slack", Shape{-flag}}, {"message", std::move(message)}});
}

bool sets_symbol(const Node& node, const Dim& dim) { return std::ranges::count(node.dims("symbols"), dim) > 0; }

Vals repeat(Builder& builder, const Dim& trips, const Vals& carried,
            const std::function<Vals(Val, const Vals&)>& body) {
  Vals operands{builder.scalar(DType::boolean, 1)};
  Types types{{DType::i64, {}}};
  for (const Val& value : carried) {
    operands.push_back(value);
    types.push_back(value.type());
  }
  const auto region = builder.region(types, [&](const Vals& arguments) {
    Vals results = body(arguments[0], {arguments.begin() + 1, arguments.end()});
    for (size_t i = 0; i < carried.size(); ++i) results[i] = reshape(results[i], carried[i].shape());
    results.insert(results.begin(), operands[0]);
    return results;
  });
  return builder.emit_all(op::loop, operands, {{"limit", Shape{trips}}, {"trips", Shape{trips}}, {"symbols", Shape{}}},
                          {region});
}

Val filled(Builder& builder, DType dtype, const Shape& shape, double value) {
  return broadcast(builder.scalar(dtype, value), shape);
}

}  // namespace ingot

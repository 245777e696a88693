// Reads any op of the IR, driven by its OpDef. Shape inference assumes well-formed attributes, so they are checked
// here.
#include <algorithm>
#include <cmath>

#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/json/attributes.h"
#include "frontends/json/call.h"
#include "frontends/json/safetensors.h"

namespace ingot::json {
namespace {

int64_t operand_rank(const Call& call) { return call.in.empty() ? 0 : call.in[0].rank(); }

Attribute read_form(const Item& item, Form form, size_t length, const Call& call) {
  const Scope& scope = call.scope;
  switch (form) {
    case Form::integer: return scope.integer(item);
    case Form::real: return scope.real(item);
    case Form::text: return item.text();
    case Form::dtype: return parse_dtype(item.text());
    case Form::ints: return to_ints(scope.sizes(item, length));
    case Form::sizes: return scope.sizes(item, length);
    case Form::one_size: return Shape{scope.size(item)};
    case Form::axis: return normalize_axis(scope.integer(item), operand_rank(call));
    case Form::axes: break;
  }
  std::set<int64_t> axes;
  for (const int64_t axis : to_ints(scope.sizes(item))) axes.insert(normalize_axis(axis, operand_rank(call)));
  return Ints(axes.begin(), axes.end());
}

Attribute read_attribute(const Item& item, const AttributeForm* form, const Call& call) {
  if (form != nullptr && !item.is(Item::Kind::object)) return read_form(item, form->form, form->length, call);
  if (!item.is(Item::Kind::object) || item.children.size() != 1)
    item.expected(R"(a value with its kind, as in {"integer": 1})");
  item.allow_only({std::begin(kFormTags), std::end(kFormTags)});
  const Item& tagged = item.children[0];
  const auto kind = static_cast<Form>(std::ranges::find(kFormTags, tagged.key) - kFormTags);
  if (form == nullptr) return read_form(tagged, kind, 0, call);
  if (kind != kind_of(form->form)) invalid("an attribute is of the wrong kind");
  return form->form == Form::one_size ? read_form(tagged, kind, 1, call)
                                      : read_form(tagged, form->form, form->length, call);
}

/// Defaults that follow from the operands.
std::optional<Attribute> implied(const OpDef& op, std::string_view key, const Call& call) {
  if (&op == &op::constant && key == "name") return call.name;
  if (&op == &op::attention && key == "scale") return 1 / std::sqrt(static_cast<double>(call.in[0].dim(-1).value()));
  return std::nullopt;
}

Attributes read_attributes(const OpDef& op, const Call& call) {
  Attributes attributes;
  for (const std::string_view key : op.attributes) {
    const AttributeForm* form = form_of(key);
    const Item* given = call.node.find(key);
    std::optional<Attribute> value = given == nullptr ? implied(op, key, call) : std::nullopt;
    if (given == nullptr && form != nullptr && !form->fallback.empty())
      value = read_attribute(parse(form->fallback, "default"), form, call);
    if (!value) call.node.at(key).blame([&] { value = read_attribute(*given, form, call); }, std::string(key));
    attributes.push_back({key, value.value_or(Attribute())});
  }
  return attributes;
}

Val constant(const Node& node, const Call& call) {
  const Type type{node.dtype("dtype"), node.dims("shape")};
  const Item* values = call.node.find("values");
  Weights& weights = call.scope.weights;
  BindingPtr weight =
      weights.at(node.text("name"), values != nullptr ? Binding::of(inline_tensor(*values, type)) : nullptr);
  const bool holds_bits = weight->type.dtype == DType::u8 && !safetensors_has(type.dtype);
  if (holds_bits || (is_float(weight->type.dtype) && is_float(type.dtype))) weight = weights.as(weight, type.dtype);
  if (weight->type != type)
    invalid("expected the weight {} to be {}, found {}", display(node.text("name")), type.text(), weight->type.text());
  return call.scope.builder.constant(weight, node.text("name"));
}

/// One size may be -1, and is then inferred from the number of elements.
void complete_shape(Shape& shape, Val x) {
  const auto open = std::ranges::find(shape, Dim(-1));
  if (open == shape.end()) return;
  *open = 1;
  *open = floor_div(x.count(), product(shape));
}

void check_assumptions(const Node& node, const Vals& in) {
  const size_t regions = node.is(op::if_) ? 2 : node.is(op::loop) ? 1 : 0;
  if (node.is(op::fused)) invalid("fused nodes are the compiler's to make");
  if (node.regions.size() != regions) invalid("expected {} regions, found {}", regions, node.regions.size());
  if (node.is(op::slice) && node.integer("step") == 0) invalid("the step cannot be 0");
  if (is_reduction(*node.op) && node.ints("axes").empty()) invalid("it needs an axis");
  if (node.is(op::conv) &&
      static_cast<uint64_t>(node.integer("pad_value")) > (in[0].dtype() == DType::u8 ? UINT8_MAX : 0))
    invalid("pad_value is from 0 to 255 for u8, and else 0");
  if (node.is(op::iota) && node.dims("shape").size() != 1) invalid("its shape must have one axis");
  if (node.is(op::scatter) && static_cast<uint64_t>(node.integer("combine")) > static_cast<uint64_t>(Combine::max))
    invalid("combine is 0 (replace), 1 (add), 2 (mul), 3 (min) or 4 (max)");
  if (node.is(op::dims) && product(node.dims("shape")) != std::ssize(node.dims("elements")))
    invalid("its elements do not fill its shape");
  if (node.is(op::measure) && (in[0].type() != Type{DType::i64, {}} || node.dims("symbols").size() != 1))
    invalid("it sets one symbol to an i64[]");
  if (node.is(op::measure) || regions > 0) {
    for (const Dim& size : node.dims("symbols")) {
      if (size.symbol_name() == nullptr) invalid("{} cannot be set, as it is no name with a range", size.text());
    }
  }
  if (node.is(op::loop) && (node.regions[0]->inputs.empty() || node.regions[0]->inputs[0].type != Type{DType::i64, {}}))
    invalid("the first input of its body is the index, an i64[]");
  if (node.is(op::loop) && node.dims("trips") != node.dims("limit") && !sets_symbol(node, node.dims("trips")[0]))
    invalid("\"trips\" must be its limit, or one of its symbols");
  if (!node.is(op::if_)) return;
  int64_t axes = 0;
  for (const Value* result : node.regions[0]->outputs) axes += result->type.rank();
  if (axes != std::ssize(node.dims("sizes"))) invalid("\"sizes\" must list the {} sizes of its results", axes);
  if (!node.regions[0]->inputs.empty() || !node.regions[1]->inputs.empty()) invalid("a branch has no inputs");
}

}  // namespace

Names node_keys(const Names& others) {
  Names keys{"op", "in", "out", "from", "repeat"};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

void require_operands(const Call& call, size_t least, size_t most) {
  if (call.in.size() >= least && call.in.size() <= most) return;
  const std::string range = least == most ? "" : most == kAnyCount ? " or more" : fmt::format(" to {}", most);
  invalid("expected {}{} operands, found {}", least, range, call.in.size());
}

Vals emit_op(const OpDef& op, const Call& call, Regions regions) {
  Names keys(op.attributes.begin(), op.attributes.end());
  if (op.kind == OpKind::structure) keys.emplace_back(&op == &op::constant ? "values" : "regions");
  call.node.allow_only(node_keys(keys));
  require_operands(call, op.min_inputs, op.max_inputs);
  Vals operands = call.in;
  if (op.kind == OpKind::elementwise) {
    const int64_t rank = std::ranges::max(operands, {}, &Val::rank).rank();
    for (Val& operand : operands) operand = with_rank(operand, rank);
  }
  Builder& builder = call.scope.builder;
  Node node{&op, {}, read_attributes(op, call), std::move(regions), {}, {}};
  try {
    check_assumptions(node, operands);
    if (node.is(op::constant)) return {constant(node, call)};
    if (node.is(op::reshape)) complete_shape(std::get<Shape>(node.attributes[0].value), operands[0]);
    // Sizes that were symbolic when the file was written may be fixed now.
    if (node.is(op::dims))
      return {builder.dims(node.dims("elements"), to_ints(node.dims("shape")), node.dtype("dtype"))};
    if (node.is(op::guard) && provably_at_most(0, node.dims("slack").at(0))) return {};
    return builder.emit_all(op, operands, node.attributes, node.regions);
  } catch (const std::bad_variant_access&) {
    invalid("an attribute is of the wrong kind");
  } catch (const std::out_of_range&) {
    invalid("an attribute is too short, or out of range");
  }
}

}  // namespace ingot::json

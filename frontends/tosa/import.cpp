#include "frontends/tosa/import.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/validate.h"
#include "frontends/tosa/operators.h"

namespace ingot::tosa {
namespace {

Type type_of(const Slot& slot) { return {slot.dtype, to_shape(slot.shape)}; }

class Importer {
 public:
  Importer(const Blocks& blocks, Builder& builder) : blocks_(blocks), builder_(builder) {}

  Vals block(const Block& source, const Vals& inputs) {
    Vals values(source.slots.size());
    const auto at = [&](const std::vector<size_t>& slots) {
      Vals found;
      for (const size_t slot : slots) found.push_back(values[slot]);
      return found;
    };
    for (size_t i = 0; i < inputs.size(); ++i) values[source.inputs[i]] = inputs[i];
    for (const Operator& node : source.operators) {
      const Slot& result = source.slots[node.outputs[0]];
      builder_.sources = {node.source.empty() ? result.name : node.source};
      const Vals results = in_context(fmt::format("tensor {} ({})", display(result.name), name_of(node.op)), [&] {
        return call({node, at(node.inputs), result});
      });
      for (size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = results[i];
    }
    return at(source.outputs);
  }

 private:
  Vals call(const Call& call) {
    const Op op = call.node.op;
    if (call.node.inputs.empty())
      return {builder_.constant(Binding::of(call.result.data.value_or(Tensor())), call.result.name)};
    if (op == Op::cond_if) return branch(call);
    if (op == Op::while_loop) return loop(call);
    if ((op > Op::argmax && op <= Op::transpose_conv2d) || op == Op::resize) return import_tensor_operator(call);
    return {import_simple_operator(call)};
  }

  Vals body(const Call& call, size_t index, const Vals& inputs) {
    return block(*find_block(blocks_, call.fields().blocks[index]), inputs);
  }

  Vals branch(const Call& call) {
    Regions regions;
    for (const size_t index : {0, 1}) {
      regions.push_back(builder_.region({}, [&](const Vals&) {
        return body(call, index, {call.in.begin() + 1, call.in.end()});
      }));
    }
    Shape sizes;
    for (const Value* result : regions[0]->outputs) std::ranges::copy(result->type.shape, std::back_inserter(sizes));
    return builder_.emit_all(op::if_, {call.in[0]}, {{"sizes", sizes}, {"symbols", Shape{}}}, regions);
  }

  Vals loop(const Call& call) {
    const auto with_condition = [&](Vals state) {
      state.insert(state.begin(), reshape(body(call, 0, state)[0], {}));
      return state;
    };
    std::vector<Type> types{{DType::i64, {}}};
    for (const Val value : call.in) types.push_back(value.type());
    const Vals operands = with_condition(call.in);
    const auto region = builder_.region(types, [&](const Vals& state) {
      return with_condition(body(call, 1, {state.begin() + 1, state.end()}));
    });
    const Shape trips{Dim::symbol(fmt::format("trips#{}", loop_count_++), {0, INT64_MAX})};
    return builder_.emit_all(op::loop, operands, {{"limit", Shape{INT64_MAX}}, {"trips", trips}, {"symbols", trips}},
                             {region});
  }

  const Blocks& blocks_;
  Builder& builder_;
  int64_t loop_count_ = 0;
};

Shape permuted_shape(const Port& port) {
  return to_shape(port.perm.empty() ? port.shape : permuted(port.shape, port.perm));
}

/// Stops the run if an element of `x` is outside of `dtype`.
void require_fit(Val x, DType dtype, const std::string& name) {
  const Val misfits = cast(logical_not(equal(cast(cast(x, dtype), x.dtype()), x)), DType::i64);
  const Dim count = Dim::symbol("misfits of " + name, {0, INT64_MAX});
  measure(reduce(op::reduce_sum, flatten(misfits), {0}), count);
  x.builder().require_at_most(
      count, 0, fmt::format("the TOSA graph takes this input as {}, and some values do not fit", name_of(dtype)));
}

Val to_physical(Val x, const Port& port, const Slot& slot) {
  Builder& builder = x.builder();
  const auto zero_point = static_cast<double>(port.zero_point);
  if (is_float(x.dtype()) && port.scale) {
    x = quantize(cast(x, DType::f32), builder.scalar(DType::f32, *port.scale), builder.scalar(slot.dtype, zero_point));
  } else if (port.zero_point != 0) {
    x = cast(x, DType::i32) + zero_point;
  } else if (is_integer(x.dtype()) && size_of(x.dtype()) > size_of(slot.dtype)) {
    require_fit(x, slot.dtype, port.name);
  }
  x = cast(x, slot.dtype);
  return reshape(port.perm.empty() ? x : transpose(x, port.perm), to_shape(slot.shape));
}

Val to_logical(Val x, const Port& port) {
  Builder& builder = x.builder();
  x = reshape(x, permuted_shape(port));
  if (!port.perm.empty()) x = transpose(x, inverse(port.perm));
  const auto zero_point = static_cast<double>(port.zero_point);
  if (is_float(port.dtype) && port.scale) {
    x = dequantize(x, builder.scalar(DType::f32, *port.scale), builder.scalar(x.dtype(), zero_point));
  } else if (port.zero_point != 0) {
    x = cast(x, DType::i32) - zero_point;
  }
  return cast(x, port.dtype);
}

}  // namespace

Module import_graph(const Blocks& blocks, const Ports* ports) {
  if (const std::vector<Violation> violations = validate(blocks, {kAllFeatures, false}); !violations.empty()) {
    invalid("this is not a valid TOSA graph: {}", violations[0].text());
  }
  const Block& main = blocks[0];
  Builder builder;
  Vals inputs;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    const Slot& slot = main.slots[main.inputs[i]];
    const Port* port = ports != nullptr ? &ports->inputs.at(i) : nullptr;
    builder.sources = {port != nullptr ? port->name : slot.name};
    inputs.push_back(port != nullptr
                         ? to_physical(builder.input(port->name, {port->dtype, to_shape(port->shape)}), *port, slot)
                         : builder.input(slot.name, type_of(slot)));
  }
  Vals outputs = Importer(blocks, builder).block(main, inputs);
  std::vector<std::string> names;
  for (size_t i = 0; i < outputs.size(); ++i) {
    names.push_back(ports != nullptr ? ports->outputs.at(i).name : main.slots[main.outputs[i]].name);
    builder.sources = {names.back()};
    if (ports != nullptr) outputs[i] = to_logical(outputs[i], ports->outputs[i]);
  }
  return builder.finish(outputs, names);
}

}  // namespace ingot::tosa

#include "frontends/tosa/import.h"

#include <algorithm>

#include "core/quant/input_guard.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/validate.h"
#include "frontends/tosa/operators.h"

namespace ingot::tosa {
namespace {

Type type_of(const Slot& slot) { return {slot.dtype, to_shape(slot.shape)}; }

class Importer {
 public:
  Importer(const Blocks& blocks, Builder& builder, bool is_narrowed, const std::string& name)
      : blocks_(blocks), builder_(builder), requirements_(builder, name), is_narrowed_(is_narrowed) {}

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
        return call({node, at(node.inputs), result, requirements_, is_narrowed_});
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
    requirements_.check(call);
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
  Requirements requirements_;
  bool is_narrowed_;
  int64_t loop_count_ = 0;
};

Shape permuted_shape(const Port& port) {
  return to_shape(port.perm.empty() ? port.shape : permuted(port.shape, port.perm));
}

/// Adds a run-time check that the input lies within the range that the graph's tensor can represent.
void guard_port(Val x, const Port& port, const Slot& slot) {
  const auto require = [&](Val elements, Range range, const char* kind, const std::string& why) {
    require_within(elements, range.low, range.high, fmt::format("{} of {}", kind, port.name),
                   fmt::format("input {}: {}", display(port.name), why));
  };
  const std::string misfit =
      fmt::format("the TOSA graph takes it as {}, and some values do not fit", name_of(slot.dtype));
  const bool is_quantized = is_float(x.dtype()) && port.scale;
  if (is_quantized || port.calibrated_range) quant::guard_input(x, port.name, port.calibrated_range);
  if (port.valid_range) {
    require(x, *port.valid_range, "misfits",
            fmt::format("some values do not fit {:.10g}..{:.10g}, outside of which the TOSA graph's integers overflow",
                        port.valid_range->low, port.valid_range->high));
  } else if (is_integer(x.dtype()) && size_of(x.dtype()) > size_of(slot.dtype)) {
    require(x, range_of(slot.dtype), "misfits", misfit);
  } else if (is_float(x.dtype()) && !is_quantized && size_of(x.dtype()) > size_of(slot.dtype)) {
    const Val overflows = less(abs(x), INFINITY) & equal(abs(cast(x, slot.dtype)), INFINITY);
    require(cast(overflows, DType::f32), {-INFINITY, 0}, "misfits", misfit);
  }
}

}  // namespace

Val to_physical(Val x, const Port& port, const Slot& slot) {
  Builder& builder = x.builder();
  guard_port(x, port, slot);
  const auto zero_point = static_cast<double>(port.zero_point);
  if (is_float(x.dtype()) && port.scale) {
    x = quantize(cast(x, DType::f32), builder.scalar(DType::f32, *port.scale), builder.scalar(slot.dtype, zero_point));
  } else if (port.zero_point != 0) {
    x = cast(x, DType::i32) + zero_point;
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

Vals import_block(const Blocks& blocks, Builder& builder, const Vals& inputs, bool is_narrowed_to_f16,
                  const std::string& name) {
  return Importer(blocks, builder, is_narrowed_to_f16, name).block(blocks[0], inputs);
}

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
  Vals outputs = import_block(blocks, builder, inputs, ports != nullptr && ports->is_narrowed_to_f16);
  std::vector<std::string> names;
  for (size_t i = 0; i < outputs.size(); ++i) {
    names.push_back(ports != nullptr ? ports->outputs.at(i).name : main.slots[main.outputs[i]].name);
    builder.sources = {names.back()};
    if (ports != nullptr) outputs[i] = to_logical(outputs[i], ports->outputs[i]);
  }
  return builder.finish(outputs, names);
}

}  // namespace ingot::tosa

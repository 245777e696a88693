#include <algorithm>

#include "frontends/onnx/branches.h"
#include "frontends/onnx/loops.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Items import_if(Call& c) {
  const std::array graphs{&c.graph("then_branch"), &c.graph("else_branch")};
  return branch(c.state(), c[0], [&](bool holds) { return c.import_subgraph(*graphs[holds ? 0 : 1], {}); });
}

Items loop_of(Call& c) {
  const GraphDef& body = c.graph("body");
  const Val yes = c.builder.scalar(DType::boolean, 1);
  Loop loop;
  for (size_t i = 2; i < c.input_count(); ++i) loop.initial.push_back(c.item(i));
  if (body.outputs.size() <= loop.initial.size()) invalid("its body does not give every carried value");
  loop.stacked_count = body.outputs.size() - 1 - loop.initial.size();
  if (c.has(0)) loop.limit = min(max(c.size(c[0], Interval{0, kEndless}), 0), kEndless);
  loop.condition = c.has(1) ? reshape(c[1], {}) : yes;
  loop.turn = [&](Val index, const Items& carried) {
    Items arguments{index, yes};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    Items results = c.import_subgraph(body, arguments);
    // A condition has one element in any of its forms.
    results[0] = !c.has(1) ? yes : reshape(results[0].holds_tensor() ? results[0].tensor : tensors_of(results)[0], {});
    return results;
  };
  return import_loop(c, loop);
}

Vals scan(Call& c, const Vals& inputs) {
  const int64_t scanned = c.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    invalid("num_scan_inputs is {}, of {} inputs", scanned, inputs.size());
  const Vals states(inputs.begin(), inputs.end() - scanned);
  const auto setting = [&](const char* name, size_t index) {
    const Ints list = c.ints(name);
    return index < list.size() ? list[index] : 0;
  };
  Vals sequences(inputs.end() - scanned, inputs.end());
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = move_axis(sequences[i], setting("scan_input_axes", i), 0);
    if (setting(c.opset < 9 ? "directions" : "scan_input_directions", i) != 0) sequences[i] = reverse(sequences[i], 0);
    c.builder.require_equal(sequences[i].dim(0), sequences[0].dim(0), "the lengths of the scanned inputs");
  }
  Vals results = repeat(c.builder, sequences[0].dim(0), states, [&](Val index, const Vals& carried) {
    Items arguments = carried;
    for (const Val sequence : sequences) arguments.emplace_back(gather(sequence, index, 0));
    Vals outputs = tensors_of(c.import_subgraph(c.graph("body"), arguments));
    if (outputs.size() < states.size()) invalid("its body does not give every state");
    return outputs;
  });
  for (size_t i = 0; i + states.size() < results.size(); ++i) {
    Val& rows = results[i + states.size()];
    rows = move_axis(setting("scan_output_directions", i) != 0 ? reverse(rows, 0) : rows, 0,
                     setting("scan_output_axes", i));
  }
  return results;
}

/// Opset 8 has a batch axis before everything.
Vals import_scan(Call& c) {
  if (c.opset >= 9) return scan(c, c.tensors());
  if (c.has(0)) unsupported("sequence_lens is not supported");
  return repeat(c.builder, c[1].dim(0), {}, [&](Val index, const Vals&) {
    Vals inputs = c.tensors(1);
    for (Val& input : inputs) input = gather(input, index, 0);
    return scan(c, inputs);
  });
}

}  // namespace

Operators control_operators() {
  return {
      {"If", import_if},
      {"Loop", loop_of, "a carried tensor keeps its rank"},
      {"Scan", import_scan, "no `sequence_lens` (opset 8)"},
  };
}

}  // namespace ingot::onnx_import

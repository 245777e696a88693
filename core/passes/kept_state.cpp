#include "core/passes/kept_state.h"

#include <algorithm>

#include "core/base/dimensions.h"
#include "core/ops/state.h"
#include "core/passes/causal.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot {
namespace {

/// The rows from `first` on of x as a matrix. Where x ends in a product with weights, only they are multiplied.
Val last_rows(Val x, const Dim& first) {
  if (x.is(op::reshape) && x.operand(0).rank() > 0 && x.operand(0).dim(-1) == x.dim(-1))
    return last_rows(x.operand(0), first);
  Vals operands = x.value()->producer != nullptr ? x.operands() : Vals();
  if (x.is(op::cast) || x.is(op::block_matmul) || (x.is(op::matmul) && x.operand(1).rank() == 2)) {
    operands[0] = last_rows(operands[0], first);
    return with_operands(x, operands);
  }
  const Dim rows = product(x.shape(), 0, x.rank() - 1);
  return slice(reshape(x, {rows, x.dim(-1)}), 0, first, rows - first);
}

Val appended_to_history(Val rows, int64_t axis, const DecoderShape& shape) {
  // Attention's caches are [batch, heads, tokens, depth], and its kernel takes [tokens, heads, depth].
  const bool has_batch = axis > 0 && rows.dim(0) == 1;
  const int64_t first = has_batch ? 1 : 0;
  const Val by_token = move_axis(rows, axis, first);
  const Val all = history(has_batch ? squeeze(by_token, 0) : by_token, shape.past, shape.context, shape.context);
  return move_axis(has_batch ? unsqueeze(all, 0) : all, first, axis);
}

Module with_histories(const Module& module, const DecoderShape& shape) {
  const Graph& graph = *module.program;
  const auto cache_index = [&](const Value* value) {
    const auto found = std::ranges::find_if(graph.inputs, [&](const Value& input) { return &input == value; });
    return found == graph.inputs.end() ? 0 : found - graph.inputs.begin();
  };
  Cloner cloner(module);
  Vals inputs{cloner.builder().input(module.input_names[0], graph.inputs[0].type)};
  // Nothing will read these.
  for (size_t i = 1; i < graph.inputs.size(); ++i)
    inputs.push_back(filled(cloner.builder(), graph.inputs[i].type.dtype, graph.inputs[i].type.shape, 0));
  const Vals outputs = cloner.walk(inputs, [&](const Node& node) {
    const auto cache = std::ranges::find_if(node.inputs, cache_index);
    if (cache == node.inputs.end()) return cloner.copy(node);
    const bool appends = node.is(op::concat) && node.inputs.size() == 2 && cache_index(node.inputs[1]) == 0 &&
                         node.input_type(0).shape[node.integer("axis")] == shape.past &&
                         std::ranges::count(graph.outputs, node.output()) > 0;
    if (!appends) {
      unsupported(
          "node {} does more with the input {} than to append to it and give it back, so that is no cache that Ingot "
          "can keep",
          node.label(), display(module.input_names[cache_index(*cache)]));
    }
    cloner.bind(node.output(), appended_to_history(cloner[node.inputs[1]], node.integer("axis"), shape));
  });
  return cloner.builder().finish({outputs[0]}, {"logits"});
}

}  // namespace

std::vector<std::pair<size_t, size_t>> state_ends(const Module& module, const std::vector<std::string>& pairs,
                                                  const char* flag) {
  std::vector<std::pair<size_t, size_t>> ends;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    const auto index = [&](const std::vector<std::string>& names, const std::string& name, const char* role) -> size_t {
      const auto found = std::ranges::find(names, trimmed(name));
      if (equals == std::string::npos || found == names.end())
        invalid("{} {}: expected INPUT=OUTPUT; the model's {} are {}", flag, display(pair), role, display_all(names));
      return found - names.begin();
    };
    const size_t input = index(module.input_names, pair.substr(0, equals), "inputs");
    const size_t output = index(module.output_names, pair.substr(equals + 1), "outputs");
    const Type& entering = module.program->inputs[input].type;
    const Type& leaving = module.program->outputs[output]->type;
    if (!is_float(entering.dtype) || entering != leaving)
      invalid("{} {}: expected floats of one type, found {} and {}", flag, display(pair), entering.text(),
              leaving.text());
    ends.emplace_back(input, output);
  }
  return ends;
}

Module with_kept_states(const Module& module, const std::vector<std::string>& pairs) {
  const Graph& graph = *module.program;
  const std::vector<std::pair<size_t, size_t>> states = state_ends(module, pairs, "--keep-state");
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  const Dim continues = 1 - Dim::symbol(kRestartDimension, {0, 1});
  Vals inputs;
  for (const Value& input : graph.inputs) {
    const std::string& name = module.input_names[inputs.size()];
    const bool is_kept = std::ranges::count(states, inputs.size(), &std::pair<size_t, size_t>::first) > 0;
    if (is_kept && !is_static(input.type.shape))
      invalid("--keep-state: {} is {}; fix its sizes with --batch or --dim", display(name), input.type.text());
    builder.sources = {name};
    inputs.push_back(is_kept ? state(filled(builder, input.type.dtype, input.type.shape, 0), name, continues)
                             : builder.input(name, input.type));
  }
  const Vals all = cloner.walk(inputs, [&](const Node& node) { cloner.copy(node); });
  Vals outputs;
  std::vector<std::string> names;
  for (const auto& [input, output] : states) next_state(all[output], module.input_names[input]);
  for (size_t index = 0; index < all.size(); ++index) {
    if (std::ranges::count(states, index, &std::pair<size_t, size_t>::second) > 0) continue;
    outputs.push_back(all[index]);
    names.push_back(module.output_names[index]);
  }
  if (outputs.empty()) invalid("--keep-state leaves the model no output");
  return builder.finish(outputs, names);
}

Module with_kept_caches(const Module& module, const DecoderShape& shape) {
  Pipeline until_attention = common_pipeline();
  until_attention.erase(std::ranges::find(until_attention, "recognize", &Pass::name) + 1, until_attention.end());
  until_attention.push_back(rule_pass("biased-attention", biased_attention_rules()));
  const Module causal = with_causal_attention(PassManager().run(with_histories(module, shape), until_attention), shape);

  Cloner cloner(causal);
  const Val tokens = cloner.builder().input(causal.input_names[0], causal.program->inputs[0].type);
  const Val logits = cloner.walk({tokens}, [&](const Node& node) { cloner.copy(node); })[0];
  const Dim rows = logits.rank() > 0 ? product(logits.shape(), 0, logits.rank() - 1) : 0;
  if (!is_float(logits.dtype()) || (rows != tokens.dim(0) && rows != 1))
    unsupported("its first output is {}, and no logits", logits.type().text());
  // Some exports give only the last token's logits.
  if (rows == 1)
    cloner.builder().require_at_most(tokens.dim(0) - 1, shape.skip,
                                     "this model gives only its last logits, so skip must be n - 1");
  return cloner.builder().finish({cast(last_rows(logits, rows == 1 ? 0 : shape.skip), DType::f32)}, {"logits"});
}

}  // namespace ingot

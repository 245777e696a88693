#include "frontends/onnx/decoder.h"

#include <algorithm>

#include "core/base/tensor_file.h"
#include "core/ops/state.h"
#include "core/support/text.h"

namespace ingot::onnx_import {
namespace {

bool is_cache(const ValueDef& input) {
  return input.name.find("past") != std::string::npos && input.shape && input.shape->size() > 2;
}

}  // namespace

bool is_decoder(const GraphDef& graph) {
  return std::ranges::count(graph.inputs, "input_ids", &ValueDef::name) > 0 &&
         std::ranges::any_of(graph.inputs, is_cache);
}

DecoderInputs::DecoderInputs(ModelState& state, const ImportOptions& options, int64_t context)
    : state_(state), options_(options), context_(context), past_(past_tokens(context, options.context > 0)) {
  if (!options.dims.empty() || !options.input_shapes.empty() || !options.outputs.empty() || !options.constants.empty())
    invalid("with its cache inside, a decoder takes only tokens, so --context is its one size, and it cannot be cut");
  const ValueDef& ids = *std::ranges::find(state.model.graph.inputs, "input_ids", &ValueDef::name);
  const int64_t fixed = ids.shape && !ids.shape->empty() ? ids.shape->back().size : -1;
  if (fixed > 1) unsupported("input_ids has a fixed length of {}, so the model cannot take one token at a time", fixed);
  tokens_ = state.builder.input(
      "tokens", {DType::i64, {Dim::symbol("n", {1, fixed == 1 ? 1 : std::min(context, kPlannedTokens)})}});
}

Val DecoderInputs::cache(const ValueDef& input, DType dtype) {
  Shape shape;
  for (const AxisDef& axis : input.shape.value_or(std::vector<AxisDef>()))
    shape.push_back(axis.size >= 0 ? Dim(axis.size) : shape.empty() ? Dim(1) : past_);
  if (std::ranges::count(shape, past_) != 1) unsupported("it is not a cache with one axis that grows");
  const Val value = state_.builder.input(input.name, {dtype, shape});
  state_.caches.insert(value.value());
  return value;
}

Val DecoderInputs::make(const ValueDef& input) {
  Builder& builder = state_.builder;
  const DType dtype = dtype_from_onnx(input.element_type);
  const int64_t rank = input.shape ? std::ssize(*input.shape) : 2;
  const Dim count = tokens_.dim(0);
  if (is_cache(input)) return cache(input, dtype);
  if (input.name == "use_cache_branch") return with_rank(builder.scalar(dtype, 1), rank);
  if (input.name.ends_with("logits_to_keep")) return with_rank(builder.scalar(dtype, 0), rank);  // all
  if (rank == 1 || rank == 2) {
    if (input.name == "input_ids") return with_rank(cast(tokens_, dtype), rank);
    if (input.name == "attention_mask") return with_rank(filled(builder, dtype, {past_ + count}, 1), rank);
    if (input.name == "position_ids" || input.name == "cache_position")
      return with_rank(cast(iota(builder, count) + builder.dim(past_), dtype), rank);
  }
  unsupported("it cannot be made from tokens, as input_ids, a 2-D attention_mask, position_ids and past tensors can");
}

Module DecoderInputs::finish(const Module& module) const {
  bool is_rounded = false;
  for_each_node(*module.program, [&](const Node& node) {
    is_rounded |= node.is(op::block_matmul) || (node.is(op::matmul) && node.type().dtype != DType::f32);
  });
  const Dim skip = Dim::symbol("skip", {0, module.program->inputs[0].type.shape[0].bounds().max - 1});
  return with_kept_caches(module,
                          {past_, skip, context_, options_.cache_type.value_or(is_rounded ? DType::f16 : DType::f32)});
}

}  // namespace ingot::onnx_import

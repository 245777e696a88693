#include <cmath>

#include "frontends/onnx/broadcasting.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

/// The sum of the masks that the node asks for, if any.
Val attention_bias(Call& c, DType dtype, const Dim& queries, const Dim& keys) {
  Vals masks;
  const auto allow = [&](Val allowed) { masks.push_back(additive_mask(allowed, dtype)); };
  if (c.has(3)) {
    const Val mask = c[3].dtype() == DType::boolean ? additive_mask(c[3], dtype) : cast(c[3], dtype);
    masks.push_back(c.opset < 24 ? mask : pad_axis(mask, -1, 0, keys - mask.dim(-1), -INFINITY));
  }
  const Val key = iota(c.builder, keys);
  const Val filled_keys = c.has(6) ? along_axis(c[6], 0, 4) : Val();
  // The queries come after the past keys. With a cache that the caller keeps, they are its last filled positions.
  const Val first =
      filled_keys && !c.has(4) ? filled_keys - c.builder.dim(queries) : c.builder.dim(c.has(4) ? c[4].dim(2) : 0);
  const Val place = positions(c.builder, queries, 0, 2) + first;
  if (c.flag("is_causal")) allow(less_equal(key, place));
  const auto window = [&](const char* name) {
    const int64_t size = c.integer(name, -1);
    if (size < -1) invalid("{} is {}, and must be -1 or more", name, size);
    return size < 0 || size >= inherited_bound(keys + queries) ? Val() : c.builder.dim(size);
  };
  if (const Val left = window("left_window_size")) allow(less_equal(place - left, key));
  if (const Val right = window("right_window_size")) allow(less_equal(key, place + right));
  if (filled_keys) allow(less(key, filled_keys));
  return masks.empty() ? Val() : combined(op::add, masks);
}

Items import_attention(Call& c) {
  const bool packed = c[0].rank() == 3;
  const DType dtype = c[0].dtype();
  const auto heads = [&](size_t index, const char* count) {
    const int64_t stated = c.integer(count, 0);
    return packed ? split_heads(c[index], stated) : c.ranked(index, 4);
  };
  const Val q = heads(0, "q_num_heads");
  Val k = heads(1, "kv_num_heads");
  Val v = heads(2, "kv_num_heads");
  if (c.has(4)) k = concat({c[4], k}, 2);
  if (c.has(5)) v = concat({c[5], v}, 2);
  const double scale = c.real("scale", 1 / std::sqrt(q.dim(3).value()));
  const double softcap = c.real("softcap", 0);
  const int64_t reported_stage = c.integer("qk_matmul_output_mode", 0);
  const DType precision = c.dtype("softmax_precision", dtype);
  Val bias = attention_bias(c, dtype, q.dim(2), k.dim(2));
  if (bias) bias = broadcast_onto(c, bias, {q.dim(0), q.dim(1), q.dim(2), k.dim(2)});
  // A causal mask alone never masks a whole row, since every query sees the first key.
  const bool may_mask_rows = bias && (c.has(3) || c.has(6) || c.integer("left_window_size", -1) >= 0);
  const auto merged = [&](Val y) { return packed ? merge_heads(y) : y; };
  if (softcap == 0 && !c.wants(3) && size_of(dtype) >= 4 && v.dtype() == dtype)
    return {merged(attention(q, k, v, bias, scale, may_mask_rows ? ZeroRows::wholly_masked : ZeroRows::none)), k, v};

  // Written out as separate ops, so that narrow floats are rounded where the operator's definition rounds them.
  const Dim group = floor_div(q.dim(1), k.dim(1));
  Vals stages{matmul(q * std::sqrt(scale), transpose(repeat_each(k, 1, group), {0, 1, 3, 2}) * std::sqrt(scale))};
  stages.push_back(softcap > 0 ? tanh(stages[0] / softcap) * softcap : stages[0]);
  stages.push_back(bias ? stages[1] + bias : stages[1]);
  stages.push_back(cast(softmax(cast(stages[2], precision)), dtype));
  if (may_mask_rows) stages[3] = zero_masked_rows(stages[3], bias);
  const Val y = matmul(stages[3], cast(repeat_each(v, 1, group), dtype));
  return {merged(y), k, v, stages[normalize_axis(reported_stage, std::ssize(stages))]};
}

Val rotary_embedding(Call& c) {
  const int64_t heads = c.integer("num_heads", 0);
  const Val x = c[0].rank() == 3 ? split_heads(c[0], heads) : c.ranked(0, 4);
  const int64_t width = c.integer("rotary_embedding_dim", 0);
  const auto angles = [&](Val table) {
    return unsqueeze(
        slice(c.has(3) ? gather(table, c[3], 0) : table, -1, 0, floor_div(width > 0 ? width : x.dim(3), 2)), 1);
  };
  const Val y = rotate(x, angles(c[1]), angles(c[2]), c.flag("interleaved"));
  return c[0].rank() == 3 ? merge_heads(y) : y;
}

Items linear_attention(Call& c) {
  const int64_t key_heads = c.integer("kv_num_heads");
  const std::string rule = c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  c.attribute("chunk_size");
  const Val q = split_heads(widened(c[0]), c.integer("q_num_heads"));
  const Val k = split_heads(widened(c[1]), key_heads);
  const Val v = split_heads(widened(c[2]), key_heads);
  const Val decay = rule.starts_with("gated") ? exp(split_heads(widened(c[4]), key_heads)) : Val();
  const Val rate = rule.ends_with("delta") ? split_heads(widened(c[5]), c[5].dim(-1).value()) : Val();
  const double scale = c.real("scale", 0) != 0 ? c.real("scale") : 1 / std::sqrt(q.dim(3).value());
  const Val initial =
      c.has(3) ? widened(c[3]) : filled(c.builder, q.dtype(), {q.dim(0), key_heads, k.dim(3), v.dim(3)}, 0);
  const Vals results = repeat(c.builder, q.dim(2), {initial}, [&](Val time, const Vals& carried) {
    const auto now = [&](Val x, int64_t new_axis) { return unsqueeze(gather(x, time, 2), new_axis); };
    Val state = decay ? carried[0] * now(decay, 3) : carried[0];
    const Val written = rate ? (now(v, 2) - matmul(now(k, 2), state)) * now(rate, 2) : now(v, 2);
    state = state + now(k, 3) * written;
    const Val queries = reshape(gather(q, time, 2), {q.dim(0), key_heads, floor_div(q.dim(1), key_heads), q.dim(3)});
    return Vals{state, reshape(matmul(queries, state) * scale, {q.dim(0), q.dim(1) * v.dim(3)})};
  });
  return {cast(transpose(results[1], {1, 0, 2}), c[0].dtype()), cast(results[0], c[c.has(3) ? 3 : 0].dtype())};
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", import_attention},
      {"RotaryEmbedding", rotary_embedding},
      {"LinearAttention", linear_attention},
  };
}

}  // namespace ingot::onnx_import

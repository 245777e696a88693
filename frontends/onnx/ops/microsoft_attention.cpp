#include <cmath>

#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

double scale_of(Call& c, Val q) { return c.real("scale", 0) != 0 ? c.real("scale") : 1 / std::sqrt(q.dim(3).value()); }

/// Which keys a mask allows. It is a 0 or 1 for each key, or for each sequence its end and perhaps its start.
Val allowed_keys(Val mask, const Dim& batch, const Dim& keys) {
  if (mask.rank() == 2) return less(0, reshape(mask, {mask.dim(0), 1, 1, mask.dim(1)}));
  if (mask.rank() == 3) return less(0, unsqueeze(mask, 1));
  if (mask.rank() != 1) unsupported("a mask of {} is not supported", mask.type().text());
  const Val key = iota(mask.builder(), keys);
  const auto bound = [&](const Dim& first) { return along_axis(cast(slice(mask, 0, first, batch), DType::i64), 0, 4); };
  if (mask.dim(0) == batch * 2) return less(key, bound(0)) & less_equal(bound(batch), key);
  mask.builder().require_equal(mask.dim(0), batch, "the sizes of the mask and of the batch");
  return less(key, bound(0));
}

/// Masked scores get a finite penalty, so a query with every key masked does not give NaN.
Val masked_attention(Call& c, Val q, Val k, Val v, Val mask, Val bias, const Dim& past) {
  const double penalty = c.real("mask_filter_value", -10000);
  const auto add = [&](Val more) { bias = bias ? bias + more : more; };
  if (mask) add(additive_mask(allowed_keys(mask, q.dim(0), k.dim(2)), q.dtype(), penalty));
  if (c.flag("unidirectional")) {
    const Val query = positions(c.builder, q.dim(2), 0, 2);
    Val allowed = less_equal(iota(c.builder, k.dim(2)), query + c.builder.dim(past));
    // ONNX Runtime, which defines this operator, hides no key from the last query.
    if (k.dim(2) != past + q.dim(2)) allowed = allowed | equal(query, c.builder.dim(q.dim(2) - 1));
    add(additive_mask(allowed, q.dtype()));
  }
  return merge_heads(attention(q, k, v, bias, scale_of(c, q)));
}

Items attend_to_projection(Call& c, Val projected, Val mask, Val past, Val bias) {
  if (c.flag("do_rotary") || c.flag("past_present_share_buffer"))
    unsupported("do_rotary and past_present_share_buffer are not supported");
  const Ints widths = c.ints("qkv_hidden_sizes");
  Vals parts = widths.size() == 3 ? split_by(projected, 2, to_shape(widths)) : split_evenly(projected, 2, 3);
  for (Val& part : parts) part = split_heads(part, c.integer("num_heads"));
  for (const int64_t i : {1, 2}) parts[i] = past ? concat({pick(past, 0, i - 1), parts[i]}, 2) : parts[i];
  return {masked_attention(c, parts[0], parts[1], parts[2], mask, bias, past ? past.dim(3) : 0),
          c.wants(1) ? stack({parts[1], parts[2]}, 0) : Val()};
}

Items packed_attention(Call& c) {
  const Val projected = matmul(c.ranked(0, 3), c[1], c.optional(2));
  return attend_to_projection(c, projected, c.optional(3), c.optional(4), c.optional(5));
}

Items quantized_attention(Call& c) {
  const auto real = [&](size_t index, size_t scale, size_t zero) {
    return dequantize(c[index], flatten(c[scale]),
                      c.has(zero) ? flatten(c[zero]) : c.builder.scalar(c[index].dtype(), 0));
  };
  return attend_to_projection(c, matmul(real(0, 3, 6), real(1, 4, 7), c[2]), c.optional(5), c.optional(8), {});
}

Items multi_head_attention(Call& c) {
  const int64_t heads = c.integer("num_heads");
  Vals parts;
  Dim bias_start;
  for (int64_t i = 0; i < 3; ++i) {
    // Five axes mean that the queries, keys and values, or the last two, are packed together.
    const int64_t source = c[0].rank() == 5 ? 0 : i == 2 && c[1].rank() == 5 ? 1 : i;
    const Val given = c[source];
    Val part = given.rank() == 5   ? transpose(pick(given, 3, i - source), {0, 2, 1, 3})
               : given.rank() == 3 ? split_heads(given, heads)
                                   : c.ranked(source, 4);
    if (c.has(3) && given.rank() != 4)
      part = part + reshape(slice(c[3], 0, bias_start, part.dim(3) * heads), {heads, 1, part.dim(3)});
    bias_start += part.dim(3) * heads;
    parts.push_back(i > 0 && c.has(5 + i) ? concat({c[5 + i], part}, 2) : part);
  }
  const Dim past = c.has(6) ? c[6].dim(2) : 0;
  return {masked_attention(c, parts[0], parts[1], parts[2], c.optional(4), c.optional(5), past), parts[1], parts[2]};
}

/// `places` is [batch, length].
Val rotate_at(Val x, Val places, Val cos, Val sin, bool interleaved) {
  return rotate(x, unsqueeze(gather(cos, places, 0), 1), unsqueeze(gather(sin, places, 0), 1), interleaved);
}

Val microsoft_rotary_embedding(Call& c) {
  if (c.flag("is_packed_batching") || c.real("scale", 1) != 1)
    unsupported("packed batches and a scale are not supported");
  const int64_t width = c.integer("rotary_embedding_dim", 0);
  const Dim half = width > 0 ? width / 2 : c.ranked(2, 2).dim(1);
  int64_t heads = c.integer("num_heads", 0);
  if (heads == 0 && c[0].rank() == 3) heads = floor_div(c[0].dim(2), half * 2).value();
  const Val x = c[0].rank() == 3 ? split_heads(c[0], heads) : c.ranked(0, 4);
  const Val places = c[1].rank() == 2 ? c[1] : reshape(c[1], {}) + positions(c.builder, x.dim(2), 1, 2);
  const Val y = rotate_at(x, places, slice(c[2], 1, 0, half), slice(c[3], 1, 0, half), c.flag("interleaved"));
  return c[0].rank() == 3 ? merge_heads(y) : y;
}

/// Each sequence's first `kept` rows of the past, then the new rows, then zeros up to `length`.
Val updated_cache(Val past, Val fresh, Val kept, const Dim& length) {
  Builder& builder = fresh.builder();
  const Val all = pad_axis(past ? concat({past, fresh}, 2) : fresh, 2, 0, 1);
  const Val place = positions(builder, length, 2, 3);
  const Val zeros = builder.dim(all.dim(2) - 1);
  const Val rows = select(less(place, kept), place, minimum(place - kept + builder.dim(past ? past.dim(2) : 0), zeros));
  const Val places =
      element_places(part_of(all.shape(), 0, 3), broadcast(rows, part_of(all.shape(), 0, 2, {length})), 2);
  return gather(reshape(all, {product(all.shape(), 0, 3), all.dim(3)}), places, 0);
}

Items group_query_attention(Call& c) {
  if (c.integer("smooth_softmax", 0) > 0 || c.integer("qk_output", 0) != 0)
    unsupported("smooth_softmax and qk_output are not supported");
  const int64_t heads = c.integer("num_heads");
  const int64_t key_heads = c.integer("kv_num_heads");
  if (key_heads < 1 || heads < key_heads || heads > kMaxTensorElements)
    invalid("{} query heads cannot share {} key heads", heads, key_heads);
  Vals parts = c.has(1) ? Vals{split_heads(c[0], heads), split_heads(c[1], key_heads), split_heads(c[2], key_heads)}
                        : split_by(split_heads(c[0], heads + 2 * key_heads), 1, {heads, key_heads, key_heads});
  const Dim fresh = parts[0].dim(2);
  const Dim past = c.has(3) ? c[3].dim(2) : 0;
  const Dim total = c.size(c[6], Interval{0, inherited_bound(past + fresh)});
  const Val lengths = along_axis(cast(c[5], DType::i64), 0, 3) + 1;
  // A first prompt starts at 0, however its sequences are padded.
  const Val continues = less(c.builder.dim(fresh), c.builder.dim(total));
  const Val kept = select(continues, lengths - c.builder.dim(fresh), 0);
  const Val places = kept + positions(c.builder, fresh, 1, 3);
  const bool interleaved = c.flag("rotary_interleaved");
  Vals tables{c.optional(7), c.optional(8), squeeze(places, 2)};
  // Of a first prompt's position_ids, ONNX Runtime reads only the first, and counts up from it.
  if (c.has(9)) tables[2] = select(continues, c[9], pick(flatten(c[9]), 0, 0) + positions(c.builder, fresh, 1, 2));
  for (size_t i = 0; c.flag("do_rotary") && i < 2; ++i)
    parts[i] = rotate_at(parts[i], tables[2], c[7], c[8], interleaved);
  // A cache inside the instance has no padding, and no spare room.
  const bool is_own = c.has(3) && c.state().caches.contains(c[3].value());
  const Dim length = is_own ? past + fresh : max(past, total);
  const Val k = is_own ? concat({c[3], parts[1]}, 2) : updated_cache(c.optional(3), parts[1], kept, length);
  const Val v = is_own ? concat({c[4], parts[2]}, 2) : updated_cache(c.optional(4), parts[2], kept, length);

  const Val key = iota(c.builder, length);
  Val allowed = less_equal(key, places) & less(key, lengths);
  if (const int64_t window = c.integer("local_window_size", -1); window >= 0)
    allowed = allowed & less(places - c.builder.dim(window), key);
  Val bias = unsqueeze(additive_mask(allowed, k.dtype()), 1);
  if (c.has(10)) bias = bias + pad_axis(c[10], 3, 0, length - c[10].dim(3));
  const double softcap = c.real("softcap", 0);
  if (softcap == 0)
    return {merge_heads(attention(parts[0], k, v, bias, scale_of(c, parts[0]), ZeroRows::wholly_masked)), k, v};
  const Val scores = matmul(parts[0], transpose(repeat_each(k, 1, heads / key_heads), {0, 1, 3, 2})) *
                     (scale_of(c, parts[0]) / softcap);
  const Val weights = zero_masked_rows(softmax(tanh(scores) * softcap + bias), bias);
  return {merge_heads(matmul(weights, repeat_each(v, 1, heads / key_heads))), k, v};
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"Attention", packed_attention, "no `do_rotary`, shared past buffer or 4-D mask"},
      {"QAttention", quantized_attention},
      {"MultiHeadAttention", multi_head_attention, "no shared past buffer or cache indirection"},
      {"GroupQueryAttention", group_query_attention, "no smooth softmax, head sink or quantized cache"},
      {"RotaryEmbedding", microsoft_rotary_embedding, "no packed batches"},
  };
}

}  // namespace ingot::onnx_import

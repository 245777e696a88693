// The IR's conv and pools are channels-last, so an importer puts transposes around them.
// These rules move each transpose toward the outputs, until it meets its inverse.
#include <algorithm>

#include "core/passes/passes.h"

namespace ingot {
namespace {

const Ints& perm_of(Val x) { return x.node().ints("perm"); }

bool is_image_to_channels_first(Val x) { return x.is(op::transpose) && perm_of(x) == Ints{0, 3, 1, 2}; }

/// Whether `other` can cheaply be given the layout that `lead` had before its transpose.
bool follows(Val other, Val lead) {
  return other.is(op::constant) || (other.is(op::transpose) && perm_of(other) == perm_of(lead)) ||
         is_image_to_channels_first(lead);
}

Vals untransposed(Vals operands, const Ints& perm) {
  for (Val& operand : operands) operand = transpose(operand, inverse(perm));
  return operands;
}

Val transpose_past_elementwise(Val x) {
  if (!is_kind(x, OpKind::elementwise)) return {};
  const Vals operands = x.operands();
  for (const Val lead : operands) {
    if (!lead.is(op::transpose) || lead.shape() != x.shape()) continue;
    if (std::ranges::all_of(operands, [&](Val other) { return other.shape() != x.shape() || follows(other, lead); })) {
      return transpose(with_operands(x, untransposed(operands, perm_of(lead))), perm_of(lead));
    }
  }
  return {};
}

Val transpose_past_concat(Val x) {
  if (!x.is(op::concat)) return {};
  const Vals parts = x.operands();
  const auto lead = std::ranges::find_if(parts, [](Val part) { return part.is(op::transpose); });
  if (lead == parts.end() || !std::ranges::all_of(parts, [&](Val part) { return follows(part, *lead); })) return {};
  const Ints& perm = perm_of(*lead);
  return transpose(concat(untransposed(parts, perm), perm[x.node().integer("axis")]), perm);
}

Val transpose_past_axis_op(Val x) {
  const Node& node = x.node();
  if (node.inputs.empty() || !x.operand(0).is(op::transpose)) return {};
  const Ints& perm = perm_of(x.operand(0));
  const Val source = x.operand(0).operand(0);
  Val result;
  if (is_reduction(*node.op)) {
    result = reduce(*node.op, source, permuted(perm, node.ints("axes")));
  } else if (x.is(op::slice)) {
    result =
        slice(source, perm[node.integer("axis")], node.dims("start")[0], node.dims("size")[0], node.integer("step"));
  } else if (x.is(op::pad)) {
    result = pad(source, permuted(node.dims("before"), inverse(perm)), permuted(node.dims("after"), inverse(perm)),
                 x.operand(1));
  } else if (broadcasts_at_run_time(node)) {
    result = broadcast(source, permuted(x.shape(), inverse(perm)));
  } else if (x.is(op::gather) && x.operand(1).rank() == 1) {
    result = gather(source, x.operand(1), perm[node.integer("axis")]);
  }
  return result ? transpose(result, perm) : Val();
}

/// Moves an activation or a bias before a reshape, so that it directly follows its conv or matmul and can be fused.
Val reshape_past_elementwise(Val x) {
  if (!is_kind(x, OpKind::elementwise)) return {};
  Vals operands = x.operands();
  const auto lead = std::ranges::find_if(operands, [&](Val operand) {
    if (!operand.is(op::reshape) || operand.shape() != x.shape()) return false;
    const Val source = operand.operand(0);
    return source.is(op::conv) || source.is(op::matmul) || source.is(op::block_matmul) ||
           is_kind(source, OpKind::elementwise);
  });
  if (lead == operands.end()) return {};
  const Val source = lead->operand(0);
  if (source.rank() == 0) return {};
  const auto spans_rows = [&](Val other) {
    return other.count() == 1 || (is_row(other) && other.dim(-1) == source.dim(-1));
  };
  const auto is_same_reshape = [&](Val other) {
    // block_matmul takes only matrices, so a residual must take that shape too.
    return other.shape() == x.shape() &&
           (source.is(op::block_matmul) || (other.is(op::reshape) && other.operand(0).shape() == source.shape()));
  };
  if (!std::ranges::all_of(operands, [&](Val other) {
        return is_same_reshape(other) || (other.is(op::constant) && spans_rows(other));
      })) {
    return {};
  }
  for (Val& operand : operands)
    operand = is_same_reshape(operand) ? reshape(operand, source.shape()) : with_rank(flatten(operand), source.rank());
  return reshape(with_operands(x, operands), x.shape());
}

/// A reshape of an image's channels alone, as in a channel shuffle, can be done channels-last.
Val transpose_past_channel_reshape(Val x) {
  if (!x.is(op::reshape) || !x.operand(0).is(op::transpose) || std::min(x.rank(), x.operand(0).rank()) < 4) return {};
  const Val before = x.operand(0);
  const Ints& perm = perm_of(before);
  const auto is_kept = [&](int64_t axis) { return x.dim(axis) == before.dim(axis); };
  if (perm[0] != 0 || perm.end()[-2] != 1 || perm.back() != 2 || !is_kept(0) || !is_kept(-2) || !is_kept(-1)) return {};
  const auto to_channels_last = [](int64_t rank) {
    Ints order = axis_range(0, rank);
    std::rotate(order.begin() + 1, order.end() - 2, order.end());
    return order;
  };
  const Val source = transpose(before.operand(0), permuted(perm, to_channels_last(before.rank())));
  const Ints order = to_channels_last(x.rank());
  return transpose(reshape(source, permuted(x.shape(), order)), inverse(order));
}

/// Then each part's last kernel does the work, and writes the result into the concat.
Val elementwise_before_concat(Val x) {
  constexpr int64_t kLeastElements = 4096;
  if (!is_kind(x, OpKind::elementwise) || !x.operand(0).is(op::concat) || !x.operand(0).has_one_use()) return {};
  const Val whole = x.operand(0);
  const int64_t axis = whole.node().integer("axis");
  const auto is_constant = [](Val each) { return each.is(op::constant); };
  const auto has_fixed_length = [&](Val part) { return part.dim(axis).is_static(); };
  Vals operands = x.operands();
  Vals parts = whole.operands();
  if (whole.shape() != x.shape() || x.count().bounds().max < kLeastElements * std::ssize(parts) ||
      !std::all_of(operands.begin() + 1, operands.end(), is_constant) || !std::ranges::all_of(parts, has_fixed_length))
    return {};
  Dim start;
  for (Val& part : parts) {
    for (size_t i = 1; i < operands.size(); ++i) {
      const Val all = with_rank(x.operand(i), x.rank());
      operands[i] = all.dim(axis) == 1 ? all : slice(all, axis, start, part.dim(axis));
    }
    start += part.dim(axis);
    operands[0] = part;
    part = with_operands(x, operands);
  }
  return concat(parts, axis);
}

}  // namespace

Rule channel_reshape_rule() { return {"transpose-past-channel-reshape", transpose_past_channel_reshape}; }

Rule concat_rule() { return {"elementwise-before-concat", elementwise_before_concat}; }

Rules layout_rules() {
  return {
      {"transpose-past-elementwise", transpose_past_elementwise},
      {"transpose-past-concat", transpose_past_concat},
      {"transpose-past-axis-op", transpose_past_axis_op},
      {"reshape-past-elementwise", reshape_past_elementwise},
  };
}

}  // namespace ingot

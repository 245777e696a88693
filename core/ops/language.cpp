#include "core/ops/language.h"

#include <cmath>
#include <utility>

#include "core/ir/fold.h"
#include "core/support/blocks.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

void require_type(const Type& type, DType dtype, int64_t rank) {
  if (type.dtype != dtype || type.rank() != rank)
    invalid("expected {} of rank {}, found {}", name_of(dtype), rank, type.text());
}

int64_t depth_of(const Node& node, const Type& blocks) {
  require_type(blocks, DType::u8, 2);
  return weights_in(format_of(node), blocks.shape[1].value());
}

Types infer_block_matmul(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  require_type(x, DType::f32, 2);
  constraints.equal(x.shape[1], depth_of(node, node.input_type(1)), "the sizes of the input and of the weights' rows");
  return {{DType::f32, {x.shape[0], node.input_type(1).shape[0]}}};
}

Types infer_expert_matmul(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  const Type& blocks = node.input_type(1);
  require_type(x, DType::f32, 2);
  require_type(blocks, DType::u8, 3);
  require_type(node.input_type(2), DType::i64, 1);
  constraints.equal(x.shape[1], weights_in(format_of(node), blocks.shape[2].value()),
                    "the sizes of the input and of the weights' rows");
  constraints.equal(x.shape[0], node.input_type(2).shape[0], "the numbers of rows and of their experts");
  return {{DType::f32, {x.shape[0], blocks.shape[1]}}};
}

Tensor evaluate_block_matmul(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const Tensor& blocks = e.inputs[1];
  const bool has_experts = e.inputs.size() > 2;
  const int64_t columns = result.shape()[1];
  std::vector<float> weights(e.inputs[0].shape()[1]);
  for (int64_t column = 0; column < columns; ++column) {
    const auto* x = e.inputs[0].data<float>();
    for (int64_t row = 0, decoded = -1; row < result.shape()[0]; ++row) {
      const int64_t expert = has_experts ? e.inputs[2].integer(row) : 0;
      if (has_experts && (expert < 0 || expert >= blocks.shape()[0])) invalid("an index is out of range");
      if (std::exchange(decoded, expert) != expert) {
        decode_blocks(format_of(e.node), blocks.data<uint8_t>() + (expert * columns + column) * blocks.shape().back(),
                      std::ssize(weights), weights.data());
      }
      double sum = 0;
      for (const double weight : weights) sum += weight * *x++;
      result.set_real(row * columns + column, sum);
    }
  }
  return result;
}

Types infer_block_gather(const Node& node, Constraints&) {
  require_type(node.input_type(1), DType::i64, 1);
  return {{DType::f32, {node.input_type(1).shape[0], depth_of(node, node.input_type(0))}}};
}

Tensor evaluate_block_gather(const Evaluation& e) {
  Tensor result = e.zeroed_output();
  const Ints& table = e.inputs[0].shape();
  const int64_t depth = result.shape()[1];
  float* next = result.mutable_data<float>();
  for (const int64_t index : e.inputs[1].integers()) {
    if (index < -table[0] || index >= table[0]) invalid("an index is out of range");
    decode_blocks(format_of(e.node), e.inputs[0].data<uint8_t>() + (index + table[0]) % table[0] * table[1], depth,
                  next);
    next += depth;
  }
  return result;
}

Types infer_rope(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  const Type& angles = node.input_type(1);
  require_type(x, DType::f32, 3);
  require_type(angles, DType::f32, 2);
  if (node.input_type(2) != angles)
    invalid("the cosines are {}, and the sines {}", angles.text(), node.input_type(2).text());
  constraints.equal(x.shape[0], angles.shape[0], "the numbers of tokens and of their angles");
  constraints.at_most(angles.shape[1] * 2, x.shape[2], "the rotated part is longer than a head");
  return {x};
}

Val decompose_rope(const Node&, const Vals& in) {
  const Dim half = in[1].dim(1);
  const Val first = slice(in[0], 2, 0, half);
  const Val second = slice(in[0], 2, half, half);
  const Val cosines = unsqueeze(in[1], 1);
  const Val sines = unsqueeze(in[2], 1);
  Vals parts{first * cosines - second * sines, second * cosines + first * sines};
  if (const Dim rest = in[0].dim(2) - half * 2; rest != 0) parts.push_back(slice(in[0], 2, half * 2, rest));
  return concat(parts, 2);
}

Types infer_causal_attention(const Node& node, Constraints& constraints) {
  const DType stored = node.input_type(1).dtype == DType::f16 ? DType::f16 : DType::f32;
  for (size_t i = 0; i < 3; ++i) require_type(node.input_type(i), i == 0 ? DType::f32 : stored, 3);
  const Shape& q = node.input_type(0).shape;
  const Shape& k = node.input_type(1).shape;
  const Shape& v = node.input_type(2).shape;
  constraints.at_most(q[0], k[0], "there are more queries than keys");
  constraints.equal(q[2], k[2], "the depths of queries and keys");
  for (size_t axis = 0; axis < 2; ++axis) constraints.equal(k[axis], v[axis], "the sizes of keys and values");
  if (k[1].value() < 1 || q[1].value() % k[1].value() != 0)
    invalid("{} query heads cannot share {} key heads", q[1].text(), k[1].text());
  if (node.integer("window") < 1) invalid("the window must hold a token");
  if (node.inputs.size() > 3 && node.input_type(3) != Type{DType::f32, {q[1]}})
    invalid("expected a sink for each of {} heads, found {}", q[1].text(), node.input_type(3).text());
  return {{DType::f32, {q[0], q[1], v[2]}}};
}

/// For what attention() lacks. All are [1, heads, length, depth].
Val capped_attention(const Node& node, Val q, Val k, Val v, Val mask, Val sinks) {
  const Shape grouped{k.dim(1), floor_div(q.dim(1), k.dim(1)) * q.dim(2), q.dim(3)};
  Val scores = matmul(reshape(q, grouped), transpose(squeeze(k, 0), {0, 2, 1})) * node.real("scale");
  if (const double cap = node.real("cap"); cap != 0) scores = tanh(scores / cap) * cap;
  scores = reshape(scores, {q.dim(1), q.dim(2), k.dim(2)}) + mask;
  if (sinks) scores = concat({scores, broadcast(along_axis(sinks, 0, 3), {q.dim(1), q.dim(2), 1})}, 2);
  const Val weights = reshape(slice(softmax(scores), 2, 0, k.dim(2)), {grouped[0], grouped[1], k.dim(2)});
  return reshape(matmul(weights, squeeze(v, 0)), {1, q.dim(1), q.dim(2), v.dim(3)});
}

Val decompose_causal_attention(const Node& node, const Vals& in) {
  Builder& builder = in[0].builder();
  const Val positions = iota(builder, in[1].dim(0));
  const Val age =
      unsqueeze(slice(positions, 0, in[1].dim(0) - in[0].dim(0), in[0].dim(0)), 1) - unsqueeze(positions, 0);
  const Val visible = less_equal(0, age) & less(age, static_cast<double>(node.integer("window")));
  Val mask = select(visible, builder.scalar(DType::f32, 0), -INFINITY);
  if (const std::optional<Tensor> known = evaluate_constant(mask)) mask = builder.constant(*known);
  const auto by_head = [&](size_t i) { return transpose(unsqueeze(cast(in[i], DType::f32), 0), {0, 2, 1, 3}); };
  const Vals heads{by_head(0), by_head(1), by_head(2)};
  const Val mixed = in.size() > 3 || node.real("cap") != 0
                        ? capped_attention(node, heads[0], heads[1], heads[2], mask, in.size() > 3 ? in[3] : Val())
                        : attention(heads[0], heads[1], heads[2], mask, node.real("scale"));
  return squeeze(transpose(mixed, {0, 2, 1, 3}), 0);
}

}  // namespace

namespace op {

const OpDef block_matmul{.name = "block_matmul",
                         .min_inputs = 2,
                         .attributes = {"format", "exact"},
                         .infer = infer_block_matmul,
                         .evaluate = evaluate_block_matmul};
const OpDef block_gather{.name = "block_gather",
                         .min_inputs = 2,
                         .attributes = {"format"},
                         .infer = infer_block_gather,
                         .evaluate = evaluate_block_gather};
const OpDef rope{.name = "rope", .min_inputs = 3, .infer = infer_rope, .decompose = decompose_rope};
const OpDef expert_matmul{.name = "expert_matmul",
                          .min_inputs = 3,
                          .attributes = {"format"},
                          .infer = infer_expert_matmul,
                          .evaluate = evaluate_block_matmul};
const OpDef causal_attention{.name = "causal_attention",
                             .min_inputs = 3,
                             .max_inputs = 4,
                             .attributes = {"scale", "window", "cap"},
                             .infer = infer_causal_attention,
                             .decompose = decompose_causal_attention};

}  // namespace op

BlockFormat format_of(const Node& node) { return block_format_named(node.text("format")); }

Val block_matmul(Val x, Val blocks, BlockFormat format, bool is_exact) {
  return x.builder().emit(op::block_matmul, {x, blocks},
                          {{"format", std::string(info(format).name)}, {"exact", int64_t{is_exact}}});
}

Val block_gather(Val blocks, Val indices, BlockFormat format) {
  return blocks.builder().emit(op::block_gather, {blocks, indices}, {{"format", std::string(info(format).name)}});
}

Val rope(Val x, Val cosines, Val sines) { return x.builder().emit(op::rope, {x, cosines, sines}); }

Val expert_matmul(Val x, Val blocks, Val experts, BlockFormat format) {
  return x.builder().emit(op::expert_matmul, {x, blocks, experts}, {{"format", std::string(info(format).name)}});
}

Val causal_attention(Val q, Val k, Val v, const Causal& style) {
  return q.builder().emit(op::causal_attention, style.sinks ? Vals{q, k, v, style.sinks} : Vals{q, k, v},
                          {{"scale", style.scale}, {"window", style.window}, {"cap", style.cap}});
}

}  // namespace ingot

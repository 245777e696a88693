#include "backends/cpu/plan/block_packing.h"
#include "backends/cpu/plan/planner.h"
#include "core/ops/language.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

/// Each block of rows decodes the weights again, so blocks are long; but their sums should stay near the L1 cache.
constexpr int64_t kMostBlockRows = 132;

View rounded_rows(Planner& planner, const Value* x, BlockFormat format) {
  const BlockInfo& kind = info(format);
  return planner.prepared(x, fmt::format("rounded {} {} {}", kind.group, kind.offset, kind.has_minimum), [&] {
    const View input = planner.dense(x);
    const RoundRowsParams<Dim> p{
        .format = static_cast<int64_t>(format), .rows = input.shape[0], .depth = input.shape[1]};
    View rounded = planner.plan.allocate({DType::i8, {p.footprint()[0]}});
    planner.plan.call(p, {rounded, input});
    return rounded;
  });
}

void lower_block_matmul(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  const BlockFormat format = format_of(node);
  const Shape& x = node.input_type(0).shape;
  const bool is_exact = node.is(op::block_matmul) && node.integer("exact") != 0;
  if (is_exact && !info(format).can_be_exact()) unsupported("the CPU has no exact product with {}", info(format).name);
  View input = is_exact || info(format).is_float() ? planner.dense(node.inputs[0])
                                                   : rounded_rows(planner, node.inputs[0], format);
  if (planner.plan.is_weight(input)) input = planner.copy_of(input);
  const View weights = packed_blocks(planner, node.inputs[1], format);
  const bool has_experts = node.is(op::expert_matmul);
  const View choices = has_experts ? planner.dense(node.inputs[2]) : View();
  const View result = planner.result_of(*chain.back());
  const ProgramViews program = build_program(planner, chain.subspan(1), result, node.output());
  for (size_t i = 1; i < program.streams.size(); ++i) planner.plan.allow_in_place(result, program.streams[i]);
  const Dim even_rows = round_up(ceil_div(x[0], max(ceil_div(x[0], kMostBlockRows), 1)), kMaxTileRows);
  const BlockProductParams<Dim> p{.format = static_cast<int64_t>(format),
                                  .rows = x[0],
                                  .depth = x[1],
                                  .columns = result.shape[1],
                                  .block_rows = max(min(even_rows, kMostBlockRows), 1),
                                  .experts = has_experts ? node.input_type(1).shape[0] : 0,
                                  .is_exact = is_exact};
  if (has_experts && p.experts == 0) invalid("it has no experts");
  const Slot operations = planner.plan.slot(p.rows * p.depth * p.columns * 2);
  planner.plan.call(p, {input, weights, choices}, program).operations = operations;
}

void lower_block_gather(Planner& planner, const Node& node) {
  const View weights = packed_blocks(planner, node.inputs[0], format_of(node));
  const View indices = planner.dense(node.inputs[1]);
  const Shape& shape = node.type().shape;
  planner.plan.call(BlockGatherParams<Dim>{.format = static_cast<int64_t>(format_of(node)),
                                           .count = shape[0],
                                           .depth = shape[1],
                                           .columns = node.input_type(0).shape[0]},
                    {planner.result_of(node), weights, indices});
}

void lower_rope(Planner& planner, const Node& node) {
  const std::vector<View> operands = planner.dense_operands(node);
  const Shape& shape = node.type().shape;
  const Dim half = node.input_type(1).shape[1];
  planner.plan.allow_in_place(operands[0], operands[1]);
  planner.plan.call(RopeParams<Dim>{.tokens = shape[0], .heads = shape[1], .half = half, .rest = shape[2] - half * 2},
                    operands);
}

}  // namespace

bool lower_language(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  if (node.is(op::block_matmul) || node.is(op::expert_matmul)) {
    lower_block_matmul(planner, chain);
  } else if (node.is(op::block_gather)) {
    lower_block_gather(planner, node);
  } else if (node.is(op::rope)) {
    lower_rope(planner, node);
  } else {
    return false;
  }
  return true;
}

}  // namespace ingot::cpu

// Recognizes rotary position embedding as Hugging Face's models write it: x × cos + rotate_half(x) × sin.
#include <algorithm>

#include "core/ops/language.h"
#include "core/passes/passes.h"

namespace ingot {
namespace {

Val before_broadcast(Val x) { return x.is(op::broadcast) ? x.operand(0) : x; }

bool is_half_of(Val part, Val x, const Dim& start) {
  return part.is(op::slice) && part.operand(0) == x && part.node().integer("axis") == x.rank() - 1 &&
         part.node().integer("step") == 1 && part.node().dims("start")[0] == start && part.dim(-1) * 2 == x.dim(-1);
}

bool is_half_turn_of(Val turned, Val x) {
  return turned.is(op::concat) && turned.operands().size() == 2 && turned.node().integer("axis") == x.rank() - 1 &&
         turned.operand(0).is(op::neg) && is_half_of(turned.operand(1), x, 0) &&
         is_half_of(turned.operand(0).operand(0), x, turned.operand(1).dim(-1));
}

bool has_equal_halves(const Tensor& table) {
  const std::string_view bytes = table.bytes();
  const size_t half = table.shape().back() / 2 * size_of(table.dtype());
  for (size_t row = 0; row < bytes.size(); row += 2 * half) {
    if (bytes.substr(row, half) != bytes.substr(row + half, half)) return false;
  }
  return true;
}

/// Whether the second half of each row is known to repeat the first.
bool is_doubled(Val x, int depth = 12) {
  if (depth == 0 || x.value()->producer == nullptr || x.rank() == 0) return false;
  if (x.is(op::constant)) return has_equal_halves(x.binding()->load());
  const auto keeps_rows = [&](Val source) {
    return source.rank() > 0 && source.dim(-1) == x.dim(-1) && is_doubled(source, depth - 1);
  };
  if (x.is(op::concat)) return x.node().integer("axis") == x.rank() - 1 && x.operands() == Vals(2, x.operand(0));
  if (x.node().op->kind == OpKind::elementwise)
    return std::ranges::all_of(x.operands(), [&](Val each) { return each.dim(-1) == 1 || keeps_rows(each); });
  const bool moves_rows = x.is(op::reshape) || x.is(op::broadcast) ||
                          (x.is(op::transpose) && x.node().ints("perm").back() == x.rank() - 1) ||
                          ((x.is(op::gather) || x.is(op::slice)) && x.node().integer("axis") < x.operand(0).rank() - 1);
  return moves_rows && keeps_rows(x.operand(0));
}

Val find_rope(Val x) {
  if (!x.is(op::add) || x.dtype() != DType::f32 || x.rank() < 3 || !x.dim(-1).is_static() || x.dim(-1) == 0) return {};
  const Val plain = x.operand(0);
  const Val turned = x.operand(1);
  if (!plain.is(op::mul) || !turned.is(op::mul) || plain.operand(0).shape() != x.shape() ||
      !is_half_turn_of(before_broadcast(turned.operand(0)), before_broadcast(plain.operand(0))) ||
      before_broadcast(plain.operand(0)).dim(-1) != x.dim(-1))
    return {};
  Vals tables{plain.operand(1), turned.operand(1)};
  const auto serves_all_heads = [&](Val table) {
    return table.dim(-2) == 1 && table.dim(-1) == x.dim(-1) && is_doubled(table);
  };
  if (!std::ranges::all_of(tables, serves_all_heads)) return {};
  const Dim tokens = product(x.shape(), 0, x.rank() - 2);
  Shape halves = x.shape();
  halves.end()[-2] = 1;
  halves.back() = x.dim(-1).value() / 2;
  for (Val& table : tables)
    table = reshape(broadcast(slice(table, x.rank() - 1, 0, halves.back()), halves), {tokens, halves.back()});
  return reshape(rope(reshape(plain.operand(0), {tokens, x.dim(-2), x.dim(-1)}), tables[0], tables[1]), x.shape());
}

}  // namespace

Rule rope_rule() { return {"rope", find_rope}; }

}  // namespace ingot

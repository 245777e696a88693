#include "backends/cpu/plan/scratch.h"

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/kernel_info.h"
#include "core/base/error.h"
#include "core/ir/dim_bounds.h"

namespace ingot::cpu {
namespace {

Interval bounds_of(Size::Kind operation, Interval a, Interval b) {
  switch (operation) {
    case Size::Kind::add: return a + b;
    case Size::Kind::mul: return a * b;
    case Size::Kind::floor_div: return quotient_bounds(a, b);
    case Size::Kind::min: return {min(a.min, b.min), min(a.max, b.max)};
    case Size::Kind::broadcast: return {min(a.min, b.min), max(a.max, b.max)};
    default: return {max(a.min, b.min), max(a.max, b.max)};
  }
}

/// For one call, given the upper bound of each of its fields. INT64_MAX if that overflows.
int64_t most_call_bytes(Kernel kernel, Ints upper_bounds) {
  for (int64_t& bound : upper_bounds) bound = max(bound, 0);  // a call with a negative field never runs
  try {
    return round_up(Dim(info(kernel).scratch(upper_bounds)), kScratchAlignment).value();
  } catch (const Error&) {
    return INT64_MAX;
  }
}

}  // namespace

int64_t most_scratch_bytes(const Plan& plan) {
  const Ints upper_bounds = upper_bounds_of_sizes(plan);
  int64_t bytes = 0;
  const auto own_bytes = [&](const Instruction& call) {
    return most_call_bytes(call.kernel, field_values(call, upper_bounds.data()));
  };
  for (int64_t index = 0; index < std::ssize(plan.instructions); ++index) {
    const Instruction& each = plan.instructions[index];
    if (each.action == Action::call) bytes = max(bytes, own_bytes(each));
    if (each.action != Action::chain) continue;
    int64_t total = 0;
    for (const Instruction& stage : stages_of(plan, index)) total = max(total, min(own_bytes(stage), INT64_MAX / 2));
    for (size_t i = kFirstWindowParam; i < each.params.size(); ++i) total += upper_bounds[each.params[i]];
    bytes = max(bytes, total);
  }
  return bytes;
}

Ints upper_bounds_of_sizes(const Plan& plan) {
  std::vector<Interval> bounds(plan.sizes.size());
  for (const SymbolInfo& symbol : plan.symbols) bounds[symbol.slot] = {symbol.min, symbol.max};
  Ints upper_bounds(bounds.size());
  for (size_t slot = 0; slot < bounds.size(); ++slot) {
    const auto [kind, left, right] = plan.sizes[slot];
    if (kind == Size::Kind::constant) {
      bounds[slot] = {left, left};
    } else if (kind != Size::Kind::symbol) {
      bounds[slot] = bounds_of(kind, bounds[left], bounds[right]);
    }
    upper_bounds[slot] = bounds[slot].max;
  }
  return upper_bounds;
}

}  // namespace ingot::cpu

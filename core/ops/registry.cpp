#include <algorithm>

#include "core/ops/ops.h"

namespace ingot {

std::span<const OpDef* const> all_ops() {
#define INGOT_ADDRESS_OF(name) &op::name,
  static constexpr const OpDef* kOps[] = {&op::constant, &op::dims, &op::guard, INGOT_FOR_EACH_OP(INGOT_ADDRESS_OF)};
#undef INGOT_ADDRESS_OF
  return kOps;
}

const OpDef* find_op(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpDef::name);
  return found == all_ops().end() ? nullptr : *found;
}

bool takes_epilogue(const OpDef& op) {
  return &op == &op::conv || &op == &op::matmul || &op == &op::block_matmul || &op == &op::expert_matmul;
}

}  // namespace ingot

#include "core/passes/passes.h"

#include "core/eval/fold.h"

namespace ingot {
namespace {

Rules joined(Rules rules, const Rules& more) {
  rules.insert(rules.end(), more.begin(), more.end());
  return rules;
}

}  // namespace

Val fold_constant(Val x) {
  constexpr int64_t kMaxGrowth = 4;
  if (x.is(op::dequantize) || x.is(op::broadcast) || !is_static(x.shape())) return {};
  int64_t operand_elements = kSmallTensor;
  for (const Val operand : x.operands()) {
    if (!operand.is(op::constant)) return {};
    operand_elements += operand.count().value();
  }
  return x.count().value() <= kMaxGrowth * operand_elements ? fold_lazily(x.builder(), x.node()) : Val();
}

Pass rule_pass(std::string name, Rules rules) {
  rules.insert(rules.begin(), {"fold-constant", fold_constant});
  return {std::move(name), nullptr, std::move(rules)};
}

Pipeline common_pipeline() {
  return {
      rule_pass("fold-constants", {}),
      rule_pass("simplify", algebra_rules()),
      {"cse", eliminate_common_subexpressions},
      rule_pass("recognize", joined(algebra_rules(), recognition_rules())),
      rule_pass("channels-last", joined(algebra_rules(), layout_rules())),
      rule_pass("tidy-layout", joined(algebra_rules(), {{"transpose-as-reshape", transpose_as_reshape}})),
      {"cse", eliminate_common_subexpressions},
      rule_pass("fold-batch-norm", affine_rules()),
  };
}

}  // namespace ingot

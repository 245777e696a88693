#include "core/passes/passes.h"

#include "core/ir/fold.h"

namespace ingot {
namespace {

/// Replaces `x` with a constant that is computed only when it is read, unless computing it now is the cheaper way.
Val fold_lazily(Val x) {
  // Bounds the work, and the recursion, of loading one constant.
  constexpr int64_t kMaxPendingOps = 48;
  Builder& builder = x.builder();
  std::optional<Binding> binding = lazy_result(builder, x.node());
  if (!binding) return {};
  if (binding->pending_ops > kMaxPendingOps || x.count().value() <= kSmallTensor)
    return builder.constant(binding->load());
  if (x.is(op::transpose)) {
    binding->transposes = x.operand(0).binding();
    binding->perm = x.node().ints("perm");
  }
  return builder.constant(std::make_shared<Binding>(std::move(*binding)));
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
  return x.count().value() <= kMaxGrowth * operand_elements ? fold_lazily(x) : Val();
}

Rules joined(Rules rules, const Rules& more) {
  rules.insert(rules.end(), more.begin(), more.end());
  return rules;
}

Pass rule_pass(std::string name, Rules rules) {
  rules.insert(rules.begin(), {kFoldingRule, fold_constant});
  return {std::move(name), nullptr, std::move(rules)};
}

Pass required(Pass pass) {
  pass.is_required = true;
  return pass;
}

Pipeline common_pipeline() {
  return {
      required(rule_pass("fold-constants", {})),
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

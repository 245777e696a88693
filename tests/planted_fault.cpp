// Stands in for affine_rules() in ingot_faulty: see CMakeLists.txt.
#include "core/passes/passes.h"

namespace ingot {

Rules real_affine_rules() asm("__real__ZN5ingot12affine_rulesEv");
Rules faulty_affine_rules() asm("__wrap__ZN5ingot12affine_rulesEv");

namespace {

/// tanh(a + b) is not tanh(a) + tanh(b).
Val split_tanh(Val x) {
  if (!x.is(op::tanh) || !x.operand(0).is(op::add)) return {};
  return tanh(x.operand(0).operand(0)) + tanh(x.operand(0).operand(1));
}

/// The root of a square lacks its sign. This one fires only where nothing else reads the square, so it hides from
/// whoever makes every value an output.
Val cancel_root(Val x) {
  if (!x.is(op::sqrt) || !x.operand(0).is(op::mul) || !x.operand(0).has_one_use()) return {};
  return x.operand(0).operand(0) == x.operand(0).operand(1) ? x.operand(0).operand(0) : Val();
}

}  // namespace

Rules faulty_affine_rules() {
  Rules rules = real_affine_rules();
  rules.insert(rules.end(), {{"split-tanh", split_tanh}, {"cancel-root", cancel_root}});
  return rules;
}

}  // namespace ingot

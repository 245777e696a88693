#include "core/compiler/op_precisions.h"

#include <algorithm>

#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot::compiler {
namespace {

OpClass class_of(const Node& product) {
  if (!product.is(op::conv)) return OpClass::matmul;
  return product.integer("groups") > 1 && product.input_type(1).shape[3] == 1 ? OpClass::depthwise : OpClass::conv;
}

}  // namespace

void add_op_precisions(quant::Options& options, const OpPrecisions& chosen, const std::vector<Precision>& allowed,
                       Precision usual, const Module& module) {
  if (chosen.empty()) return;
  for (const auto& [kind, precision] : chosen) {
    if (std::ranges::count(allowed, precision) == 0)
      invalid("--op-precision {}={}: expected {} here", name_of(kind), name_of(precision),
              enumerated(names_of(allowed), "or"));
  }
  std::vector<quant::Override> rules;
  for (const auto& node : module.program->nodes) {
    if (!quant::has_float_weights(*node) || node->sources.empty()) continue;
    const auto own = chosen.find(class_of(*node));
    const Precision precision = own != chosen.end() ? own->second : usual;
    rules.push_back({.pattern = node->sources[0],
                     .weight_bits = precision == Precision::int4 ? 4 : 8,
                     .precise = precision == Precision::f32});
  }
  // The user's own overrides come later, and so win.
  options.overrides.insert(options.overrides.begin(), rules.begin(), rules.end());
}

}  // namespace ingot::compiler

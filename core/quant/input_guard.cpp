#include "core/quant/input_guard.h"

#include <fmt/core.h>

#include <cfloat>
#include <unordered_set>

#include "core/eval/value_ranges.h"
#include "core/ops/ops.h"
#include "core/passes/cloner.h"
#include "core/support/text.h"

namespace ingot::quant {

void guard_input(Val x, const std::string& name, const std::optional<Range>& calibrated) {
  std::string message = fmt::format("input {} holds NaN", display(name));
  Range allowed{-INFINITY, INFINITY};
  if (calibrated) {
    // A mask has no lower bound, which must not widen its upper limit.
    const Range finite{calibrated->low > -FLT_MAX ? calibrated->low : 0, calibrated->high};
    const double margin = std::max(finite.high - finite.low, finite.magnitude());
    allowed = {calibrated->low > -FLT_MAX ? calibrated->low - margin : -INFINITY, calibrated->high + margin};
    message += fmt::format(
        " or lies far outside {:.4g}..{:.4g}, the range that it was calibrated for; scale it as the samples were, or "
        "calibrate on samples like it",
        calibrated->low, calibrated->high);
  }
  require_within(cast(x, DType::f32), allowed.low, allowed.high, "outliers of " + name, message);
}

Module with_input_guards(const Module& module, const InputRanges& calibrated) {
  Cloner cloner(module);
  Vals inputs;
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    const std::string& name = module.input_names[i];
    inputs.push_back(cloner.builder().input(name, module.program->inputs[i].type));
    cloner.builder().sources = {name};
    if (i < calibrated.size() && calibrated[i]) guard_input(inputs[i], name, calibrated[i]);
  }
  cloner.walk(inputs, [&](const Node& node) { cloner.copy(node); });
  return cloner.finish();
}

bool is_quantity(const Graph& graph, const Value& input) {
  if (is_float(input.type.dtype)) return input.uses > 0;
  if (input.type.dtype == DType::boolean) return false;
  std::unordered_set<const Value*> derived{&input};
  for (const auto& node : graph.nodes) {
    const auto is_derived = [&](const Value* operand) { return derived.contains(operand); };
    if (!std::ranges::any_of(bounding_operands(*node), is_derived)) continue;
    if (is_float(node->type().dtype)) return true;
    derived.insert(node->output());
  }
  return false;
}

}  // namespace ingot::quant

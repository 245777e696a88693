#include "backends/tosa/narrowing.h"

#include "core/eval/value_ranges.h"

namespace ingot::tosa {
namespace {

using Values = std::unordered_set<const Value*>;

/// The tightest limit that is put on an i64 input. It still holds any count, mask or token id. Sums of such inputs fit
/// i32, and their squares do not.
constexpr double kLeastInputLimit = 1 << 20;
constexpr double kLargestExactInF32 = 1 << 24;

Obstacle obstacle_at(const Node& node, std::string reason) {
  return {node.sources.empty() ? Sources{std::string(node.op->name)} : node.sources, std::move(reason)};
}

/// Whether the node only selects or orders elements, so that saturating or rounding its operands does the same to its
/// result.
bool keeps_order(const Node& node) {
  return node.op->kind == OpKind::movement ||
         is_any(node, {&op::select, &op::min, &op::max, &op::reduce_min, &op::reduce_max});
}

bool is_lowered(const Node& node, const Constants& constants) {
  return node.outputs.size() == 1 && node.regions.empty() && !constants.has(node.output());
}

ValueRanges ranges_in(const Module& module) {
  return ValueRanges([&module](const Value* value) { return module.binding_of(value); });
}

/// The values from which only indices are computed. A valid index fits i32, and so comes out right modulo 2^32.
Values index_arithmetic(const Graph& graph) {
  Values others(graph.outputs.begin(), graph.outputs.end());
  Values indices;
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    const bool is_index = node.outputs.size() == 1 && !others.contains(node.output());
    if (is_index) indices.insert(node.output());
    const bool passes = is_index && (node.op->kind == OpKind::movement ||
                                     is_any(node, {&op::add, &op::sub, &op::mul, &op::neg, &op::select}));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!passes && !(node.is(op::gather) && i == 1)) others.insert(node.inputs[i]);
    }
  }
  return indices;
}

class IntegerCheck {
 public:
  IntegerCheck(const Module& module, const Constants& constants)
      : module_(module), constants_(constants), indices_(index_arithmetic(*module.program)) {}

  /// The nodes that may go wrong, when the `limited` inputs are within ±`limit` and other integers fit i32.
  [[nodiscard]] std::vector<const Node*> offenders(const Values& limited, double limit) const {
    const Graph& graph = *module_.program;
    ValueRanges ranges = ranges_in(module_);
    for (const Value& input : graph.inputs) {
      if (limited.contains(&input)) {
        ranges.assume(&input, {-limit, limit});
      } else if (input.type.dtype == DType::i64) {
        ranges.assume(&input, range_of(DType::i32));
      }
    }
    const auto is_large = [&](const Value* value) {
      return value->type.dtype == DType::i64 && !indices_.contains(value) &&
             !range_of(DType::i32).holds(ranges.at(value));
    };
    const Values outputs(graph.outputs.begin(), graph.outputs.end());
    std::vector<const Node*> found;
    for (const auto& node : graph.nodes) {
      if (!is_lowered(*node, constants_)) continue;
      // A value beyond i32 is stored saturated, which is still correct for clamping or comparing it.
      const auto large_operands = std::ranges::count_if(node->inputs, is_large);
      const bool reads_well =
          large_operands == 0 || keeps_order(*node) || (is_comparison(*node) && large_operands == 1);
      const bool saturates = keeps_order(*node) || (node->is(op::cast) && is_float(node->input_type(0).dtype));
      const bool gives_well = !is_large(node->output()) || (saturates && !outputs.contains(node->output()));
      if (!reads_well || !gives_well) found.push_back(node.get());
    }
    return found;
  }

  /// The inputs on which the ranges at these nodes depend, of types that a limit would narrow.
  [[nodiscard]] Values inputs_before(const std::vector<const Node*>& nodes) const {
    Values before;
    for (const Node* node : nodes) before.insert(node->inputs.begin(), node->inputs.end());
    const Graph& graph = *module_.program;
    for (size_t at = graph.nodes.size(); at-- > 0;) {
      const Node& node = *graph.nodes[at];
      if (node.outputs.size() != 1 || !before.contains(node.output())) continue;
      for (const Value* operand : bounding_operands(node)) before.insert(operand);
    }
    std::erase_if(before,
                  [](const Value* value) { return value->producer != nullptr || size_of(value->type.dtype) < 4; });
    return before;
  }

 private:
  const Module& module_;
  const Constants& constants_;
  const Values indices_;
};

bool is_exact_in_f32(const Tensor& tensor) {
  return std::ranges::all_of(tensor.reals(), [](double x) { return std::isnan(x) || static_cast<float>(x) == x; });
}

}  // namespace

IntegerNarrowing narrow_integers(const Module& module, const Constants& constants) {
  const IntegerCheck check(module, constants);
  IntegerNarrowing result{{}, quant::InputRanges(module.input_names.size())};
  std::vector<const Node*> offenders = check.offenders({}, 0);
  const Values limited = check.inputs_before(offenders);
  for (double limit = 0x1p30; !offenders.empty() && limit >= kLeastInputLimit; limit /= 2) {
    offenders = check.offenders(limited, limit - 1);
    for (size_t i = 0; i < result.valid_ranges.size(); ++i) {
      if (limited.contains(&module.program->inputs[i])) result.valid_ranges[i] = Range{1 - limit, limit - 1};
    }
  }
  // Only the first is reported, as the later ones mostly follow from it.
  if (!offenders.empty()) {
    result.obstacles.push_back(
        obstacle_at(*offenders[0],
                    "its i64 values may not fit i32, the widest that TOSA has; if they always do, add --narrow i64"));
  }
  return result;
}

std::vector<Obstacle> f64_obstacles(const Module& module, const Constants& constants) {
  const Graph& graph = *module.program;
  ValueRanges ranges = ranges_in(module);
  // The f64 values that the graph holds rounded to f32. It holds all other f64 values exactly.
  Values rounded;
  const auto is_rounded = [&](const Value* value) {
    if (value->type.dtype != DType::f64) return false;
    return constants.has(value) ? !is_exact_in_f32(constants.at(value))
                                : value->producer == nullptr || rounded.contains(value);
  };
  const Values outputs(graph.outputs.begin(), graph.outputs.end());
  const std::string reason = "it needs f64, and f32 is the widest that TOSA has; if that is enough, add --narrow f64";
  for (const auto& node : graph.nodes) {
    if (!is_lowered(*node, constants)) continue;
    const bool reads_rounded = std::ranges::any_of(node->inputs, is_rounded);
    const bool is_float_cast = node->is(op::cast) && is_float(node->type().dtype);
    const bool is_exact_op = keeps_order(*node) || is_any(*node, {&op::neg, &op::abs}) || is_float_cast;
    const bool scales = is_any(*node, {&op::mul, &op::div}) && constants.has(node->inputs[1]);
    if (reads_rounded && !is_exact_op && !scales) return {obstacle_at(*node, reason)};
    if (node->type().dtype != DType::f64) continue;
    if (!is_exact_op && node->op->kind != OpKind::elementwise) return {obstacle_at(*node, reason)};
    const bool widens_large_integers = is_float_cast && is_integer(node->input_type(0).dtype) &&
                                       ranges.at(node->inputs[0]).magnitude() > kLargestExactInF32;
    if (is_exact_op && !reads_rounded && !widens_large_integers) continue;
    if (outputs.contains(node->output())) return {obstacle_at(*node, reason)};
    rounded.insert(node->output());
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (outputs.contains(&graph.inputs[i]) && is_rounded(&graph.inputs[i])) return {{{module.input_names[i]}, reason}};
  }
  return {};
}

}  // namespace ingot::tosa

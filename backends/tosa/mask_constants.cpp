#include <algorithm>
#include <cfloat>
#include <cmath>

#include "backends/tosa/lowering.h"
#include "backends/tosa/masks.h"
#include "core/eval/value_ranges.h"
#include "core/passes/cloner.h"

namespace ingot::tosa {
namespace {

constexpr int kMaskDepth = 12;
/// No smaller constant is taken for a mask.
constexpr double kLeastMask = 1e3;
/// Between a mask and the other values lies at least this factor.
constexpr double kMaskGap = 16;

/// An operand in which a masked value counts for nothing, however far out it lies.
struct MaskedOperand {
  const Node* reader;
  size_t index;
  /// The least magnitude with which one of its huge constants arrives.
  double least_mask = INFINITY;
  /// Of the samples' values that are not masked, and whether any lay between those and the masked ones.
  Range ordinary = kEmptyRange;
  bool has_gap = true;

  [[nodiscard]] const Value* value() const { return reader->inputs[index]; }
  [[nodiscard]] bool is_for_softmax() const { return is_any(*reader, {&op::softmax, &op::attention}); }
  [[nodiscard]] bool seeks_least() const {
    return reader->is(op::reduce_min) || (reader->is(op::top_k) && reader->integer("largest") == 0);
  }
  [[nodiscard]] bool is_measured() const { return has_gap && ordinary != kEmptyRange; }

  void observe(const Tensor& tensor) {
    for (const double number : tensor.reals()) {
      if (std::fabs(number) < least_mask / kMaskGap) {
        ordinary = ordinary.joined({number, number});
      } else if (!std::isnan(number) && !((seeks_least() ? number : -number) >= least_mask / 2)) {
        has_gap = false;
      }
    }
  }
};

/// Whether `value` is computed the way flags usually are: from integers, or as 1 − mask.
bool looks_like_flags(const Value* value, const Constants& constants) {
  while (value->producer != nullptr && (value->producer->op->kind == OpKind::movement || value->producer->is(op::cast)))
    value = value->producer->inputs[0];
  const Node* difference = produced_by(value, op::sub);
  return !is_float(value->type.dtype) || (difference != nullptr && (constants.scalar(difference->inputs[0]) == 1 ||
                                                                    constants.scalar(difference->inputs[1]) == 1));
}

class MaskTamer {
 public:
  explicit MaskTamer(const Module& module) : module_(module), constants_(module), cloner_(module) {
    for_each_node(*module.program, [&](const Node& node) {
      const bool reads_scores =
          is_any(node, {&op::softmax, &op::reduce_max, &op::reduce_min, &op::max_pool, &op::top_k});
      if (!reads_scores && !(node.is(op::attention) && node.inputs.size() > 3)) return;
      MaskedOperand operand{&node, reads_scores ? 0U : 3U};
      if (find_masks(operand.value(), 1, operand, kMaskDepth)) operands_.push_back(operand);
    });
  }

  [[nodiscard]] bool has_masks() const { return !operands_.empty(); }

  void observe(const quant::Samples& samples, const quant::Host& host) {
    std::unordered_set<const Value*> visible;
    for (const Value& input : module_.program->inputs) visible.insert(&input);
    for (const auto& node : module_.program->nodes) visible.insert(node->output());
    std::vector<const Value*> values;
    for (const MaskedOperand& operand : operands_) values.push_back(operand.value());
    values.insert(values.end(), factors_.begin(), factors_.end());
    std::erase_if(values, [&](const Value* value) { return !visible.contains(value); });
    if (values.empty()) return;
    std::ranges::copy_if(factors_, std::inserter(flags_, flags_.end()),
                         [&](const Value* value) { return visible.contains(value); });

    const quant::Runner run = host.make_runner(with_outputs(module_, values));
    const auto is_flag = [](double number) { return number == 0 || std::fabs(number) == 1; };
    for (int64_t index = 0; index < samples.count; ++index) {
      const Tensors results = run(samples.load(index));
      for (size_t i = 0; i < values.size(); ++i) {
        if (flags_.contains(values[i]) && !std::ranges::all_of(results[i].reals(), is_flag)) flags_.erase(values[i]);
        for (MaskedOperand& operand : operands_) {
          if (operand.value() == values[i]) operand.observe(results[i]);
        }
      }
    }
  }

  Module tame() {
    cloner_.walk([&](const Node& node) {
      const auto operand = std::ranges::find(operands_, &node, &MaskedOperand::reader);
      if (operand == operands_.end()) return cloner_.copy(node);
      Vals inputs = cloner_[node.inputs];
      inputs[operand->index] = tamed_operand(*operand);
      cloner_.builder().sources = node.sources;
      cloner_.bind(node.output(), cloner_.builder().emit(*node.op, inputs, node.attributes));
    });
    return cloner_.finish();
  }

 private:
  /// The positive number by which the node only scales its first operand.
  [[nodiscard]] std::optional<double> scaling_of(const Node& node) const {
    const double number =
        is_any(node, {&op::mul, &op::div}) ? std::fabs(constants_.scalar(node.inputs[1]).value_or(0)) : 0;
    if (number == 0 || number >= kLeastMask) return std::nullopt;
    return node.is(op::mul) ? number : 1 / number;
  }

  [[nodiscard]] bool is_huge_product(const Node& node) const {
    return node.is(op::mul) && std::fabs(constants_.scalar(node.inputs[1]).value_or(0)) >= kLeastMask;
  }

  static bool passes_masks(const Node& node) {
    return node.op->kind == OpKind::movement ||
           is_any(node, {&op::add, &op::sub, &op::neg, &op::select, &op::min, &op::max, &op::cast});
  }

  /// `gain` is the factor between `value` and the operand.
  bool find_masks(const Value* value, double gain, MaskedOperand& operand, int depth) {
    if (!is_float(value->type.dtype)) return false;
    const Node* node = value->producer;
    if (constants_.has(value)) {
      const double largest = range_of(constants_.at(value)).magnitude();
      if (largest >= kLeastMask) operand.least_mask = std::min({operand.least_mask, largest * gain, double{FLT_MAX}});
      return largest >= kLeastMask;
    }
    if (node == nullptr || depth == 0) return false;
    if (const std::optional<double> scaling = scaling_of(*node))
      return find_masks(node->inputs[0], gain * *scaling, operand, depth - 1);
    if (is_huge_product(*node)) {
      factors_.insert(node->inputs[0]);
      return find_masks(node->inputs[1], gain, operand, depth - 1);
    }
    bool found = false;
    for (const Value* input : passes_masks(*node) ? node->inputs : decltype(node->inputs)())
      found = find_masks(input, gain, operand, depth - 1) || found;
    return found;
  }

  Val tamed_operand(const MaskedOperand& operand) {
    const Value* value = operand.value();
    if (operand.is_for_softmax()) {
      const bool has_large_scores = operand.is_measured() && operand.reader->is(op::softmax);
      return tamed(value, std::max(-kMasked, has_large_scores ? kMaskGap * operand.ordinary.magnitude() : 0),
                   kMaskDepth);
    }
    if (!operand.is_measured()) return operand.has_gap ? tamed(value, -kMasked, kMaskDepth) : cloner_[value];
    // A limit just beyond the other values keeps the masked ones out of the operand's range.
    const Range seen = operand.ordinary;
    const double margin = std::max({seen.high - seen.low, seen.magnitude(), double{FLT_MIN}});
    const Val x = tamed(value, 4 * margin, kMaskDepth);
    cloner_.builder().sources = operand.reader->sources;
    return operand.seeks_least() ? minimum(x, seen.high + margin / 2) : maximum(x, seen.low - margin / 2);
  }

  /// `value` with its huge constants cut to `level`, and infinite ones to twice that.
  Val tamed(const Value* value, double level, int depth) {
    const Val same = cloner_[value];
    const Node* node = value->producer;
    Builder& builder = cloner_.builder();
    const auto cut = [&](double number) {
      if (std::fabs(number) < kLeastMask) return number;
      return std::isinf(number) ? std::copysign(2 * level, number) : std::clamp(number, -level, level);
    };
    if (!is_float(value->type.dtype)) return same;
    if (constants_.has(value)) {
      const std::vector<double> given = constants_.at(value).reals();
      std::vector<double> numbers = given;
      std::ranges::transform(numbers, numbers.begin(), cut);
      return numbers == given ? same : builder.constant(Tensor::of_reals(same.dtype(), to_ints(same.shape()), numbers));
    }
    if (node == nullptr || depth == 0) return same;
    Vals operands = cloner_[node->inputs];
    if (const std::optional<double> scaling = scaling_of(*node)) {
      operands[0] = tamed(node->inputs[0], level / *scaling, depth - 1);
    } else if (is_huge_product(*node) &&
               (flags_.contains(node->inputs[0]) || looks_like_flags(node->inputs[0], constants_))) {
      operands[1] = tamed(node->inputs[1], level, depth - 1);
    } else if (passes_masks(*node)) {
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = tamed(node->inputs[i], level, depth - 1);
    }
    builder.sources = node->sources;
    return operands == cloner_[node->inputs] ? same : builder.emit(*node->op, operands, node->attributes);
  }

  const Module& module_;
  const Constants constants_;
  Cloner cloner_;
  std::vector<MaskedOperand> operands_;
  /// The values that a huge constant multiplies, and those of them that the samples show to be flags.
  std::unordered_set<const Value*> factors_, flags_;
};

}  // namespace

Module tame_masks(const Module& module, const quant::Samples& samples, const quant::Host& host) {
  MaskTamer tamer(module);
  if (!tamer.has_masks()) return module;
  if (samples.are_real()) tamer.observe(samples, host);
  return tamer.tame();
}

}  // namespace ingot::tosa

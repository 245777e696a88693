#include <algorithm>
#include <unordered_set>

#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/quant/calibration.h"
#include "core/support/fail.h"

namespace ingot::quant {
namespace {

Val rounded_to(Val x, const Grid& grid) {
  const Val scale = x.builder().scalar(DType::f32, grid.scale);
  const Val zero_point = x.builder().scalar(grid.dtype, static_cast<double>(grid.zero_point));
  return dequantize(quantize(x, scale, zero_point), scale, zero_point);
}

/// The weights and the bias, as operands of `product`.
Vals as_operands(Builder& builder, const Node& product, const IntegerWeights& weights) {
  const auto vector = [&](const std::vector<double>& values) {
    return builder.constant(Tensor::of_reals(DType::f32, {std::ssize(values)}, values));
  };
  const Tensor rows = weights.rows.viewed_as(DType::i8, weights.rows.shape());
  const bool is_conv = product.is(op::conv);
  const Val stored =
      builder.constant(is_conv ? rows.reshaped(to_ints(product.input_type(1).shape)) : rows.transposed(Ints{1, 0}));
  const Val scales = along_axis(vector(weights.scales), is_conv ? 0 : 1, stored.rank());
  return {dequantize(stored, scales, builder.scalar(DType::i8, 0)), vector(weights.bias)};
}

/// The values that are whole in memory anyway: those that products and pools read.
std::unordered_set<const Value*> stored_activations(const Module& module, const Options& options) {
  std::unordered_set<const Value*> stored;
  for (const auto& node : module.program->nodes) {
    const bool is_pool = node->is(op::avg_pool) || node->is(op::max_pool) ||
                         (node->is(op::reduce_mean) && node->type().rank() == 4 && node->ints("axes") == Ints{1, 2});
    const Override rule = options.override_for(node.get());
    if ((is_pool || has_float_weights(*node)) && !rule.precise && !rule.widens_result) stored.insert(node->inputs[0]);
  }
  std::erase_if(stored, [&](const Value* value) {
    return value->type.dtype != DType::f32 || produced_by(value, op::dequantize) != nullptr ||
           std::ranges::count(module.program->outputs, value) > 0;
  });
  return stored;
}

}  // namespace

QuantizedProducts quantize_products(const Module& original, const Samples& samples, const Host& host,
                                    const Options& options, bool saves_memory) {
  options.check_overrides(original);
  const Module module = balance_channels(original, samples, host, options);
  const Calibration calibration(module, samples, host, "calibrating", options.adapt_rounding);
  QuantizedProducts result{.reference = module};
  Cloner cloner(module);
  std::unordered_map<const Value*, Val> rounded;
  const auto grid_of = [&](const Value* value) {
    return Grid::covering(calibration.range(value, DType::u8, options), DType::u8);
  };
  const auto quantize_node = [&](const Node& node) {
    const Override rule = options.override_for(&node);
    const Statistics* seen = has_float_weights(node) ? calibration.find(node.inputs[0]) : nullptr;
    if (rule.is_on_host) invalid("--override NODE=host is for --emit firmware");
    const bool stays_float = rule.precise || rule.widens_result;
    if (seen == nullptr || stays_float || calibration.find(node.output()) == nullptr) return cloner.copy(node);
    const Value* input = node.inputs[0];
    const Grid grid = grid_of(input);
    if (!rounded.contains(input)) {
      rounded[input] = produced_by(input, op::dequantize) != nullptr ? cloner[input] : rounded_to(cloner[input], grid);
    }
    const auto constant = [&](size_t index) { return module.binding_of(node.inputs[index])->load(); };
    const IntegerWeights weights =
        quantize_weights(node, constant(1), node.inputs.size() > 2 ? constant(2).reals() : std::vector<double>(),
                         {rule.weight_bits.value_or(options.weight_bits), grid.scale,
                          options.correct_bias ? seen : nullptr, calibration.moments(node)});
    Vals operands = as_operands(cloner.builder(), node, weights);
    operands.insert(operands.begin(), rounded[input]);
    cloner.bind(node.output(), cloner.builder().emit(*node.op, operands, node.attributes));
    result.products.push_back(node.output());
  };
  const std::unordered_set<const Value*> stored =
      saves_memory ? stored_activations(module, options) : std::unordered_set<const Value*>();
  cloner.walk([&](const Node& node) {
    quantize_node(node);
    const Value* value = node.output();
    if (stored.contains(value) && calibration.find(value) != nullptr)
      cloner.bind(value, rounded[value] = rounded_to(cloner[value], grid_of(value)));
  });
  // Every product feeds an output, so finish() drops none of them as dead.
  std::vector<const Value*> counterparts;
  for (const Val product : cloner[result.products]) counterparts.push_back(product.value());
  result.module = cloner.finish();
  result.probes = with_outputs(result.module, counterparts);
  return result;
}

}  // namespace ingot::quant

// All channels of an activation share one scale, so a few channels with large values leave few levels for the rest.
// Dividing a channel by a factor, and multiplying the weights that read it by the same, evens the channels out at the
// cost of less even weights.
#include <algorithm>

#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/quant/calibration.h"

namespace ingot::quant {
namespace {

using Factors = std::vector<double>;
using Channels = std::vector<Statistics::Channel>;
using Readers = std::vector<const Node*>;

/// A channel that stayed near zero in the samples may be large on other inputs, so each channel's range counts as at
/// least this fraction of the widest.
constexpr double kNarrowestShare = 1.0 / 32, kNarrowestPartShare = 1e-6;
/// Rescaling risks clipping on such inputs, so it must remove at least this fraction of the noise.
constexpr double kLeastGain = 0.5;

/// The weights of a product, and which channel of its input each one reads.
struct Reader {
  Tensor rows;
  int64_t depth, rows_per_group;
  double levels;

  /// The expected squared error of its results, from rounding its input and its weights.
  [[nodiscard]] double noise(const Channels& channels, const Factors& factors, double input_step) const {
    const int64_t length = rows.shape()[1];
    double total = 0;
    for (int64_t row = 0; row < rows.shape()[0]; ++row) {
      const float* weights = rows.data<float>() + row * length;
      const int64_t first = row / rows_per_group * depth;
      double largest = 0;
      double weight_power = 0;
      double input_power = 0;
      for (int64_t tap = 0; tap < length; tap += depth) {
        for (int64_t k = 0; k < depth; ++k) {
          const double factor = factors[first + k];
          const double weight = weights[tap + k] * factor;
          largest = std::max(largest, std::fabs(weight));
          weight_power += weight * weight;
          input_power += channels[first + k].mean_square / (factor * factor);
        }
      }
      total += input_step * input_step * weight_power + largest * largest / (levels * levels) * input_power;
    }
    return total;
  }
};

Factors widths_of(const Channels& channels) {
  Factors widths;
  for (const auto& channel : channels) widths.push_back(Range{channel.low, channel.high}.magnitude());
  return widths;
}

/// For each channel of a concat, the widest range in its part.
Factors part_widths(const Channels& channels, const Node& concat) {
  Factors widths = widths_of(channels);
  std::span rest(widths);
  for (const Value* part : concat.inputs) {
    const std::span own = rest.first(part->type.shape.back().value());
    std::ranges::fill(own, std::ranges::max(own));
    rest = rest.subspan(own.size());
  }
  return widths;
}

/// Tries powers of the channels' ranges as factors. Empty if none reduces the noise enough. `concat` is the node that
/// joins the channels, if its parts are to be scaled as wholes.
Factors best_factors(const Channels& channels, const std::vector<Reader>& readers, const Node* concat) {
  const Factors widths = concat != nullptr ? part_widths(channels, *concat) : widths_of(channels);
  const double narrowest = concat != nullptr ? kNarrowestPartShare : kNarrowestShare;
  const double widest = std::ranges::max(widths);
  if (widest == 0 || !std::isfinite(widest)) return {};
  Factors best;
  double least = 0;
  // Higher powers would bring every channel to the edge of the range, where inputs beyond the samples are clipped.
  // The range of a whole part is as well known as that of any tensor.
  for (const double power : concat != nullptr ? Factors{0, 0.5, 1} : Factors{0, 0.25, 0.5}) {
    Factors factors;
    Range range;
    for (size_t c = 0; c < widths.size(); ++c) {
      factors.push_back(static_cast<float>(std::pow(std::max(widths[c] / widest, narrowest), power)));
      range = {std::min(range.low, channels[c].low / factors[c]), std::max(range.high, channels[c].high / factors[c])};
    }
    double noise = 0;
    for (const Reader& reader : readers) noise += reader.noise(channels, factors, (range.high - range.low) / 255);
    if (power == 0) {
      least = noise * (1 - kLeastGain);
    } else if (noise < least) {
      std::tie(best, least) = std::pair(factors, noise);
    }
  }
  return best;
}

bool is_norm(const Node& node) { return node.is(op::layer_norm) || node.is(op::rms_norm); }

/// The first node before `value` that is no ReLU or pool. Scaling its channels scales `value` by the same factors.
const Node* scaled_through(const Module& module, const Value* value) {
  for (const Node* node = value->producer; node != nullptr; node = node->inputs[0]->producer) {
    const BindingPtr floor = node->is(op::max) ? module.binding_of(node->inputs[1]) : nullptr;
    const bool is_relu = floor && product(floor->type.shape) == 1 && floor->load().real(0) == 0;
    if (!is_relu && !node->is(op::max_pool) && !node->is(op::avg_pool)) return node;
    if (node->inputs[0]->uses > 1) break;
  }
  return nullptr;
}

/// The conv or matmul that `value` comes from in that way.
const Node* scalable_producer(const Module& module, const Value* value) {
  const Node* node = scaled_through(module, value);
  return node != nullptr && has_float_weights(*node) ? node : nullptr;
}

/// The concat along the channels that `value` comes from, perhaps through pools and a ReLU.
const Node* joining_producer(const Module& module, const Value* value) {
  const Node* node = scaled_through(module, value);
  const bool joins = node != nullptr && node->is(op::concat) && node->integer("axis") == node->type().rank() - 1;
  const auto has_fixed_width = [](const Value* part) {
    return part->type.shape.back().is_static() && part->type.shape.back() != 0;
  };
  return joins && std::ranges::all_of(node->inputs, has_fixed_width) ? node : nullptr;
}

struct Plan {
  /// The factors for the convs and matmuls that read a rescaled value, and for those that produce one.
  std::unordered_map<const Node*, Factors> read, made;
  /// Rescaled values whose producer cannot absorb the factors, and that need an explicit division.
  std::unordered_map<const Value*, Val> divided;
};

Val vector_of(Builder& builder, const Factors& factors) {
  return builder.constant(Tensor::of_reals(DType::f32, {std::ssize(factors)}, factors));
}

Val with_input_factors(const Node& node, Val weights, const Factors& factors) {
  const Val vector = vector_of(weights.builder(), factors);
  if (node.is(op::matmul)) return weights * along_axis(vector, 0, 2);
  const int64_t groups = node.integer("groups");
  const Val grouped = reshape(weights, {groups, floor_div(weights.count(), weights.dim(3) * groups), weights.dim(3)});
  return reshape(grouped * reshape(vector, {groups, 1, weights.dim(3)}), weights.shape());
}

Module apply_plan(const Module& module, Plan plan) {
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  builder.on_emit = [](Val x) { return x.is(op::constant) ? Val() : fold_constant(x); };
  cloner.walk([&](const Node& node) {
    if (!plan.read.contains(&node) && !plan.made.contains(&node)) return cloner.copy(node);
    Vals operands = cloner[node.inputs];
    if (const auto read = plan.read.find(&node); read != plan.read.end()) {
      operands[1] = with_input_factors(node, operands[1], read->second);
      if (const auto divided = plan.divided.find(node.inputs[0]); divided != plan.divided.end()) {
        if (const Node* producer = node.inputs[0]->producer) builder.sources = producer->sources;
        if (!divided->second) divided->second = operands[0] * (1 / vector_of(builder, read->second));
        operands[0] = divided->second;
        builder.sources = node.sources;
      }
    }
    if (const auto made = plan.made.find(&node); made != plan.made.end() && node.is(op::concat)) {
      int64_t channel = 0;
      for (size_t i = 0; i < operands.size(); ++i) {
        if (made->second[channel] != 1) operands[i] = operands[i] * (1 / made->second[channel]);
        channel += operands[i].dim(-1).value();
      }
    } else if (made != plan.made.end()) {
      const Val factors = vector_of(builder, made->second);
      operands[1] = operands[1] / along_axis(factors, node.is(op::conv) ? 0 : 1, operands[1].rank());
      if (operands.size() > 2) operands[2] = operands[2] / factors;
    }
    cloner.bind(node.output(), builder.emit(*node.op, operands, node.attributes));
  });
  return cloner.finish();
}

}  // namespace

Module balance_channels(const Module& module, const Samples& samples, const Host& host, const Options& options) {
  std::unordered_map<const Value*, Readers> readers;
  for (const auto& node : module.program->nodes) {
    if (has_float_weights(*node)) readers[node->inputs[0]].push_back(node.get());
  }
  const auto equalized_by = [&](const Value* value) {
    if (!options.equalize || value->uses != std::ssize(readers.at(value))) return static_cast<const Node*>(nullptr);
    const Node* concat = joining_producer(module, value);
    return concat != nullptr ? concat : scalable_producer(module, value);
  };
  std::erase_if(readers, [&](const auto& entry) {
    const Node* producer = entry.first->producer;
    if (producer == nullptr || options.override_for(producer).range) return true;
    const bool is_smoothed = is_norm(*producer) || (producer->op->kind == OpKind::elementwise &&
                                                    !producer->is(op::dequantize) && entry.second[0]->is(op::matmul));
    return equalized_by(entry.first) == nullptr && !(options.smooth && is_smoothed);
  });
  // Synthetic samples say nothing about which channels have large values.
  if (readers.empty() || !samples.are_real()) return module;

  const Calibration calibration(module, samples, host, "balancing channels");
  Plan plan;
  for (const auto& [value, nodes] : readers) {
    const Statistics* seen = calibration.find(value);
    if (seen == nullptr || value->type.shape.back() != std::ssize(seen->channels())) continue;
    std::vector<Reader> weights;
    for (const Node* node : nodes) {
      const Tensor rows = weight_rows(*node, module.binding_of(node->inputs[1])->load());
      const int64_t groups = node->is(op::conv) ? node->integer("groups") : 1;
      const int bits = options.override_for(node).weight_bits.value_or(options.weight_bits);
      weights.push_back(
          {rows, value->type.shape.back().value() / groups, rows.shape()[0] / groups, std::ldexp(1, bits - 1) - 1});
    }
    const Node* producer = equalized_by(value);
    const Factors factors =
        best_factors(seen->channels(), weights, producer != nullptr && producer->is(op::concat) ? producer : nullptr);
    if (factors.empty()) continue;
    for (const Node* node : nodes) plan.read[node] = factors;
    if (producer != nullptr) {
      plan.made[producer] = factors;
    } else {
      plan.divided[value] = {};
    }
  }
  return apply_plan(module, std::move(plan));
}

}  // namespace ingot::quant

// Convolutions, matrix products, pools and attention in fixed point.
#include <algorithm>

#include "backends/tosa/integer_lowering.h"
#include "backends/tosa/prepare.h"
#include "core/support/fail.h"

namespace ingot::tosa {

namespace {

/// With at most this many rows, an NPU takes longer to fetch a product's weights than to multiply by them.
constexpr int64_t kFewRows = 4;

/// Where a channel's weights are nearly zero, a model's own scales can make its bias overflow the accumulator. Such a
/// channel gets coarser weights, which changes its result by a tiny fraction of that bias.
void make_room_for_bias(quant::IntegerWeights& weights, int64_t zero_point, double input_scale) {
  const int64_t length = weights.rows.shape()[1];
  for (int64_t output = 0; output < std::ssize(weights.scales); ++output) {
    const double excess = std::fabs(weights.bias[output]) / (input_scale * weights.scales[output] * 0x1p30);
    if (excess <= 1) continue;
    weights.scales[output] *= excess;
    for (int8_t& weight : std::span(weights.rows.mutable_data<int8_t>() + output * length, length)) {
      weight = static_cast<int8_t>(zero_point + std::llround(static_cast<double>(weight - zero_point) / excess));
    }
  }
}

}  // namespace

std::optional<quant::IntegerWeights> IntegerLowering::own_weights(const Node& node, int64_t& zero_point) {
  const Node* dequantize = produced_by(node.inputs[1], op::dequantize);
  if (dequantize == nullptr) return std::nullopt;
  const Tensor given = constants_.at(dequantize->inputs[0]);
  const Tensor scales = constants_.at(dequantize->inputs[1]);
  const Tensor zeros = constants_.at(dequantize->inputs[2]);
  const int64_t outputs = node.type().shape.back().value();
  const auto is_per_output = [&](const Tensor& x) { return x.count() == x.shape()[node.is(op::conv) ? 0 : 1]; };
  if (!is_integer(given.dtype()) || !is_per_output(scales) || !is_per_output(zeros)) return std::nullopt;

  const Tensor rows = node.is(op::conv) ? given : given.transposed(Ints{1, 0});
  const int64_t length = rows.count() / outputs;
  const Ints offsets = zeros.integers();
  // TOSA has one zero point for all channels, so per-channel zero points are subtracted from the weights here.
  const bool is_shared = info(given.dtype()).bits == 8 && offsets == Ints(offsets.size(), offsets[0]);
  zero_point = is_shared ? offsets[0] + stored_zero(given.dtype()) : 0;
  quant::IntegerWeights result{Tensor(DType::i8, {outputs, length})};
  Interval seen;
  for (int64_t output = 0; output < outputs; ++output) {
    result.scales.push_back(scales.real(output % scales.count()));
    for (int64_t i = output * length; i < (output + 1) * length; ++i) {
      const int64_t value = rows.integer(i) - offsets[output % zeros.count()] + zero_point;
      seen = {std::min(seen.min, value), std::max(seen.max, value)};
      result.rows.mutable_data<int8_t>()[i] = static_cast<int8_t>(value);
    }
  }
  if (seen.min < INT8_MIN || seen.max > INT8_MAX || std::ranges::min(result.scales) <= 0) return std::nullopt;
  // TOSA's 4-bit weights leave out −8.
  if (info(given.dtype()).bits <= 4 && seen.min >= -7 && seen.max <= 7 && builder_.target().has(kExtInt4)) {
    result.rows = result.rows.viewed_as(DType::i4, result.rows.shape());
  }
  return result;
}

double IntegerLowering::least_weight_scale(const Node& node) {
  const int64_t outputs = node.type().shape.back().value();
  const bool is_bound_by_weights = product(node.type().shape).value() <= kFewRows * outputs;
  if (!roles_.stores_narrow() || !is_bound_by_weights || options_.override_for(&node).weight_bits) return 0;
  const Value* result = roles_.rounded_as(node.output());
  const quant::Statistics* input = evidence_.statistics(node.inputs[0]);
  if (input == nullptr || stored_width(result) != DType::i8) return 0;
  const std::vector<quant::Statistics::Channel> channels = input->channels();
  double power = 0;
  for (const auto& channel : channels)
    power += (channel.mean_square - (options_.correct_bias ? channel.mean * channel.mean : 0)) /
             static_cast<double>(channels.size());
  const double length = static_cast<double>(product(node.input_type(1).shape).value()) / static_cast<double>(outputs);
  // At this step, plain rounding of the weights would add twice the noise that rounding the result does. Adaptive
  // rounding adds far less.
  return power > 0 ? grid_of(result, DType::i8).scale * std::sqrt(2 / (length * power)) : 0;
}

Fixed IntegerLowering::lower_weighted(const Node& node, const Fixed& x) {
  const int64_t outputs = node.type().shape.back().value();
  const bool has_known_bias = node.inputs.size() > 2 && constants_.has(node.inputs[2]);
  const std::vector<double> bias =
      has_known_bias ? constants_.at(node.inputs[2]).reals() : std::vector<double>(outputs);
  const bool is_16_bit = x.stored.dtype() == DType::i16;
  int64_t zero_point = 0;
  std::optional<quant::IntegerWeights> weights = own_weights(node, zero_point);
  if (weights) {
    weights->bias = bias;
    if (!is_16_bit) make_room_for_bias(*weights, zero_point, x.scale());
  } else {
    if (produced_by(node.inputs[1], op::dequantize) != nullptr) {
      warn({"weights-requantized",
            node.label() + " has quantized weights that TOSA cannot hold, so they were quantized again",
            "TOSA takes 8-bit weights with a scale for each output channel and one zero point"});
    }
    zero_point = 0;
    const int bits = options_.override_for(&node).weight_bits.value_or(options_.weight_bits);
    const quant::WeightRequest request{
        .bits = bits,
        .input_scale = is_16_bit ? x.scale() * 256 : x.scale(),
        .input = options_.correct_bias && evidence_.has_real_samples ? evidence_.statistics(node.inputs[0]) : nullptr,
        .moments = evidence_.moments(node),
        .least_scale = is_16_bit ? 0 : least_weight_scale(node)};
    weights = quant::quantize_weights(node, constants_.at(node.inputs[1]), bias, request);
  }
  const bool is_packed = weights->rows.dtype() == DType::i4 && builder_.target().has(kExtInt4) && !is_16_bit;
  const Tensor rows = weights->rows.viewed_as(is_packed ? DType::i4 : DType::i8, weights->rows.shape());

  Fixed result;
  Tensor stored_bias(sum_type(x.stored.dtype()), {outputs});
  const int64_t length = rows.shape()[1];
  for (int64_t output = 0; output < outputs; ++output) {
    int64_t weight_sum = 0;
    for (const int8_t weight : std::span(rows.data<int8_t>() + output * length, length))
      weight_sum += std::abs(weight - zero_point);
    const double scale = x.scale() * weights->scales[output];
    const double offset = std::nearbyint(weights->bias[output] / scale);
    const double bound = std::max(static_cast<double>(weight_sum) * x.bound() + std::fabs(offset), 1.0);
    if (!(bound < (is_16_bit ? 0x1p47 : 0x1p31)))
      unsupported("the sums of output channel {} could overflow the accumulator", output);
    stored_bias.set_real(output, offset);
    result.channels.push_back({scale, bound});
  }
  const Factor kernel{builder_.constant(node.is(op::conv) ? rows.reshaped(to_ints(node.input_type(1).shape)) : rows),
                      zero_point};
  const Ref offsets = builder_.constant(stored_bias);
  return result.with(node.is(op::conv) ? conv(x.factor(), kernel, offsets, window_of(node), node.integer("groups"))
                                       : fully_connected(x.factor(), kernel, offsets));
}

Fixed IntegerLowering::lower_product(const Node& node) {
  const Fixed x = narrow(node.inputs[0]);
  const bool has_weights = constants_.has(node.inputs[1]) && (node.is(op::conv) || node.input_type(1).rank() == 2);
  Fixed result;
  if (has_weights) {
    result = lower_weighted(node, x);
  } else if (node.is(op::matmul)) {
    result = matmul(x, narrow(node.inputs[1]));
  } else {
    const Fixed given = narrow(node.inputs[1]);
    const Fixed kernel = given.stored.dtype() == DType::i8 ? given : on_grid_of(node.inputs[1], DType::i8);
    const int64_t outputs = kernel.stored.dim(0);
    const int64_t taps = kernel.stored.count() / outputs;
    const double bound = x.bound() * kernel.bound() * static_cast<double>(taps);
    if (bound >= (x.stored.dtype() == DType::i16 ? 0x1p47 : 0x1p31))
      unsupported("its sums could overflow the accumulator");
    const Ref no_bias = builder_.constant(Tensor(sum_type(x.stored.dtype()), {outputs}));
    result = {conv(x.factor(), kernel.factor(), no_bias, window_of(node), node.integer("groups")),
              {{x.scale() * kernel.scale(), bound}}};
  }
  if (node.inputs.size() < 3 || (has_weights && constants_.has(node.inputs[2]))) return result;
  const Fixed bias = widen(raw(node.inputs[2]));
  return result + bias.with(reshape(bias.stored, row_shape(bias.stored.count(), result.stored.rank())));
}

Fixed IntegerLowering::lower_pool(const Node& node) {
  const Fixed x = narrow(node.inputs[0]);
  if (node.is(op::max_pool)) return x.with(max_pool(x.stored, node));
  const Ints kernel = kernel_of(node);
  const bool is_unpadded = window_of(node).pads == Shape(4, 0);
  if (is_unpadded && kernel == Ints{x.stored.dim(1), x.stored.dim(2)}) return mean(x, {1, 2});
  // An NPU runs a depthwise filter faster than a pool, and fuses the RESCALE after it.
  if (is_unpadded && are_fusable(x, x))
    return window_sums(x, kernel, window_of(node)) * (1 / static_cast<double>(kernel[0] * kernel[1]));
  if (has_average_operator(node, builder_.device())) return x.with(average_pool(x.factor(), node));
  return window_sums(x, kernel, window_of(node)) * window_shares(node);
}

Fixed IntegerLowering::lower_attention(const Node& node) {
  const Fixed queries = narrow(node.inputs[0]);
  const Fixed keys = narrow(node.inputs[1]);
  const Fixed values = narrow(node.inputs[2]);
  const Fixed scores = matmul(queries, keys.with(transpose(keys.stored, {0, 1, 3, 2}))) * node.real("scale");
  return attend(node.inputs.size() > 3 ? scores + raw(node.inputs[3]) : scores, values);
}

}  // namespace ingot::tosa

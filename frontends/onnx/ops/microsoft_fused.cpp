// The fusions that ONNX Runtime's optimizer writes. They are taken apart, and the passes fuse them again.
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

constexpr double kDefaultEpsilon = 1e-12;

Val activate(Call& c, Val x, const std::vector<double>& parameters) {
  const std::string name = c.text("activation", "");
  return name.empty() ? x : named_activation(name, x, [&, next = size_t{0}](double otherwise) mutable {
    return next < parameters.size() ? parameters[next++] : otherwise;
  });
}

Val fused_conv(Call& c) {
  const AttributeDef* parameters = c.attribute("activation_params");
  return activate(c, plus(c.as_operator("Conv", {c[0], c[1], c.optional(2)}), c.optional(3)),
                  parameters != nullptr ? parameters->reals : std::vector<double>());
}

Val fused_gemm(Call& c) {
  std::vector<double> parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (c.attribute(name) != nullptr) parameters.push_back(c.real(name));
  }
  return activate(c, c.as_operator("Gemm", {c[0], c[1], c.optional(2)}), parameters);
}

Val fused_matmul(Call& c) {
  const auto operand = [&](size_t index, const std::string& letter) {
    const Val x = c.flag("transBatch" + letter) ? move_axis(c[index], 0, -2) : c[index];
    return c.flag("trans" + letter) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  return numpy_matmul(operand(0, "A"), operand(1, "B")) * c.real("alpha", 1);
}

/// Outputs 1 and 2, the mean and the inverse deviation, are for training.
Items skip_norm(Call& c, bool centred) {
  if (c.wants(1) || c.wants(2)) unsupported("its mean and variance outputs are not supported");
  const Val sum = plus(c[0], c.optional(centred ? 4 : 3)) + c[1];
  const double epsilon = c.real("epsilon", kDefaultEpsilon);
  return {centred ? layer_norm(sum, epsilon, c[2], c.optional(3)) : rms_norm(sum, epsilon, c[2]), {}, {}, sum};
}

Items embed_layer_norm(Call& c) {
  const Val ids = c.ranked(0, 2);
  c.attribute("mask_index_type");
  Val sum = gather(c[2], ids, 0) + gather(c[3], c.has(8) ? c[8] : iota(c.builder, ids.dim(1)), 0);
  if (c.has(1)) sum = sum + gather(c[4], c[1], 0);
  const Val lengths = c.has(7) ? flatten(reduce(op::reduce_sum, cast(equal(c[7], 1), DType::i32), {1}))
                               : filled(c.builder, DType::i32, {ids.dim(0)}, 0);
  return {layer_norm(sum, c.real("epsilon", kDefaultEpsilon), c[5], c[6]), lengths, sum};
}

}  // namespace

Operators microsoft_fused_operators() {
  return {
      {"FusedConv", fused_conv},
      {"FusedGemm", fused_gemm},
      {"FusedMatMul", fused_matmul},
      {"Gelu", [](Call& c) { return apply(op::gelu, c[0]); }},
      {"BiasGelu", [](Call& c) { return apply(op::gelu, c[0] + c[1]); }},
      {"FastGelu", [](Call& c) { return apply(op::gelu_tanh, plus(c[0], c.optional(1))); }},
      {"QuickGelu", [](Call& c) { return c[0] * sigmoid(c[0] * c.real("alpha", 1.702)); }},
      {"SkipLayerNormalization", [](Call& c) { return skip_norm(c, true); }},
      {"SkipSimplifiedLayerNormalization", [](Call& c) { return skip_norm(c, false); }},
      {"EmbedLayerNormalization", embed_layer_norm},
  };
}

}  // namespace ingot::onnx_import

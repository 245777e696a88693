#pragma once

#include <map>

#include "backends/tosa/roles.h"

namespace ingot::tosa {

/// Calibration results, for values that the model's own quantization scales do not cover.
struct Evidence {
  /// The range that a grid of this type should cover.
  std::function<Range(const Value*, DType)> range;
  /// Null for a value that was not calibrated.
  std::function<const quant::Statistics*(const Value*)> statistics;
  bool has_real_samples = false;
};

/// Lowers floats to fixed point, for PRO-INT. A node's result stays at the width that it was computed in, and each
/// reader converts it to the width that it needs. So no value is rounded twice, and no RESCALE undoes another.
class IntegerLowering : public Lowering {
 public:
  IntegerLowering(const Module& module, const Target& target, const quant::Options& options, Evidence evidence);

 private:
  Ref lower_input(const Value* value, Port& port) override;
  Ref lower_output(const Value* value, Port& port) override;
  void lower(const Node& node) override;
  Ref probe(const Value* value, Port& port) override;

  // ---- integer_lowering.cpp: the forms of a value
  /// As it was computed, without rounding.
  Fixed raw(const Value* value);
  Fixed on_grid_of(const Value* value, DType dtype);
  /// In a type that a conv, matmul, pool or table can read.
  Fixed narrow(const Value* value);
  /// As an operand of arithmetic whose result has this `need`.
  Fixed operand(const Value* value, Need need);
  /// Saturated near its calibrated range. Multiplying values with loose bounds would leave few useful bits.
  Fixed tight(const Value* value);
  Grid grid_of(const Value* value, DType dtype);
  /// For an input that is both quantized and read as it is, where no samples tell its range.
  [[nodiscard]] std::optional<Grid> unclipped_grid(const Value* input) const;
  /// The input of wide integers that `cast` makes floats of, if neither samples nor the model's scales tell its range.
  [[nodiscard]] const Value* unscaled_integers(const Node& cast) const;
  /// The scale and zero point of a quantize or dequantize, if each is one constant.
  [[nodiscard]] std::optional<Grid> own_grid(const Node& node) const;
  /// The grid of the quantize that `value` reaches through data movement alone.
  [[nodiscard]] std::optional<Grid> given_grid(const Value* value) const;
  /// The range that the model's own scales give a value, as it was dequantized or is only quantized.
  [[nodiscard]] std::optional<Range> own_range(const Value* value) const;
  [[nodiscard]] std::optional<Range> dequantized_range(const Value* value) const;
  /// What a quantize or dequantize can stand for, if its parameters are constant and it has at most 16 bits.
  [[nodiscard]] std::optional<Range> span_of(const Node& node) const;

  Fixed lower_real(const Node& node);
  Ref lower_to_exact(const Node& node);
  Ref lower_quantize(const Node& node);
  Fixed lower_dequantize(const Node& node);
  Fixed lower_cast(const Node& node);
  Fixed lower_movement(const Node& node);
  Fixed lower_embedding(const Node& node);

  // ---- integer_arithmetic.cpp
  Fixed lower_table(const Value* value, const Value* variable);
  Fixed lower_clamp(const Value* value, const Value* source, Range bounds);
  Fixed lower_elementwise(const Node& node);
  Fixed lower_quotient(const Node& node);
  Fixed lower_reduction(const Node& node);
  Fixed lower_norm(const Node& node);

  // ---- integer_products.cpp
  Fixed lower_product(const Node& node);
  Fixed lower_weighted(const Node& node, const Fixed& x);
  std::optional<quant::IntegerWeights> own_weights(const Node& node, int64_t& zero_point);
  Fixed lower_pool(const Node& node);
  Fixed lower_attention(const Node& node);

  const quant::Options& options_;
  const Evidence evidence_;
  const Roles roles_;
  const DType activation_type_;
  std::unordered_map<const Value*, Fixed> reals_;
  std::map<std::pair<const Value*, DType>, Fixed> rounded_;
};

/// A vector along the last axis of a tensor of `rank`.
Ints row_shape(int64_t size, int64_t rank);

}  // namespace ingot::tosa

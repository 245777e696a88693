#pragma once

#include <map>

#include "backends/tosa/widths.h"
#include "core/quant/search.h"

namespace ingot::tosa {

/// Calibration results, for values that the model's own quantization scales do not cover.
struct Evidence {
  /// The range that a grid of this type should cover.
  std::function<Range(const Value*, DType)> range;
  /// Null for a value that was not calibrated.
  std::function<const quant::Statistics*(const Value*)> statistics;
  std::function<const quant::InputMoments*(const Node&)> moments;
  bool has_real_samples = false;
};

/// Lowers floats to fixed point, for PRO-INT. A node's result stays at the width that it was computed in, and each
/// reader converts it to the width that it needs. So no value is rounded twice, and no RESCALE undoes another.
class IntegerLowering : public Lowering {
 public:
  IntegerLowering(const Module& module, const Settings& settings, Evidence evidence);

  /// After run(): the values that it rounded to 8 bits on grids of its own choice.
  [[nodiscard]] const std::vector<quant::RoundedValue>& rounded_values() const { return rounded_values_; }

 private:
  Ref lower_input(const Value* value, Port& port) override;
  Ref lower_output(size_t index, Port& port) override;
  void lower(const Node& node) override;
  Ref probe(const Value* value, Port& port) override;

  // ---- integer_ports.cpp
  [[nodiscard]] Need need_of_output(size_t index) const;
  /// Whether it joins parts whose ranges are too far apart for one grid of 16 bits.
  [[nodiscard]] bool has_far_parts(const Value* value) const;
  /// The state that this is one end of.
  [[nodiscard]] std::optional<quant::State> state_of(const Value* value) const;
  /// The one grid of its two ends.
  Grid state_grid(quant::State state);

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
  /// The width in which it is stored, if it is not kept in 32 bits.
  [[nodiscard]] DType stored_width(const Value* value) const;
  /// Records that `value` is rounded to `grid`, and returns that.
  Grid noted(const Value* value, const Grid& grid);

  // ---- own_scales.cpp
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

  Ref lower_quantize(const Node& node);
  Fixed lower_dequantize(const Node& node);

  // ---- integer_lowering.cpp: nodes
  Fixed lower_real(const Node& node);
  Ref lower_to_exact(const Node& node);
  /// Whether the graph shows that it holds only whole numbers.
  [[nodiscard]] bool is_whole(const Value* value) const;
  Fixed lower_cast(const Node& node);
  /// The operands of a movement, on one grid that also holds `fill`.
  std::vector<Fixed> on_one_grid(const Node& node, double fill);
  Fixed lower_movement(const Node& node);
  Fixed lower_embedding(const Node& node);

  // ---- integer_arithmetic.cpp
  Fixed lower_table(const Value* value, const Value* variable);
  Fixed lower_clamp(const Value* value, const Value* source, Range bounds);
  Fixed lower_elementwise(const Node& node);
  /// For a device that stores narrow values. Nothing if it has no better form for this node.
  std::optional<Fixed> lower_narrow_elementwise(const Node& node);
  std::optional<Fixed> lower_channel_scaling(const Node& node);
  /// A min's or max's constant operand, whose values that limit nothing may be infinite.
  [[nodiscard]] Tensor finite_limits(const Node& node, const Value* limits, double reach) const;
  /// A residual connection's shortcut must go first. Vela schedules by operand order, and the other order overruns the
  /// Ethos-U85's SRAM.
  [[nodiscard]] bool has_shortcut_second(const Node& add) const {
    return roles_.depth(add.inputs[1]) < roles_.depth(add.inputs[0]);
  }
  Fixed lower_rounding(const Node& node);
  Fixed lower_quotient(const Node& node);
  Fixed lower_reduction(const Node& node);
  Fixed lower_norm(const Node& node);

  // ---- integer_products.cpp
  Fixed lower_product(const Node& node);
  Fixed lower_weighted(const Node& node, const Fixed& x);
  /// For a product whose time goes into fetching its weights: the step below which their precision would not show.
  double least_weight_scale(const Node& node);
  std::optional<quant::IntegerWeights> own_weights(const Node& node, int64_t& zero_point);
  Fixed lower_pool(const Node& node);
  Fixed lower_attention(const Node& node);

  const Settings& settings_;
  const quant::Options& options_;
  const Evidence evidence_;
  const bool is_quantized_;
  const Roles roles_;
  const Widths widths_;
  std::vector<quant::RoundedValue> rounded_values_;
  std::unordered_map<const Value*, Fixed> reals_;
  std::map<std::pair<const Value*, DType>, Fixed> rounded_;
};

Range finite_range(const Tensor& tensor);
/// Quantizers give no scale to an integer input such as an attention mask. Its magnitude is then limited to this.
inline constexpr double kSmallInteger = 255;
/// A vector along the last axis of a tensor of `rank`.
Ints row_shape(int64_t size, int64_t rank);

}  // namespace ingot::tosa

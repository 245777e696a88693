// The analysis that the integer lowering runs first: how each value is used, and how much precision it needs.
#pragma once

#include "backends/tosa/fixed.h"
#include "backends/tosa/lowering.h"
#include "core/eval/value_ranges.h"

namespace ingot::tosa {

/// How much precision a value's readers want of it.
enum class Need {
  none,     // never computed, as it is folded into a lookup table
  narrow,   // an ordinary activation of 8 or 16 bits
  wide,     // an output, or a value about to be scaled per channel: it is not narrowed
  precise,  // it feeds a norm, softmax or division: neither it nor its operands are narrowed
};

class Roles {
 public:
  Roles(const Module& module, const Constants& constants, const quant::Options& options, bool has_real_samples);

  [[nodiscard]] Need need(const Value* value) const;
  /// The length of the longest path from an input to `value`. Constants count as deepest.
  [[nodiscard]] int64_t depth(const Value* value) const;
  /// The later value that `value` reaches through data movement alone, and whose grid it can share; or else `value`.
  [[nodiscard]] const Value* grid_owner(const Value* value) const;
  /// The quantize that decides the grid of `value`, or null.
  [[nodiscard]] const Node* quantizer(const Value* value) const;
  /// The quantize nodes that read `value`, directly or through data movement.
  [[nodiscard]] std::vector<const Node*> quantizers(const Value* value) const;
  /// The same if nothing else reads it, and otherwise none.
  [[nodiscard]] std::vector<const Node*> only_quantizers(const Value* value) const;
  /// Whether every product reads dequantized values, so that the model has its own scales.
  [[nodiscard]] bool is_quantized() const { return is_quantized_; }
  /// Whether the model's own scales are all that there is to go by, as there are no real samples to calibrate on.
  [[nodiscard]] bool has_only_own_scales() const { return has_only_own_scales_; }
  /// The range that the model's own scales give a value: that of the quantizes that are its only readers, or else of
  /// the dequantizes that it comes from.
  [[nodiscard]] std::optional<Range> own_range(const Value* value) const;
  /// The real numbers that a quantize can represent, if its parameters are constant and it has at most 16 bits.
  [[nodiscard]] std::optional<Range> span_of(const Node& quantize) const;
  /// Whether this is an integer input of over 8 bits that is cast to float, or such a cast, and neither samples nor the
  /// model's scales tell its range.
  [[nodiscard]] bool is_unscaled_integer(const Value* value) const { return unscaled_integers_.contains(value); }

  /// If `value` is a function of one variable that is lowered to a lookup table: that variable, and the function.
  [[nodiscard]] const Value* table_variable(const Value* value) const;
  [[nodiscard]] Curve curve(const Value* value) const;
  /// If `value` is a chain of min and max with constants: the value that they clamp, and the bounds. Otherwise null.
  [[nodiscard]] std::pair<const Value*, Range> clamped(const Value* value) const;

 private:
  /// An elementwise function of one variable.
  struct Chain {
    enum class Kind { affine, clamp, algebraic, transcendental };
    const Value* variable;
    Kind kind;
  };

  void find_chain(const Node& node);
  void pass_needs(const Node& node);
  void find_quantizers(const Graph& graph);
  void find_dequantized(const Node& node);
  void find_unscaled_integers(const Node& node);
  [[nodiscard]] bool has_usable_scales(const Node& node) const;
  void want(const Value* value, Need need);

  const Constants& constants_;
  std::unordered_map<const Value*, Chain> chains_;
  std::unordered_map<const Value*, Need> needs_;
  std::unordered_map<const Value*, int64_t> depths_;
  std::unordered_map<const Value*, const Value*> owners_;
  /// For each value, the quantizes among its readers, and whether it has others.
  std::unordered_map<const Value*, std::vector<const Node*>> quantizers_;
  std::unordered_set<const Value*> read_as_floats_;
  /// The results of dequantizes, and what is only moved, pooled or clamped from those and from constants.
  std::unordered_set<const Value*> dequantized_;
  std::unordered_set<const Value*> unscaled_integers_;
  mutable ValueRanges ranges_;
  bool is_quantized_, has_only_own_scales_;
};

/// The range of the finite elements.
Range finite_range(const Tensor& tensor);

/// Whether the model's products all read dequantized values.
bool is_quantized(const Module& module);

}  // namespace ingot::tosa

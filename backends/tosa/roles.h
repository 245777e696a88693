// What the integer lowering must know of a module before it starts.
#pragma once

#include "backends/tosa/fixed.h"
#include "backends/tosa/lowering.h"

namespace ingot::tosa {

/// How much precision a value's readers want of it.
enum class Need {
  none,     // nothing reads it, as it is inside a curve
  narrow,   // an activation
  wide,     // an output, or about to be smoothed: its own result is not narrowed
  precise,  // it leads to a norm, a softmax or a quotient: nor are the operands it is computed from
};

class Roles {
 public:
  Roles(const Module& module, const Constants& constants, const quant::Options& options);

  [[nodiscard]] Need need(const Value* value) const;
  /// The most nodes that lie between an input and `value`. Constants come after everything.
  [[nodiscard]] int64_t depth(const Value* value) const;
  /// The value whose range this one may as well be narrowed to, as it is only moved there.
  [[nodiscard]] const Value* grid_owner(const Value* value) const;
  /// The quantize that decides the grid of `value`, or null.
  [[nodiscard]] const Node* quantizer(const Value* value) const;
  /// The quantizes that read `value`, as it is or moved.
  [[nodiscard]] std::vector<const Node*> quantizers(const Value* value) const;
  /// The same if nothing else reads it, and otherwise none.
  [[nodiscard]] std::vector<const Node*> only_quantizers(const Value* value) const;
  /// Whether every product reads dequantized values, so that the model has its own scales.
  [[nodiscard]] bool is_quantized() const { return is_quantized_; }

  /// The variable, if `value` is a function of one that is looked up in a table.
  [[nodiscard]] const Value* table_variable(const Value* value) const;
  [[nodiscard]] Curve curve(const Value* value) const;
  /// What a run of minima and maxima with numbers is applied to, and their bounds. Null if `value` is not one.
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
  void want(const Value* value, Need need);

  const Constants& constants_;
  std::unordered_map<const Value*, Chain> chains_;
  std::unordered_map<const Value*, Need> needs_;
  std::unordered_map<const Value*, int64_t> depths_;
  std::unordered_map<const Value*, const Value*> owners_;
  /// For each value, the quantizes among its readers, and whether it has others.
  std::unordered_map<const Value*, std::vector<const Node*>> quantizers_;
  std::unordered_set<const Value*> read_as_floats_;
  bool is_quantized_;
};

/// Whether the model's products all read dequantized values.
bool is_quantized(const Module& module);

}  // namespace ingot::tosa

// The analysis that the integer lowering runs first: how each value is used, and how much precision it needs.
#pragma once

#include "backends/tosa/fixed.h"
#include "backends/tosa/lowering.h"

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
  /// `of_output` gives the need of the model's output with that index.
  Roles(const Module& module, const Constants& constants, const quant::Options& options, const Device& device,
        const std::function<Need(size_t)>& of_output);

  [[nodiscard]] Need need(const Value* value) const;
  /// How many lowered nodes and outputs read it. The nodes of one lookup table count as one.
  [[nodiscard]] int64_t readers(const Value* value) const;
  /// Whether every value that needs no more is rounded to 8 or 16 bits, since the device is slow with 32.
  [[nodiscard]] bool stores_narrow() const { return stores_narrow_; }
  /// The length of the longest path from an input to `value`. Constants count as deepest.
  [[nodiscard]] int64_t depth(const Value* value) const;
  /// The later value that `value` reaches through data movement alone, and whose grid it can share; or else `value`.
  [[nodiscard]] const Value* grid_owner(const Value* value) const;
  /// The clamp that alone reads `value`, and on whose grid it is rounded; or else `value`.
  [[nodiscard]] const Value* rounded_as(const Value* value) const;
  /// The last concat on the way to that owner, or else `value`.
  [[nodiscard]] const Value* joined_in(const Value* value) const;
  /// The quantize that decides the grid of `value`, or null.
  [[nodiscard]] const Node* quantizer(const Value* value) const;
  /// The quantize nodes that read `value`, directly or through data movement.
  [[nodiscard]] std::vector<const Node*> quantizers(const Value* value) const;
  /// The same if nothing else reads it, and otherwise none.
  [[nodiscard]] std::vector<const Node*> only_quantizers(const Value* value) const;

  /// If `value` is a function of one variable that is lowered to a lookup table: that variable, and the function.
  [[nodiscard]] const Value* table_variable(const Value* value) const;
  [[nodiscard]] Curve curve(const Value* value) const;
  /// If `value` is a chain of min and max with constants: the value that they clamp, and the bounds. Otherwise null.
  [[nodiscard]] std::pair<const Value*, Range> clamped(const Value* value) const;
  [[nodiscard]] bool is_clamp(const Value* value) const;

 private:
  /// An elementwise function of one variable.
  struct Chain {
    enum class Kind { affine, clamp, algebraic, transcendental };
    const Value* variable;
    Kind kind;
  };

  void find_chain(const Node& node);
  [[nodiscard]] bool magnifies_errors(const Node& node) const;
  [[nodiscard]] bool may_hold_mask(const Value* value) const;
  void pass_needs(const Node& node);
  void find_quantizers(const Graph& graph);
  void want(const Value* value, Need need);

  const Constants& constants_;
  const Device& device_;
  std::unordered_map<const Value*, Chain> chains_;
  std::unordered_map<const Value*, Need> needs_;
  std::unordered_map<const Value*, int64_t> depths_, readers_;
  std::unordered_map<const Value*, const Value*> owners_, concats_, clamps_;
  /// For each value, the quantizes among its readers, and whether it has others.
  std::unordered_map<const Value*, std::vector<const Node*>> quantizers_;
  std::unordered_set<const Value*> read_as_floats_;
  bool is_quantized_, stores_narrow_;
};

bool is_dequantized(const Value* value);
/// Whether the model's products all read dequantized values.
bool is_quantized(const Module& module);

}  // namespace ingot::tosa

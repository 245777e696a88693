// Walks a module and builds its TOSA graph.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "backends/tosa/compile.h"
#include "backends/tosa/ops.h"

namespace ingot::tosa {

/// The values of a module that depend on no input, evaluated when they are asked for.
class Constants {
 public:
  explicit Constants(const Module& module);
  [[nodiscard]] bool has(const Value* value) const { return values_.contains(value); }
  [[nodiscard]] BindingPtr binding_of(const Value* value) const { return module_.binding_of(value); }
  [[nodiscard]] Tensor at(const Value* value) const;
  [[nodiscard]] std::optional<double> scalar(const Value* value) const;

 private:
  const Module& module_;
  std::unordered_set<const Value*> values_;
};

struct Lowered {
  Block block;
  Ports ports;
  std::vector<Obstacle> obstacles;
  std::vector<Warning> warnings;
};

/// Lowers each value to a TOSA tensor of the same kind: floats stay floats, as in PRO-FP. Integers of up to 8 bits are
/// stored as i8 (u8 with 128 subtracted), and wider ones as i32.
class Lowering {
 public:
  Lowering(const Module& module, const Target& target, DType float_type);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  virtual ~Lowering() = default;

  /// Continues past nodes that it cannot lower, so that the result lists them all.
  Lowered run();
  /// After run(): the same graph, with every float value as an output.
  Probes probes();

 protected:
  /// These two also fill in the port's scale and zero point.
  virtual Ref lower_input(const Value* value, Port& port);
  virtual Ref lower_output(size_t index, Port& port);
  virtual void lower(const Node& node);
  /// The tensor that readers of a float value get, or nothing if it is not worth comparing. Fills in the port's scale.
  virtual Ref probe(const Value* value, Port& port);

  Ref new_input(const Value* value, const std::string& name, DType dtype);
  /// The tensor for a value. A float is converted to the type that the current node computes in.
  Ref ref(const Value* value);
  Ref int32(const Value* value);
  /// Lowers a movement op, with `parts` as its data operands. `fill` is the stored value to pad with.
  Ref move(const Node& node, const Refs& parts, double fill);
  [[nodiscard]] double fill_of(const Node& node) const;
  [[nodiscard]] DType stored_type(DType dtype) const;
  static int64_t stored_zero(DType dtype) { return dtype == DType::u8 ? INT8_MIN : 0; }
  void warn(Warning warning);

  const Module& module_;
  const Constants constants_;
  GraphBuilder builder_;
  std::unordered_map<const Value*, Ref> refs_;

 private:
  Port port_of(const Value* value, const std::string& name);
  void lower_or_stand_in(const Node& node);
  Ref stored_constant(const Value* value);
  void compute_as(const Value* value);

  // lower_exact.cpp
  Ref lower_exact(const Node& node);
  Ref lower_exact_elementwise(const Node& node);
  Ref lower_exact_product(const Node& node);
  Ref from_int32(Ref x, DType dtype);

  // lower_float.cpp
  Ref lower_float(const Node& node);
  Ref lower_float_elementwise(const Node& node);
  Ref lower_float_quotient(const Node& node);
  Ref lower_float_power(const Node& node);
  Ref lower_float_cast(const Node& node);
  Ref lower_float_product(const Node& node);
  Ref lower_float_rows(const Node& node);

  const DType graph_float_type_;
  const std::unordered_set<const Value*> kept_in_f32_;
  /// The type that the current node computes in.
  DType float_type_;
  std::map<std::pair<const Value*, DType>, Ref> converted_;
  const std::unordered_set<const Value*> before_steps_;
  Lowered result_;
  /// Results of nodes that could not be lowered, and that no placeholder input could replace either.
  std::unordered_set<const Value*> lost_;
};

/// The operator that does what `op` does on i32 and on floats alike, if there is one.
std::optional<Op> same_operator(const OpDef& op);
/// eq, lt or le.
Ref compare(const OpDef& op, Ref a, Ref b);
bool is_any(const Node& node, std::initializer_list<const OpDef*> ops);
bool is_comparison(const Node& node);
/// floor, ceil or round.
bool is_rounding(const Node& node);
bool touches_floats(const Node& node);
/// The operands whose elements a movement copies.
std::span<const Value* const> moved_operands(const Node& node);
[[noreturn]] void refuse(const Node& node);

}  // namespace ingot::tosa

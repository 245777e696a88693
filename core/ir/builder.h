#pragma once

#include <functional>
#include <optional>
#include <unordered_set>

#include "core/ir/module.h"
#include "core/ir/op_def.h"

namespace ingot {

class Builder;

/// A handle to a value and its builder, so that operators can emit nodes: `x * sigmoid(x)`.
class Val {
 public:
  Val() = default;
  Val(Builder* builder, const Value* value) : builder_(builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Val&) const = default;
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] const Value* value() const { return value_; }

  [[nodiscard]] const Type& type() const { return value_->type; }
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] const Shape& shape() const { return type().shape; }
  [[nodiscard]] int64_t rank() const { return type().rank(); }
  [[nodiscard]] Dim count() const { return product(shape()); }
  /// A negative axis counts from the end.
  [[nodiscard]] const Dim& dim(int64_t axis) const;

  [[nodiscard]] bool is(const OpDef& op) const { return value_ != nullptr && produced_by(value_, op) != nullptr; }
  [[nodiscard]] const Node& node() const { return *value_->producer; }
  [[nodiscard]] Val operand(size_t index) const { return {builder_, node().inputs[index]}; }
  [[nodiscard]] std::vector<Val> operands() const;
  [[nodiscard]] bool has_one_use() const { return value_->uses <= 1; }

  /// Null unless this is a constant.
  [[nodiscard]] BindingPtr binding() const;
  /// Its value, if this is a constant of one element.
  [[nodiscard]] std::optional<double> scalar() const;
  /// The elements, if this is a small integer tensor that is constant or computed from shapes.
  [[nodiscard]] std::optional<Shape> known_elements() const;

 private:
  Builder* builder_ = nullptr;
  const Value* value_ = nullptr;
};

using Vals = std::vector<Val>;
using Regions = std::vector<std::shared_ptr<Graph>>;

/// Appends nodes to a program. It infers their types, adds a guard (a run-time check) for each size constraint that it
/// cannot prove, and folds small constants and shape arithmetic as it goes.
class Builder {
 public:
  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Val input(std::string name, Type type);
  /// `name` gets a suffix if another binding has it.
  Val constant(BindingPtr binding, std::string name = "");
  Val constant(const Tensor& tensor) { return constant(Binding::of(tensor)); }
  Val scalar(DType dtype, double value);
  /// An integer tensor whose elements are sizes.
  Val dims(const Shape& elements, Ints shape, DType dtype = DType::i64);
  Val dims(const Shape& elements) { return dims(elements, {std::ssize(elements)}); }
  Val dim(const Dim& size, DType dtype = DType::i64) { return dims({size}, {}, dtype); }

  Val emit(const OpDef& op, const Vals& inputs, Attributes attributes = {}) {
    return emit_all(op, inputs, std::move(attributes))[0];
  }
  Vals emit_all(const OpDef& op, const Vals& inputs, Attributes attributes, Regions regions = {});
  /// Nodes that `body` emits go into the region. It gets the region's inputs and returns its outputs.
  std::shared_ptr<Graph> region(const std::vector<Type>& inputs, const std::function<Vals(const Vals&)>& body);

  Dim require_equal(const Dim& a, const Dim& b, std::string_view what);
  void require_at_most(const Dim& a, const Dim& b, std::string_view what);

  /// Drops dead nodes and counts uses. The builder must not be used afterwards.
  Module finish(const Vals& outputs, std::vector<std::string> names);

  [[nodiscard]] BindingPtr binding_of(const Value* value) const { return module_.binding_of(value); }
  /// Reserves the names of these bindings, so that new constants do not take them.
  void inherit(const Bindings& bindings) { module_.bindings = bindings; }

  /// The source names that newly emitted nodes get.
  Sources sources;
  /// Called on each new node with one result. It may return a value to use instead.
  std::function<Val(Val)> on_emit;
  /// How many nodes the innermost graph has; with nodes_since(), finds what some code emitted.
  [[nodiscard]] size_t position() const { return scopes_.back().graph->nodes.size(); }
  [[nodiscard]] std::span<const std::unique_ptr<Node>> nodes_since(size_t position) const;
  /// A unique number for each graph that is being built, outermost first.
  [[nodiscard]] Ints scope_path() const;

 private:
  struct Scope {
    std::shared_ptr<Graph> graph;
    int64_t number;
    std::unordered_set<Dim, DimHash> guarded;
  };

  void add_guards(const Constraints& constraints);
  bool is_new_guard(const Dim& slack);

  Module module_;
  std::vector<Scope> scopes_;
  int64_t scope_count_ = 0;
  int64_t name_count_ = 0;
  size_t node_count_ = 0;
};

}  // namespace ingot

// The program: a typed SSA graph. Only a Builder makes one; everything else reads it.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/tensor.h"
#include "core/ir/dim.h"

namespace ingot {

struct Graph;
struct Node;
struct OpDef;

struct Type {
  DType dtype = DType::f32;
  Shape shape;

  bool operator==(const Type&) const = default;
  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }
  [[nodiscard]] std::string text() const { return name_of(dtype) + to_text(shape); }
};

using Types = std::vector<Type>;

inline Type type_of(const Tensor& tensor) { return {tensor.dtype(), to_shape(tensor.shape())}; }

using Attribute = std::variant<int64_t, double, std::string, DType, Ints, Shape>;

struct NamedAttribute {
  std::string_view name;  // a literal, from the op's definition
  Attribute value;
  bool operator==(const NamedAttribute&) const = default;
};
using Attributes = std::vector<NamedAttribute>;

struct Value {
  Type type;
  const Node* producer = nullptr;  // null for an input of a graph or region
  /// The number of uses by nodes and graph outputs. While a pass runs it is only an estimate: a rewrite may use it to
  /// judge profit, never correctness.
  mutable int uses = 0;
};

/// The names of the source model's nodes that a node came from.
using Sources = std::vector<std::string>;

struct Node {
  const OpDef* op = nullptr;
  std::vector<const Value*> inputs;
  Attributes attributes;
  /// Nodes of a region may read the values of the graphs around it.
  std::vector<std::shared_ptr<Graph>> regions;
  std::vector<Value> outputs;
  Sources sources;

  [[nodiscard]] bool is(const OpDef& other) const { return op == &other; }
  [[nodiscard]] const Type& input_type(size_t index) const { return inputs[index]->type; }
  [[nodiscard]] const Value* output() const { return outputs.data(); }
  [[nodiscard]] const Type& type() const { return outputs[0].type; }

  [[nodiscard]] const Attribute& attribute(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name) const { return std::get<int64_t>(attribute(name)); }
  [[nodiscard]] double real(std::string_view name) const { return std::get<double>(attribute(name)); }
  [[nodiscard]] const std::string& text(std::string_view name) const { return std::get<std::string>(attribute(name)); }
  [[nodiscard]] DType dtype(std::string_view name) const { return std::get<DType>(attribute(name)); }
  [[nodiscard]] const Ints& ints(std::string_view name) const { return std::get<Ints>(attribute(name)); }
  [[nodiscard]] const Shape& dims(std::string_view name) const { return std::get<Shape>(attribute(name)); }

  /// "node conv1 (conv)", for messages.
  [[nodiscard]] std::string label() const;
};

struct Graph {
  std::deque<Value> inputs;
  std::vector<std::unique_ptr<Node>> nodes;  // every value is defined before it is read
  std::vector<const Value*> outputs;
};

/// Visits every node in order, a node after those of its regions.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);
/// Its operands, and the values outside it that its regions read.
std::vector<const Value*> values_read(const Node& node);
int64_t node_count(const Graph& graph);
void merge_sources(Sources& into, const Sources& from);

/// The producer of `value`, if it is an `op`.
inline const Node* produced_by(const Value* value, const OpDef& op) {
  return value->producer != nullptr && value->producer->is(op) ? value->producer : nullptr;
}

}  // namespace ingot

#pragma once

#include <functional>
#include <unordered_map>

#include "core/ir/builder.h"

namespace ingot {

/// Builds a new module while walking an old one. Programs are immutable, so every pass works this way. finish() drops
/// the new nodes that nothing uses.
class Cloner {
 public:
  explicit Cloner(const Module& source);

  [[nodiscard]] Builder& builder() { return builder_; }
  /// The new value that replaces an old one.
  [[nodiscard]] Val operator[](const Value* old) const { return mapped_.at(old); }
  [[nodiscard]] Vals operator[](const std::vector<const Value*>& old) const;
  void bind(const Value* old, Val replacement);
  /// Emits the node as it is, on the new operands, and binds its results.
  void copy(const Node& node);

  /// Calls `visit` for each node, those in regions included. It must bind the results that others read.
  void walk(std::function<void(const Node&)> visit);
  /// Copies each node.
  void copy_all();
  /// Like walk(), with `inputs` standing in for the source's inputs. Returns the new values of its outputs.
  Vals walk(const Vals& inputs, std::function<void(const Node&)> visit);
  /// The new module, with the same outputs as the source.
  Module finish();

  /// If set, copies bear these names in place of their own.
  std::optional<Sources> renamed;

 private:
  Vals walk_graph(const Graph& graph, const Vals& inputs);

  const Module& source_;
  Builder builder_;
  std::unordered_map<const Value*, Val> mapped_;
  std::function<void(const Node&)> visit_ = [this](const Node& node) { copy(node); };
};

/// `module` with these of its values as outputs.
Module with_outputs(const Module& module, const std::vector<const Value*>& values);

}  // namespace ingot

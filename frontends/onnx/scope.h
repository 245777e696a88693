#pragma once

#include <unordered_map>

#include "frontends/onnx/call.h"
#include "frontends/onnx/ops/blockwise.h"

namespace ingot::onnx_import {

/// Thrown to start the import again with these inputs as constants.
struct FreezeRequest {
  std::vector<std::string> inputs;
};

/// The value of a flag that is 0 or 1, within one of the builder's scopes.
struct Assumption {
  Dim flag;
  bool value;
  int64_t scope;
};

struct ModelState {
  const ModelDef& model;
  SymbolTable symbols;
  bool may_freeze;
  decltype(ImportOptions::rebind) rebind;
  /// Whether a symbolic size that turns out to be 1 broadcasts.
  bool broadcasts_at_run_time;
  /// Whether the target has kernels for quantized weights that stay packed.
  bool packs_weights;
  Builder builder = {};
  /// The results of blockwise DequantizeLinear, each with the axis of its blocks.
  std::unordered_map<const Value*, std::pair<BlockwiseMatrix, int64_t>> blockwise = {};
  /// The inputs that stand for a cache inside the instance.
  std::set<const Value*> caches = {};
  std::unordered_map<const Value*, std::string> input_names = {};
  /// Counts a node again for each call of its function and each iteration of an unrolled loop.
  int64_t imported_nodes = 0;
  std::vector<Assumption> assumptions = {};
  /// The results of may_broadcast(), by the hashes of its sizes.
  std::map<std::pair<uint64_t, uint64_t>, bool> broadcast_pairs = {};
  /// If set, it is shown the results of each node, at any depth.
  std::function<void(const NodeDef&, const Items&)> observe = nullptr;
};

/// The names of one graph, subgraph or function call.
class Scope {
 public:
  explicit Scope(ModelState& model_state) : state(model_state), opsets_(&model_state.model.opsets) {}

  /// For a subgraph, which sees this scope's names.
  Scope nested();
  /// Binds the graph's inputs in order, and imports what its outputs need.
  Items import(const GraphDef& graph, const Items& arguments);
  void define(const std::string& name, const Item& item) { names_[name] = item; }
  Items import_values(const GraphDef& graph, const std::vector<std::string>& outputs);
  /// Imports one node of `graph`, and defines its outputs.
  void import_step(const GraphDef& graph, const NodeDef& node);
  /// Follows a reference to the attribute of a function's caller. Null if the caller gave none.
  [[nodiscard]] const AttributeDef* resolve(const AttributeDef& attribute) const;

  ModelState& state;
  bool is_in_loop = false;

 private:
  Item lookup(const std::string& name);
  Items import_node(const NodeDef& node);
  Items call_function(const NodeDef& node, const FunctionDef& function, Items inputs);

  Scope* parent_ = nullptr;
  const Opsets* opsets_;
  const GraphDef* graph_ = nullptr;
  std::map<std::string, const AttributeDef*> caller_attributes_;
  std::unordered_map<std::string, Item> names_;
  std::unordered_map<std::string, BindingPtr> weights_;
  int depth_ = 0;
};

/// The nodes that `outputs` depend on, in topological order, whatever their order in the file.
std::vector<const NodeDef*> needed_nodes(const GraphDef& graph, const std::vector<std::string>& outputs);

/// The node's inputs, and the outer names that its subgraphs read.
std::vector<std::string> names_read_by(const NodeDef& node);
/// Refuses subgraphs and functions that are nested too deeply.
void check_nesting(int depth);
std::vector<std::string> names_of(const std::vector<ValueDef>& values);

}  // namespace ingot::onnx_import

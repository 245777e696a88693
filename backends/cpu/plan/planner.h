// Lowers a legalized, fused module to a plan. Each family of ops has its own lower_*.cpp.
#pragma once

#include <span>

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/plan_builder.h"
#include "backends/cpu/plan/tuning.h"
#include "core/ops/ops.h"

namespace ingot::cpu {

Compiled make_plan(const Module& module, Tuning tuning);

using Nodes = std::span<const Node* const>;

class Planner {
 public:
  Planner(const Module& module, Tuning chosen);

  [[nodiscard]] BindingPtr binding(const Value* value) const { return module_.binding_of(value); }
  /// The number, if `value` is a constant of one element.
  [[nodiscard]] std::optional<double> scalar(const Value* value) const;

  /// The nodes that read the value, once for each time. Null stands for a graph that gives it as a result.
  [[nodiscard]] std::vector<const Node*> readers(const Value* value) const;

  View view(const Value* value);
  /// Copies the value if it is not laid out densely.
  View dense(const Value* value);
  View dense(const View& view) { return view.is_dense() ? view : copy_of(view); }
  /// A dense copy in a buffer of its own.
  View copy_of(const View& source);
  /// What `make` derives from a value. Asking again with the same `form` gives the same view.
  View prepared(const Value* value, const std::string& form, const std::function<View()>& make);
  /// The node's newly allocated result, then its inputs laid out densely.
  std::vector<View> dense_operands(const Node& node);
  void copy(const View& source, const View& target);
  View reshaped(const View& view, const Shape& shape);
  void define(const Value* value, const View& view) { views_[value] = view; }
  /// Allocates the node's result.
  View result_of(const Node& node);
  /// The same for a kernel that writes with any strides. If the result is a part of a concat, this is its place there.
  View strided_result_of(const Node& node);

  /// The buffer of a weight that `write` makes from a binding. `variant` tells apart the ways to put one binding into
  /// one layout: asking again with the same three gives the same buffer.
  int64_t weight(const BindingPtr& binding, Layout layout, const std::string& variant, int64_t bytes,
                 const std::function<void(const ByteSink&)>& write);

  /// Lowers the nodes, and returns the views of the graph's outputs.
  std::vector<View> lower(const Graph& graph);
  /// A new symbol from 0 to `most`, for a loop's index or a branch's condition.
  Dim new_counter(int64_t most);

  PlanBuilder plan;
  /// What algorithms are chosen for.
  const AssumedSizes typical;
  const Tuning tuning;
  /// The index of the innermost loop that is being lowered; 0 outside of loops.
  Dim loop_index;
  /// The program of the last call that was made for a chain of nodes, and the plan's position after that call.
  ProgramViews last_program;
  int64_t after_last_program = -1;
  std::map<std::string, View> states;

 private:
  struct Part {
    const Node* concat;
    int64_t start;
  };

  void find_parts(const Graph& graph);
  void lower(const Node& node);

  const Module& module_;
  std::unordered_map<const Value*, View> views_;
  /// The values that may be written straight into a concat.
  std::unordered_map<const Value*, Part> parts_;
  /// The results of prepared(), for each graph that is being lowered: what a branch makes does not exist after it.
  std::vector<std::map<std::pair<const Value*, std::string>, View>> prepared_;
  std::map<std::tuple<const Binding*, Layout, std::string>, int64_t> weights_;
  int64_t counters_ = 0;
};

// program_writer.cpp

/// The program of a chain of elementwise nodes. If `product` is given, its value comes from the kernel.
ProgramViews build_program(Planner& planner, Nodes chain, const View& result, const Value* product = nullptr);

// lower_elementwise.cpp
/// Runs a program alone, over streams of any one shape.
void emit_map(Planner& planner, ProgramViews program);
void emit_fill(Planner& planner, const View& target, const Value* scalar);
View emit_cast(Planner& planner, const View& source, DType lane);
void lower_chain(Planner& planner, Nodes chain);

// lower_product.cpp

/// `chain` is a conv or matmul, then the elementwise nodes that are fused to it.
void lower_product(Planner& planner, Nodes chain);
/// Whether a conv is 3×3, with no stride, dilation or groups.
bool suits_winograd(const Node& conv);
void lower_pool(Planner& planner, const Node& node);

// lower_forest.cpp

void lower_forest(Planner& planner, const Node& node);

// Each is in a file of its name, and returns false for an op that is not its own.
bool lower_language(Planner& planner, Nodes chain);
bool lower_movement(Planner& planner, const Node& node);
bool lower_rows(Planner& planner, const Node& node);
bool lower_stateful(Planner& planner, const Node& node);
bool lower_control(Planner& planner, const Node& node);

}  // namespace ingot::cpu

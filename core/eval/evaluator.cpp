#include "core/eval/evaluator.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "core/ir/evaluate_node.h"
#include "core/ops/state.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {
namespace {

Tensor stacked(const Tensors& rows, DType dtype, Ints shape) {
  Tensor result(dtype, std::move(shape));
  char* next = result.mutable_data<char>();
  for (const Tensor& row : rows) next = std::ranges::copy(row.bytes(), next).out;
  return result;
}

class Evaluator {
 public:
  Evaluator(const Module& module, Recollection& kept) : module_(module), kept_(kept), symbols_(kept.symbols) {}

  Tensors run(std::span<const Tensor> inputs) {
    const Graph& program = *module_.program;
    if (inputs.size() != program.inputs.size())
      invalid("expected {} inputs, found {}", program.inputs.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Type& type = program.inputs[i].type;
      const bool alike = inputs[i].dtype() == type.dtype && inputs[i].rank() == type.rank();
      for (int64_t axis = 0; alike && axis < type.rank(); ++axis) {
        const std::string* symbol = type.shape[axis].symbol_name();
        if (symbol != nullptr && !symbols_.contains(*symbol)) assign(type.shape[axis], inputs[i].shape()[axis]);
      }
      if (!alike || sizes(type.shape) != inputs[i].shape()) {
        invalid("input {}: expected {}, found {}", module_.input_names[i], type.text(), describe(inputs[i]));
      }
    }
    Tensors outputs = run_graph(program, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const Node* marked = produced_by(program.outputs[i], op::drop_axes))
        outputs[i] = without_absent_axes(outputs[i], *marked);
    }
    return outputs;
  }

 private:
  [[nodiscard]] int64_t size(const Dim& dim) const {
    return dim.evaluate([&](const std::string& name) { return symbols_.contains(name) ? symbols_.at(name) : 0; });
  }

  [[nodiscard]] Ints sizes(const Shape& shape) const {
    Ints result;
    for (const Dim& dim : shape) result.push_back(size(dim));
    return result;
  }

  [[nodiscard]] Tensor without_absent_axes(const Tensor& output, const Node& marked) const {
    Ints shape;
    for (int64_t axis = 0; axis < output.rank(); ++axis) {
      if (size(marked.dims("absent")[axis]) == 0) shape.push_back(output.shape()[axis]);
    }
    return output.reshaped(shape);
  }

  void assign(const Dim& symbol, int64_t value) {
    const Interval bounds = symbol.bounds();
    if (value < bounds.min || value > bounds.max) {
      invalid("the size {} is {}, outside its bounds {}..{}", symbol.text(), value, bounds.min, bounds.max);
    }
    if (!symbol.is_static()) symbols_[*symbol.symbol_name()] = value;
  }

  /// Where `declared` has a symbol that this node sets, gives it the size in `actual`.
  void assign_varying(const Node& node, const Shape& declared, const Ints& actual) {
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (sets_symbol(node, declared[axis])) assign(declared[axis], actual[axis]);
    }
  }

  [[nodiscard]] Tensors lookup(const std::vector<const Value*>& values) const {
    Tensors tensors;
    for (const Value* value : values) tensors.push_back(values_.at(value));
    return tensors;
  }

  Tensors run_graph(const Graph& graph, std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) values_[&graph.inputs[i]] = inputs[i];
    for (const auto& node : graph.nodes) {
      const Tensors results = in_context(node->label(), [&] { return run_node(*node, lookup(node->inputs)); });
      for (size_t i = 0; i < results.size(); ++i) values_[&node->outputs[i]] = results[i];
    }
    return lookup(graph.outputs);
  }

  Tensors run_node(const Node& node, const Tensors& inputs) {
    if (node.is(op::constant)) return {module_.binding_of(node.output())->load()};
    if (node.is(op::fused)) return run_graph(*node.regions[0], {});
    if (node.is(op::if_)) return run_if(node, inputs[0]);
    if (node.is(op::loop)) return run_loop(node, inputs);
    if (node.is(op::state)) return {run_state(node, inputs[0])};
    if (node.is(op::next_state)) {
      kept_.states[node.text("name")] = inputs[0];
      return {};
    }
    if (node.is(op::history)) return {run_history(node, inputs[0])};
    if (node.is(op::delta_rule)) return evaluate_delta_rule(inputs);
    if (node.is(op::guard)) {
      if (size(node.dims("slack")[0]) < 0) invalid("{}", node.text("message"));
      return {};
    }
    if (node.is(op::measure)) {
      assign(node.dims("symbols")[0], inputs[0].integer(0));
      return {};
    }
    return {evaluate_node({node, inputs, [this](const Dim& dim) { return size(dim); }})};
  }

  Tensor run_state(const Node& node, const Tensor& initial) {
    Tensor& stored = kept_.states.try_emplace(node.text("name"), initial.dtype(), initial.shape()).first->second;
    if (type_of(stored) != node.type()) invalid("the state {} has two types", display(node.text("name")));
    return size(node.dims("past")[0]) == 0 ? stored = initial : stored;
  }

  Tensor run_history(const Node& node, const Tensor& rows) {
    Tensor all(rows.dtype(), sizes(node.type().shape));
    std::string& seen = kept_.histories[&node];
    seen.resize(std::max<size_t>(seen.size(), all.byte_size()));
    seen.replace(all.byte_size() - rows.byte_size(), rows.byte_size(), rows.bytes());
    std::copy_n(seen.data(), all.byte_size(), all.mutable_data<char>());
    return all;
  }

  Tensors run_if(const Node& node, const Tensor& condition) {
    Tensors results = run_graph(*node.regions[condition.integer(0) != 0 ? 0 : 1], {});
    for (size_t i = 0; i < results.size(); ++i) assign_varying(node, node.outputs[i].type.shape, results[i].shape());
    return results;
  }

  Tensors run_loop(const Node& node, Tensors state) {
    const Graph& body = *node.regions[0];
    const size_t first_scan = state.size();  // the state is the condition, then the carried values
    std::vector<Tensors> scans(body.outputs.size() - first_scan);
    int64_t iteration = 0;
    for (;; ++iteration) {
      for (size_t i = 1; i < first_scan; ++i) assign_varying(node, body.inputs[i].type.shape, state[i].shape());
      if (iteration >= size(node.dims("limit")[0]) || state[0].integer(0) == 0) break;
      state[0] = Tensor::of_integers(DType::i64, {}, {&iteration, 1});
      state = run_graph(body, state);
      for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(state[first_scan + i]);
      state.resize(first_scan);
    }
    assign_varying(node, node.dims("trips"), {iteration});
    Tensors results(state.begin() + 1, state.end());
    for (const Tensors& rows : scans) {
      const Type& type = node.outputs[results.size()].type;
      results.push_back(stacked(rows, type.dtype, sizes(type.shape)));
    }
    return results;
  }

  const Module& module_;
  Recollection& kept_;
  std::unordered_map<const Value*, Tensor> values_;
  std::unordered_map<std::string, int64_t> symbols_;
};

}  // namespace

std::vector<Tensor> evaluate(const Module& module, std::span<const Tensor> inputs) {
  Recollection nothing;
  return evaluate(module, inputs, nothing);
}

std::vector<Tensor> evaluate(const Module& module, std::span<const Tensor> inputs, Recollection& kept) {
  return Evaluator(module, kept).run(inputs);
}

}  // namespace ingot

#include "frontends/onnx/import.h"

#include <algorithm>

#include "core/base/tensor_file.h"
#include "core/ir/verifier.h"
#include "core/support/text.h"
#include "frontends/onnx/external_data.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

using TensorsByName = std::map<std::string, Tensor>;

/// Finds every operator that has no importer, so that one message can list them.
class OperatorCensus {
 public:
  explicit OperatorCensus(const ModelDef& model) : model_(model) {}

  void visit(const GraphDef& graph, const std::vector<std::string>& outputs, const Opsets& opsets, int depth = 0) {
    check_nesting(depth);
    for (const NodeDef* node : needed_nodes(graph, outputs)) {
      for (const auto& [name, attribute] : node->attributes) {
        if (attribute.graph) visit(*attribute.graph, names_of(attribute.graph->outputs), opsets, depth + 1);
      }
      if (const FunctionDef* function = model_.function_for(*node)) {
        if (seen_.insert(function).second)
          visit(function->body, names_of(function->body.outputs), function->opsets, depth + 1);
      } else if (find_operator(node->domain, node->op_type) == nullptr) {
        missing_[display(node->domain.empty() ? node->op_type : node->domain + "." + node->op_type)].push_back(
            display(node->name));
      } else if (const auto opset = opsets.find("");
                 node->domain.empty() && opset != opsets.end() && may_have_changed(node->op_type, opset->second)) {
        missing_[fmt::format("{} of opset {} (export with opset {} or older)", node->op_type, opset->second,
                             kNewestOpset)]
            .push_back(display(node->name));
      }
    }
  }

  void refuse_missing() {
    constexpr size_t kListedNodes = 8;
    std::string lines;
    for (auto& [name, nodes] : missing_) {
      const size_t count = nodes.size();
      nodes.resize(std::min(count, kListedNodes));
      lines += fmt::format("\n  {}: node{} {}{}", name, count > 1 ? "s" : "", join(nodes),
                           count > kListedNodes ? fmt::format(" and {} more", count - kListedNodes) : "");
    }
    if (!lines.empty()) unsupported("the model uses operators that are not supported:{}", lines);
  }

 private:
  const ModelDef& model_;
  std::set<const FunctionDef*> seen_;
  std::map<std::string, std::vector<std::string>> missing_;
};

/// Inputs that are also initializers are weights, which old exporters list too.
std::vector<std::string> required_inputs(const GraphDef& graph) {
  std::vector<std::string> names = names_of(graph.inputs);
  std::erase_if(names, [&](const std::string& name) { return graph.initializers.contains(name); });
  return names;
}

void require_input(const GraphDef& graph, const std::string& name) {
  if (std::ranges::count(graph.inputs, name, &ValueDef::name) > 0) return;
  invalid("no input is named {}; the inputs are: {}", display(name), join(required_inputs(graph)));
}

TensorsByName name_run_inputs(const GraphDef& graph, const ImportOptions& options) {
  TensorsByName named;
  for (const auto& [name, tensor] : options.run_inputs) {
    if (name.empty()) continue;
    require_input(graph, name);
    if (options.constants.contains(name) || !named.emplace(name, tensor).second)
      invalid("input {} is given twice", display(name));
  }
  std::vector<std::string> open = required_inputs(graph);
  std::erase_if(open,
                [&](const std::string& name) { return named.contains(name) || options.constants.contains(name); });
  auto next = open.begin();
  for (const auto& [name, tensor] : options.run_inputs) {
    if (!name.empty()) continue;
    if (next == open.end()) invalid("too many inputs are given; the inputs are: {}", join(required_inputs(graph)));
    named[*next++] = tensor;
  }
  return named;
}

/// Exporters write "?" or "None" for unrelated sizes, so each of those gets a symbol of its own.
std::string symbol_name(const ValueDef& input, const AxisDef& def, size_t axis) {
  return def.name.empty() || def.name == "?" || def.name == "None" || def.name == "-1"
             ? fmt::format("{}.{}", input.name, axis)
             : def.name;
}

std::string declared_text(const ValueDef& input) {
  std::vector<std::string> sizes;
  for (const AxisDef& axis : input.shape.value_or(std::vector<AxisDef>()))
    sizes.push_back(axis.size >= 0 ? std::to_string(axis.size) : axis.name.empty() ? "?" : axis.name);
  return fmt::format("{}[{}]", name_of(dtype_from_onnx(input.element_type)), input.shape ? join(sizes) : "any shape");
}

class Importer {
 public:
  Importer(const ModelDef& model, const ImportOptions& options, const TensorsByName& given,
           const std::set<std::string>& frozen)
      : graph_(model.graph),
        options_(options),
        given_(given),
        frozen_(frozen),
        state_{model, SymbolTable(options), !given.empty() && options.run_inputs_are_all, options.rebind},
        scope_(state_) {}

  Imported run(const std::vector<std::string>& outputs) {
    for (const ValueDef& input : graph_.inputs) in_context("input " + display(input.name), [&] { check_given(input); });
    for (const ValueDef& input : graph_.inputs) in_context("input " + display(input.name), [&] { declare(input); });
    Vals results;
    for (const Item& item : scope_.import_values(graph_, outputs)) {
      if (item.kind != Item::Kind::tensor)
        unsupported("output {} is a sequence or an empty optional, and outputs must be tensors",
                    display(outputs[results.size()]));
      results.push_back(item.tensor);
    }
    state_.symbols.check_all_used();
    imported_.module = state_.builder.finish(results, outputs);
    verify(imported_.module);
    imported_.warnings = state_.symbols.warnings;
    imported_.source_nodes = std::ssize(graph_.nodes);
    imported_.frozen_inputs = {frozen_.begin(), frozen_.end()};
    return std::move(imported_);
  }

 private:
  [[nodiscard]] const Tensor* tensor_for(const std::string& name) const {
    if (const auto found = options_.constants.find(name); found != options_.constants.end()) return &found->second;
    const auto found = given_.find(name);
    return found == given_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] const Ints* shape_for(const std::string& name) const {
    if (const Tensor* tensor = tensor_for(name)) return &tensor->shape();
    const auto found = options_.input_shapes.find(name);
    return found == options_.input_shapes.end() ? nullptr : &found->second;
  }

  /// Compares what the user gave with what the model declares, and learns its named sizes.
  void check_given(const ValueDef& input) {
    if (!declared_.insert(input.name).second) invalid("the model has two inputs of this name");
    if (!input.is_tensor) unsupported("it is a sequence, a map or an optional, and inputs must be tensors");
    const Ints* shape = shape_for(input.name);
    if (shape == nullptr) return;
    const Tensor* tensor = tensor_for(input.name);
    const std::vector<AxisDef> declared = input.shape.value_or(std::vector<AxisDef>(shape->size()));
    const bool fits = std::ranges::equal(
        declared, *shape, [](const AxisDef& axis, int64_t size) { return axis.size < 0 || axis.size == size; });
    if (!fits || (tensor != nullptr && tensor->dtype() != dtype_from_onnx(input.element_type))) {
      invalid("expected {}, found {}", declared_text(input), tensor != nullptr ? describe(*tensor) : to_text(*shape));
    }
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis].size < 0) state_.symbols.fix(symbol_name(input, declared[axis], axis), (*shape)[axis]);
    }
  }

  Shape shape_of(const ValueDef& input) {
    if (const Ints* shape = shape_for(input.name)) return to_shape(*shape);
    if (!input.shape)
      invalid("the model does not give its rank; set it with --input-shape {}=1x3x224x224 or the like",
              display(input.name));
    Shape shape;
    for (const AxisDef& axis : *input.shape) {
      const bool is_batch = shape.empty() && input.shape->size() > 1;
      shape.push_back(axis.size >= 0 ? Dim(axis.size)
                                     : state_.symbols.of_input(symbol_name(input, axis, shape.size()), is_batch));
    }
    return shape;
  }

  void declare(const ValueDef& input) {
    const Tensor* tensor = tensor_for(input.name);
    const bool is_weight = graph_.initializers.contains(input.name);
    if (tensor != nullptr && (is_weight || frozen_.contains(input.name) || options_.constants.contains(input.name))) {
      return scope_.define(input.name, state_.builder.constant(Binding::of(*tensor), input.name));
    }
    if (is_weight) return;
    if (tensor == nullptr && state_.may_freeze) {
      invalid("it is missing; give it with --input {}=FILE", display(input.name));
    }
    const Val value = state_.builder.input(input.name, {dtype_from_onnx(input.element_type), shape_of(input)});
    state_.input_names[value.value()] = input.name;
    scope_.define(input.name, value);
    if (tensor != nullptr) imported_.run_inputs.push_back({input.name, *tensor});
  }

  const GraphDef& graph_;
  const ImportOptions& options_;
  const TensorsByName& given_;
  const std::set<std::string>& frozen_;
  std::set<std::string> declared_;
  ModelState state_;
  Scope scope_;
  Imported imported_;
};

Imported import_model(const ModelDef& model, const ImportOptions& options) {
  const std::vector<std::string> outputs = options.outputs.empty() ? names_of(model.graph.outputs) : options.outputs;
  if (outputs.empty()) invalid("the model has no outputs");
  OperatorCensus census(model);
  census.visit(model.graph, outputs, model.opsets);
  census.refuse_missing();
  for (const auto& [name, tensor] : options.constants) require_input(model.graph, name);
  for (const auto& [name, shape] : options.input_shapes) require_input(model.graph, name);
  const TensorsByName given = name_run_inputs(model.graph, options);
  for (std::set<std::string> frozen;;) {
    try {
      return Importer(model, options, given, frozen).run(outputs);
    } catch (const FreezeRequest& request) {
      frozen.insert(request.inputs.begin(), request.inputs.end());
    }
  }
}

}  // namespace

Imported import_file(const std::string& path, const ImportOptions& options) {
  const ModelDef model = read_model(path);
  Imported imported = in_context(path, [&] { return import_model(model, options); });
  imported.files = model.external_data->paths();
  return imported;
}

}  // namespace ingot::onnx_import

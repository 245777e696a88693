#include "frontends/onnx/survey.h"

#include <algorithm>

#include "core/base/tensor_file.h"
#include "frontends/onnx/census.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

class Surveyor {
 public:
  Surveyor(const ModelDef& model, const ImportOptions& options)
      : model_(model),
        options_(options),
        state_{model, SymbolTable(options), false, nullptr, false, true},
        scope_(state_) {
    state_.observe = [this](const NodeDef& node, const Items& results) {
      std::vector<std::string>& types = survey_.types[&node];
      types.clear();
      for (const Item& item : results)
        types.push_back(item.kind == Item::Kind::tensor ? item.tensor.type().text() : "");
    };
    for (const auto* values : {&model.graph.hints, &model.graph.outputs}) {
      for (const ValueDef& value : *values) hints_[value.name] = &value;
    }
  }

  Survey run() {
    const GraphDef& graph = model_.graph;
    const std::vector<std::string> outputs = options_.outputs.empty() ? names_of(graph.outputs) : options_.outputs;
    std::set<const NodeDef*> blocked;
    for (const auto& [name, nodes] : missing_operators(model_, outputs)) {
      for (const NodeDef* node : nodes) survey_.obstacles.push_back({{node->name}, name + " is not supported"});
      blocked.insert(nodes.begin(), nodes.end());
    }
    for (const ValueDef& input : graph.inputs) {
      if (graph.initializers.contains(input.name)) continue;
      if (!attempt(input.name, [&] { assume(input); })) unknown_.insert(input.name);
    }
    for (const NodeDef* node : needed_nodes(graph, outputs)) {
      const auto is_unknown = [&](const std::string& name) { return unknown_.contains(name); };
      if (blocked.contains(node) || std::ranges::any_of(names_read_by(*node), is_unknown) ||
          !attempt(node->name, [&] { scope_.import_step(graph, *node); }))
        pass_over(*node);
    }
    return std::move(survey_);
  }

 private:
  template <class Step>
  bool attempt(const std::string& name, Step step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      // Behind an obstacle, the importer may lack what it would otherwise know.
      if (!is_guessing_ || !error.needs_inputs()) survey_.obstacles.push_back({{name}, error.what()});
      return false;
    }
  }

  /// Takes the value to be what the file declares, or what the user has given.
  void assume(const ValueDef& value) {
    Builder& builder = state_.builder;
    if (const auto given = options_.constants.find(value.name); given != options_.constants.end())
      return scope_.define(value.name, builder.constant(given->second));
    const DType dtype = dtype_from_onnx(value.element_type);
    const auto given = options_.input_shapes.find(value.name);
    const bool is_given = given != options_.input_shapes.end();
    if (!value.container || !value.container->is_tensor() || (!value.shape && !is_given)) {
      unknown_.insert(value.name);
      return;
    }
    std::vector<AxisDef> axes = value.shape.value_or(std::vector<AxisDef>());
    axes.resize(is_given ? given->second.size() : axes.size());
    Shape shape;
    for (const AxisDef& axis : axes) {
      const std::string name = symbol_name(value, axis, shape.size());
      const Interval bounds = is_given                       ? given->second[shape.size()]
                              : options_.dims.contains(name) ? options_.dims.at(name)
                                                             : kAnySize;
      shape.push_back(axis.size >= 0             ? Dim(axis.size)
                      : bounds.min == bounds.max ? Dim(bounds.min)
                                                 : Dim::symbol(name, kAnySize));
    }
    const Val input = builder.input(value.name, {dtype, shape});
    state_.input_names[input.value()] = value.name;
    scope_.define(value.name, input);
  }

  /// The walk goes on behind it wherever the file declares a type.
  void pass_over(const NodeDef& node) {
    is_guessing_ = true;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      try {
        assume(hints_.contains(name) ? *hints_.at(name) : ValueDef{name});
      } catch (const Error&) {
        unknown_.insert(name);
      }
    }
  }

  const ModelDef& model_;
  const ImportOptions& options_;
  ModelState state_;
  Scope scope_;
  std::unordered_map<std::string, const ValueDef*> hints_;
  std::set<std::string> unknown_;
  bool is_guessing_ = false;
  Survey survey_;
};

}  // namespace

Survey survey(const ModelDef& model, const ImportOptions& options) { return Surveyor(model, options).run(); }

}  // namespace ingot::onnx_import

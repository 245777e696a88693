#include "frontends/onnx/import.h"

#include <algorithm>
#include <utility>

#include "core/base/tensor_file.h"
#include "core/ir/verifier.h"
#include "core/support/text.h"
#include "frontends/gguf/model_folder.h"
#include "frontends/onnx/branches.h"
#include "frontends/onnx/census.h"
#include "frontends/onnx/decoder.h"
#include "frontends/onnx/external_data.h"
#include "frontends/onnx/packed.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

using TensorsByName = std::map<std::string, NamedTensor>;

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
  for (const NamedTensor& input : options.run_inputs) {
    if (input.name.empty()) continue;
    require_input(graph, input.name);
    if (options.constants.contains(input.name) || !named.emplace(input.name, input).second)
      invalid("input {} is given twice", display(input.name));
  }
  std::vector<std::string> open = required_inputs(graph);
  std::erase_if(open,
                [&](const std::string& name) { return named.contains(name) || options.constants.contains(name); });
  auto next = open.begin();
  for (const NamedTensor& input : options.run_inputs) {
    if (!input.name.empty()) continue;
    if (next == open.end()) invalid("too many inputs are given; the inputs are: {}", join(required_inputs(graph)));
    named[*next++] = input;
  }
  return named;
}

class Importer {
 public:
  Importer(const ModelDef& model, const ImportOptions& options, const TensorsByName& given,
           const std::set<std::string>& frozen, bool is_general, int64_t text_context)
      : graph_(model.graph),
        options_(options),
        given_(given),
        frozen_(frozen),
        state_{model,
               SymbolTable(options, is_general),
               !given.empty() && options.run_inputs_are_all,
               options.rebind,
               is_general,
               !options.static_shapes},
        scope_(state_) {
    if (text_context > 0) decoder_.emplace(state_, options, text_context);
  }

  Imported run(const std::vector<std::string>& outputs) {
    for (const ValueDef& input : graph_.inputs) in_context("input " + display(input.name), [&] { check_given(input); });
    if (decoder_) imported_.run_inputs = options_.run_inputs;
    for (const ValueDef& input : graph_.inputs) in_context("input " + display(input.name), [&] { declare(input); });
    const Items items = import_nodes(outputs);
    for (size_t i = 0; i < items.size(); ++i)
      in_context("output " + display(outputs[i]), [&] { add_output(outputs[i], items[i]); });
    state_.symbols.check_all_used();
    imported_.module = state_.builder.finish(results_, result_names_);
    if (decoder_) imported_.module = decoder_->finish(imported_.module);
    imported_.metadata = state_.model.metadata;
    imported_.about = state_.model.about;
    verify(imported_.module);
    imported_.warnings = state_.symbols.warnings;
    imported_.source_nodes = std::ssize(graph_.nodes);
    imported_.frozen_inputs = {frozen_.begin(), frozen_.end()};
    return std::move(imported_);
  }

 private:
  Items import_nodes(const std::vector<std::string>& outputs) {
    try {
      return scope_.import_values(graph_, outputs);
    } catch (const Error& error) {
      if (!error.is_about_sizes()) throw;
      throw Error(error.status(), error.what() + state_.symbols.input_sizes_text(), true);
    }
  }

  void add_output(const std::string& name, const Item& item) {
    const auto found = std::ranges::find(graph_.outputs, name, &ValueDef::name);
    const ValueDef declared = found != graph_.outputs.end() ? *found : ValueDef();
    Container container = declared.container.value_or(Container());
    if (item.labels) imported_.labels[name] = *item.labels;
    if (item.holds_tensor() && !container.is_optional) {
      results_.push_back(as_output(item));
      return result_names_.push_back(name);
    }
    if (item.kind == Item::Kind::none && !container.is_optional)
      invalid("it is an empty optional, and is not declared as one");
    const Packed packed = item.kind == Item::Kind::none
                              ? absent(state_.builder, dtype_from_onnx(declared.element_type), container.is_sequence)
                              : pack(state_.builder, item.holds_tensor() ? in_usual_form(item) : item);
    container = {.is_sequence = packed.is_sequence, .is_optional = container.is_optional || !packed.is_sequence};
    if (container.has_presence_flag()) results_.push_back(packed.present);
    results_.insert(results_.end(), {packed.shapes, packed.values});
    std::ranges::copy(container.port_names(name), std::back_inserter(result_names_));
  }

  [[nodiscard]] const Tensor* tensor_for(const std::string& name) const {
    if (const auto found = options_.constants.find(name); found != options_.constants.end()) return &found->second;
    const auto found = given_.find(name);
    return found == given_.end() ? nullptr : &found->second.tensor;
  }

  [[nodiscard]] std::optional<ShapeBounds> shape_for(const std::string& name) const {
    if (const Tensor* tensor = tensor_for(name)) return exactly(tensor->shape());
    const auto found = options_.input_shapes.find(name);
    return found == options_.input_shapes.end() ? std::nullopt : std::optional(found->second);
  }

  /// Compares what the user gave with what the model declares, and learns its named sizes.
  void check_given(const ValueDef& input) {
    if (!declared_.insert(input.name).second) invalid("the model has two inputs of this name");
    if (!input.container)
      unsupported("it is a map or a nested sequence; inputs are tensors, or sequences or optionals of them");
    const std::optional<ShapeBounds> shape = shape_for(input.name);
    if (!shape || !input.container->is_tensor()) return;
    if (const auto given = given_.find(input.name); given != given_.end() && given->second.contents)
      invalid("expected {}, found a sequence or an optional", declared_text(input));
    const Tensor* tensor = tensor_for(input.name);
    const std::vector<AxisDef> declared = input.shape.value_or(std::vector<AxisDef>(shape->size()));
    const auto fits = [](const AxisDef& axis, Interval size) {
      return axis.size < 0 || size == kAnySize || size == Interval{axis.size, axis.size};
    };
    const size_t differing = std::ranges::mismatch(declared, *shape, fits).in1 - declared.begin();
    const bool has_rank = declared.size() == shape->size();
    if (!has_rank || differing < declared.size() ||
        (tensor != nullptr && tensor->dtype() != dtype_from_onnx(input.element_type))) {
      invalid("expected {}, found {}{}", declared_text(input), tensor != nullptr ? describe(*tensor) : to_text(*shape),
              has_rank && differing < declared.size() ? fmt::format("; they differ on axis {}", differing)
              : tensor != nullptr ? conversion_advice(tensor->dtype(), dtype_from_onnx(input.element_type))
                                  : "");
    }
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis].size < 0) state_.symbols.learn(symbol_name(input, declared[axis], axis), (*shape)[axis]);
    }
  }

  [[nodiscard]] DeclaredInput declared_input(const ValueDef& input) const {
    const std::vector<std::string> names = required_inputs(graph_);
    DeclaredInput declared{input.name, static_cast<size_t>(std::ranges::find(names, input.name) - names.begin())};
    for (const AxisDef& axis : input.shape.value_or(std::vector<AxisDef>()))
      declared.shape.push_back(std::max<int64_t>(axis.size, -1));
    return declared;
  }

  Shape shape_of(const ValueDef& input) {
    const std::optional<ShapeBounds> given = shape_for(input.name);
    if (!input.shape && !given) {
      throw Error(Status::invalid, fmt::format("the model does not give its rank; set it with --input-shape "
                                               "{}=1x3x224x224 or the like",
                                               display(input.name)))
          .needing_inputs();
    }
    const std::vector<AxisDef> axes = input.shape ? *input.shape : std::vector<AxisDef>(given->size());
    const bool is_open = std::ranges::any_of(axes, [](const AxisDef& axis) { return axis.size < 0; });
    DeclaredInput declared = is_open ? declared_input(input) : DeclaredInput();
    declared.shape.resize(axes.size(), -1);
    Shape shape;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const std::optional<Interval> bounds = given ? std::optional((*given)[axis]) : std::nullopt;
      shape.push_back(axes[axis].size >= 0
                          ? Dim(axes[axis].size)
                          : state_.symbols.of_input(symbol_name(input, axes[axis], axis), declared, axis, bounds));
    }
    return shape;
  }

  void declare_container(const ValueDef& input, Container container) {
    if (options_.static_shapes) unsupported("it is a sequence or an optional, and the target needs fixed shapes");
    if (options_.constants.contains(input.name))
      invalid("it is a sequence or an optional, which --const cannot freeze");
    Builder& builder = state_.builder;
    const std::vector<std::string> names = container.port_names(input.name);
    const auto symbol = [&](const char* what, int64_t most) { return Dim::symbol(input.name + what, {0, most}); };
    Packed packed{.is_sequence = container.is_sequence};
    if (container.has_presence_flag()) packed.present = builder.input(names.front(), {DType::boolean, {}});
    const Dim count = symbol(".count", container.is_sequence ? kNoBound : 1);
    packed.shapes = builder.input(names.end()[-2], {DType::i64, {count, kMaxRank}});
    packed.values = builder.input(names.back(), {dtype_from_onnx(input.element_type), {symbol(".elements", kNoBound)}});
    if (!packed.present) packed.present = builder.dim(container.is_sequence ? 1 : count, DType::boolean);
    if (const auto flag = options_.input_shapes.find(input.name); flag != options_.input_shapes.end()) {
      packed.element.emplace();
      for (const Interval size : flag->second) packed.element->push_back(size.min == size.max ? size.min : -1);
    } else if (input.shape) {
      packed.element = declared_input(input).shape;
    }
    scope_.define(input.name, packed);
    if (const auto given = given_.find(input.name); given != given_.end()) {
      imported_.run_inputs.push_back(given->second);
      imported_.run_inputs.back().name = input.name;
    }
  }

  void declare(const ValueDef& input) {
    if (const Container container = input.container.value_or(Container()); !container.is_tensor())
      return declare_container(input, container);
    const Tensor* tensor = tensor_for(input.name);
    const bool is_weight = graph_.initializers.contains(input.name);
    if (tensor != nullptr && (is_weight || frozen_.contains(input.name) || options_.constants.contains(input.name))) {
      return scope_.define(input.name, state_.builder.constant(Binding::of(*tensor), input.name));
    }
    if (is_weight) return;
    if (tensor == nullptr && state_.may_freeze) {
      invalid("it is missing; give it with --input {}=FILE", display(input.name));
    }
    const Val value = decoder_
                          ? decoder_->make(input)
                          : state_.builder.input(input.name, {dtype_from_onnx(input.element_type), shape_of(input)});
    if (!decoder_) state_.input_names[value.value()] = input.name;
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
  std::optional<DecoderInputs> decoder_;
  Vals results_;
  std::vector<std::string> result_names_;
  Imported imported_;
};

/// With a `text_context`, it is a decoder that gets the interface of a language model.
Imported import_model(const ModelDef& model, const ImportOptions& options, int64_t text_context = 0) {
  const std::vector<std::string> outputs = options.outputs.empty() ? names_of(model.graph.outputs) : options.outputs;
  if (outputs.empty()) invalid("the model has no outputs");
  refuse_missing(missing_operators(model, outputs));
  for (const auto& [name, tensor] : options.constants) require_input(model.graph, name);
  for (const auto& [name, shape] : options.input_shapes) require_input(model.graph, name);
  const TensorsByName given = text_context > 0 ? TensorsByName() : name_run_inputs(model.graph, options);
  std::set<std::string> frozen;
  for (bool is_general = true;;) {
    try {
      return Importer(model, options, given, frozen, is_general, text_context).run(outputs);
    } catch (const FreezeRequest& request) {
      frozen.insert(request.inputs.begin(), request.inputs.end());
    } catch (const Error& error) {
      // More is known when compiling if each name is one size and only a static 1 broadcasts. Guards then check that.
      if (error.status() != Status::unsupported || !error.is_about_sizes() || !std::exchange(is_general, false)) throw;
    }
  }
}

Imported import_for_text(const ModelDef& model, const std::string& path, const ImportOptions& options) {
  if (!is_decoder(model.graph))
    invalid("it is no decoder with a cache, which has the inputs input_ids and past_key_values; export it with those");
  const gguf::ModelFolder folder(path);
  const int64_t context = options.context > 0 ? options.context : folder.trained_context();
  Imported imported = import_model(model, options, context);
  if (context > folder.trained_context() && folder.states_context()) {
    imported.warnings.push_back(
        {"long-context", fmt::format("the model was trained for {} tokens, not {}", folder.trained_context(), context),
         "lower --context, or expect worse results past that"});
  }
  if (folder.has_tokenizer()) imported.module.vocabulary = std::make_shared<std::string>(folder.vocabulary(context));
  imported.files = folder.files();
  return imported;
}

Imported import_either_way(const ModelDef& model, const std::string& path, const ImportOptions& options) {
  if (options.text == ImportOptions::Text::yes) return import_for_text(model, path, options);
  std::vector<Warning> warnings;
  try {
    if (options.text == ImportOptions::Text::if_possible && is_decoder(model.graph) &&
        gguf::ModelFolder(path).has_tokenizer())
      return import_for_text(model, path, options);
  } catch (const Error& error) {
    if (error.status() != Status::unsupported) throw;
    warnings.push_back(
        {"no-text", fmt::format("the program takes tensors and no text: {}", error.what()), "give --keep-state none"});
  }
  if (options.context > 0 || options.cache_type)
    invalid("--context and --kv-cache are for a decoder with --keep-state auto");
  Imported imported = import_model(model, options);
  imported.warnings.insert(imported.warnings.end(), warnings.begin(), warnings.end());
  return imported;
}

}  // namespace

Imported import_file(const std::string& path, const ImportOptions& options) {
  const ModelDef model = read_model(path);
  Imported imported = in_context(path, [&] { return import_either_way(model, path, options); });
  std::ranges::copy(model.external_data->paths(), std::back_inserter(imported.files));
  return imported;
}

}  // namespace ingot::onnx_import

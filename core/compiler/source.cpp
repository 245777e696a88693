#include "core/compiler/source.h"

#include <algorithm>

#include "core/compiler/applicability.h"
#include "core/compiler/samples.h"
#include "core/compiler/weights.h"
#include "core/ir/symbols.h"
#include "core/passes/kept_state.h"
#include "core/support/fail.h"

namespace ingot::compiler {
namespace {

void require_frontend_takes(const InputFile& file, const ModelOptions& options, const Registry& registry) {
  if (!file.is_model()) invalid("{}: expected a model, found an artifact that is compiled already", file.path);
  const auto those_that = [&](bool FrontendInfo::*ability) {
    Strings titles;
    for (const auto& frontend : registry.frontends()) {
      if (frontend->info().*ability) titles.push_back(frontend->info().title);
    }
    return enumerated(titles, "and");
  };
  const FrontendInfo& info = file.frontend->info();
  if ((options.import.context != 0 || options.import.cache_type) && !info.takes_context)
    invalid("{}: --context and --kv-cache are for {} language models", file.path,
            those_that(&FrontendInfo::takes_context));
  if (!options.weights.empty() && !info.takes_new_weights)
    invalid("{}: --weights is for {} models; convert this one with --target json", file.path,
            those_that(&FrontendInfo::takes_new_weights));
}

ImportedModel import_with_weights(const InputFile& file, ImportOptions options, const std::string& weights,
                                  const Context& context) {
  if (weights.empty()) return file.frontend->import({file.path, options}, context);
  NewWeights replacements(weights, read_weights(weights, context.registry));
  options.rebind = std::bind_front(&NewWeights::choose, &replacements);
  ImportedModel imported = file.frontend->import({file.path, options}, context);
  replacements.account(imported);
  return imported;
}

Shape batch_axes(const Graph& program) {
  Shape axes;
  for (const Value& input : program.inputs) {
    if (input.type.rank() > 1) axes.push_back(input.type.shape[0]);
  }
  return axes;
}

/// The last axis of the first input that holds ids; else the middle one of a first input of [batch, length, width].
Shape token_axes(const Graph& program) {
  for (const Value& input : program.inputs) {
    const auto& [dtype, shape] = input.type;
    if (is_integer(dtype) && (shape.size() == 1 || shape.size() == 2)) return {shape.back()};
  }
  return !program.inputs.empty() && program.inputs[0].type.rank() == 3 ? Shape{program.inputs[0].type.shape[1]}
                                                                       : Shape();
}

/// Gives each symbol among `axes` the wanted bounds. Where shapes must be static, it gets their `fixed_end`.
void bound_axes(const Shape& axes, const AxisBounds& wanted, const char* flag, int64_t Interval::*fixed_end,
                ImportOptions& options) {
  const Interval& within = wanted.bounds;
  const auto fits = [&](const Dim& axis) {
    return !axis.is_static() || (axis.value() >= within.min && axis.value() <= within.max);
  };
  if (wanted.is_binding && std::ranges::none_of(axes, fits)) {
    invalid("{} {}{}: the model has no such axis that may be of this size", flag, within.min,
            within.max != within.min ? fmt::format("..{}", within.max) : "");
  }
  for (const Dim& axis : axes) {
    if (axis.symbol_name() == nullptr) continue;
    Interval bounds = within;
    if (const Interval own = axis.bounds(); !wanted.is_binding)
      bounds = {std::clamp(within.min, own.min, own.max), std::clamp(within.max, own.min, own.max)};
    if (options.static_shapes) bounds = {bounds.*fixed_end, bounds.*fixed_end};
    options.dims.emplace(declared_name(*axis.symbol_name()), bounds);
  }
}

/// Turns the bounds of batch and tokens into dims, for which the model is read once to learn its names.
void bound_by_role(Source& source, const ModelOptions& model, const Context& context) {
  const bool takes_one_image = !source.request.image.format.empty() || !source.request.boxes.coding.empty();
  std::optional<AxisBounds> batch = model.batch;
  if (takes_one_image && !(batch && batch->is_binding)) batch = {{1, 1}, false};
  if (!batch && !model.tokens) return;
  ImportOptions& options = source.import_options;
  ImportOptions open = options;
  open.static_shapes = false;
  open.run_inputs.clear();
  const Module module = import_with_weights(source.file, open, model.weights, context).module;
  in_context(source.file.path, [&] {
    if (model.tokens) bound_axes(token_axes(*module.program), *model.tokens, "--tokens", &Interval::max, options);
    if (batch) bound_axes(batch_axes(*module.program), *batch, "--batch", &Interval::min, options);
  });
}

/// Settles ImportOptions::text, and leaves only pairs in `kept_states`.
void choose_interface(Source& source, const Options& options, const GivenInputs& given, const Context& context) {
  ImportOptions& import = source.import_options;
  const Target& target = context.registry.target(options.target);
  const auto take = [&](const char* word) {
    return std::erase_if(import.kept_states, [&](const std::string& each) { return lower_case(each) == word; }) > 0;
  };
  const bool is_refused = take("none");
  const bool is_asked = take("auto");
  if ((is_asked || !import.kept_states.empty()) && (import.static_shapes || is_lossy(target.info(), options.precision)))
    invalid(
        "--keep-state is for tape and native in f32; a lossy compile keeps the model's interface, and finds its "
        "states");
  const bool names_own_tensors = !import.dims.empty() || !import.input_shapes.empty() || !import.outputs.empty() ||
                                 !import.constants.empty() || options.model.batch || options.model.tokens ||
                                 !given.tensors.empty() || source.request != route::Request();
  if (is_asked) import.text = ImportOptions::Text::yes;
  if (import.text == ImportOptions::Text::no && !is_refused && import.kept_states.empty() && !names_own_tensors &&
      !is_lossy(target.info(), options.precision) && target.makes_program(options.target_settings))
    import.text = ImportOptions::Text::if_possible;
}

void freeze_switches(Source& source, const Options& options, const Context& context) {
  const std::map<std::string, Tensor> switches = settled_switches(source.imported.module, options.samples);
  if (switches.empty()) return;
  source.import_options.constants.insert(switches.begin(), switches.end());
  source.imported = import_with_weights(source.file, source.import_options, options.model.weights, context);
  for (const auto& [name, value] : switches) {
    source.imported.warnings.push_back(
        {"frozen-input",
         fmt::format(
             "input {} chooses a branch and is {} in every sample, so it is fixed, and is no input of the graph",
             display(name), value.integer(0)),
         fmt::format("set it with --const {}=FILE", display(name))});
  }
}

}  // namespace

Source read_source(const InputFile& file, const Options& options, const route::Request& request, const Context& context,
                   const GivenInputs& given) {
  check_options(options, context.registry);
  require_frontend_takes(file, options.model, context.registry);
  const Activity reading(context.diagnostics, "reading the model");
  Source source{file, {}, options.model.import, request, options.route.infer_only};
  ImportOptions& import = source.import_options;
  if (!request.image.format.empty()) {
    import.dims.erase(route::kImageRows);
    import.dims.erase(route::kImageColumns);
  }
  import.static_shapes = context.registry.target(options.target).info().needs_static_shapes;
  if (import.static_shapes) import.sample_shape = sample_shapes(file.path, options.samples);
  choose_interface(source, options, given, context);
  import.run_inputs = given.tensors;
  import.run_inputs_are_all = given.are_all && import.kept_states.empty();
  if (file.is_compiled_model()) {
    source.imported = file.frontend->import({file.path, import, source.infer_only}, context);
    source.infer_only = source.imported.is_bare;
    return source;
  }

  // Where stages convert the caller's tensors, those say nothing of the shapes that the model sees.
  const bool converts = !source.infer_only && (!request.image.format.empty() || !request.input_dtypes.empty() ||
                                               !request.input_layouts.empty());
  if (converts) import.run_inputs.clear();
  bound_by_role(source, options.model, context);
  source.imported = import_with_weights(file, import, options.model.weights, context);
  if (import.static_shapes && given.tensors.empty()) freeze_switches(source, options, context);
  if (!import.kept_states.empty())
    source.imported.module = with_kept_states(source.imported.module, import.kept_states);
  if (converts) source.imported.run_inputs = given.tensors;
  for (const Warning& warning : source.imported.warnings) context.diagnostics.warning(warning);
  for (const std::string& name : source.imported.frozen_inputs)
    context.diagnostics.detail(fmt::format("input {} decides a shape or an axis, so it is frozen", display(name)));
  return source;
}

}  // namespace ingot::compiler

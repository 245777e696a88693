#include "cli/driver.h"

#include <algorithm>

#include "cli/flags.h"
#include "cli/log.h"
#include "cli/tosa_file.h"
#include "cli/weights.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/gguf/import.h"
#include "frontends/json/model.h"
#include "frontends/onnx/import.h"

namespace ingot::cli {
namespace {

Imported import_quietly(const std::string& path, ImportOptions options, const std::string& weights) {
  const FileKind kind = kind_of(path);
  if (kind == FileKind::tape || kind == FileKind::native)
    invalid("{}: expected a model, found an artifact that is compiled already", path);
  if (options.context != 0 && kind != FileKind::gguf) invalid("{}: --context is for GGUF language models", path);
  if (!weights.empty() && kind != FileKind::onnx && kind != FileKind::json)
    invalid("{}: --weights is for ONNX and JSON models; convert this one with --target json", path);
  if (kind == FileKind::tosa) return import_tosa_file(path, options, false).imported;
  std::optional<NewWeights> replacements;
  if (!weights.empty()) options.rebind = std::bind_front(&NewWeights::choose, &replacements.emplace(weights));
  Imported imported = kind == FileKind::gguf   ? gguf::import_file(path, options)
                      : kind == FileKind::json ? json::import_file(path, options, read_weights)
                                               : onnx_import::import_file(path, options);
  if (replacements) replacements->account(imported);
  return imported;
}

Imported logged(Imported imported) {
  log_warnings(imported.warnings);
  for (const std::string& name : imported.frozen_inputs)
    log_detail(fmt::format("input {} decides a shape or an axis, so it is frozen", display(name)));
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

/// Turns --batch and --tokens into --dim, for which the model is read once to learn its names.
void bound_by_role(const BuildFlags& flags, bool takes_one_image, ImportOptions& options) {
  const std::string batch = takes_one_image && !flags.is_on_command_line("batch") ? "1" : flags.model.batch;
  if (batch.empty() && flags.model.tokens.empty()) return;
  ImportOptions open = options;
  open.static_shapes = false;
  open.run_inputs.clear();
  const Module module = import_quietly(flags.path, open, flags.model.weights).module;
  const auto bound = [&](const std::string& flag, const std::string& text, const Shape& axes) {
    if (text.empty()) return;
    const Interval wanted = in_context("--" + flag, [&] { return parse_bounds(text); });
    const auto is_within = [&](const Dim& axis) {
      return !axis.is_static() || (axis.value() >= wanted.min && axis.value() <= wanted.max);
    };
    if (flags.is_on_command_line(flag) && std::ranges::none_of(axes, is_within))
      invalid("{}: --{} {}: the model has no such axis that may be of this size", flags.path, flag, text);
    for (const Dim& axis : axes) {
      if (axis.symbol_name() == nullptr) continue;
      Interval bounds = wanted;
      // A preset does not know the model's own bounds, so it gives way to them.
      if (const Interval own = axis.bounds();
          own != kDefaultBatch && own != kDefaultLength && !flags.is_on_command_line(flag))
        bounds = {std::clamp(wanted.min, own.min, own.max), std::clamp(wanted.max, own.min, own.max)};
      if (options.static_shapes) bounds.min = bounds.max = flag == "batch" ? bounds.min : bounds.max;
      options.dims.emplace(*axis.symbol_name(), bounds);
    }
  };
  bound("tokens", flags.model.tokens, token_axes(*module.program));
  bound("batch", batch, batch_axes(*module.program));
}

}  // namespace

void log_warnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings)
    log_warning(fmt::format("{}; {} [{}]", warning.message, warning.hint, warning.code));
}

Imported import_model(const std::string& path, const ImportOptions& options) {
  return logged(import_quietly(path, options, ""));
}

Source read_source(const BuildFlags& flags, const route::Request& request, const GivenInputs& given) {
  check_target_flags(flags);
  Source source{{}, import_options(flags.model), request, flags.route.infer_only};
  ImportOptions& options = source.options;
  if (!request.image.format.empty()) {
    options.dims.erase(route::kImageRows);
    options.dims.erase(route::kImageColumns);
  }
  options.static_shapes = is_tosa(flags.target);
  options.run_inputs_are_all = given.are_all;
  for (const cpu::NamedTensor& input : given.tensors) options.run_inputs.emplace_back(input.name, input.tensor);
  if (kind_of(flags.path) == FileKind::tosa && flags.model.weights.empty() && options.context == 0) {
    const TosaImport graph = import_tosa_file(flags.path, options, flags.route.infer_only);
    source.imported = graph.imported;
    source.infer_only = graph.is_bare;
    source.input_entries = graph.input_entries;
    return source;
  }
  // What the caller has says nothing of the shapes that the model sees.
  const bool converts = !source.infer_only && (!request.image.format.empty() || !request.input_dtypes.empty() ||
                                               !request.input_layouts.empty());
  const auto callers = converts ? std::exchange(options.run_inputs, {}) : options.run_inputs;
  bound_by_role(flags, !request.image.format.empty() || !request.boxes.coding.empty(), options);
  source.imported = logged(import_quietly(flags.path, options, flags.model.weights));
  if (converts) source.imported.run_inputs = callers;
  return source;
}

cpu::Compiled compile_for_cpu(const std::string& path, const Module& module, PassManager& passes) {
  // A TOSA graph has been through a compiler already: it is channels-last, and its batch norms are folded.
  const Pipeline pipeline = kind_of(path) == FileKind::tosa ? Pipeline() : common_pipeline();
  return in_context(path, [&] { return cpu::compile(passes.run(module, pipeline), passes); });
}

}  // namespace ingot::cli

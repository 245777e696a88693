#include "frontends/onnx/frontend.h"

#include <algorithm>

#include "frontends/gguf/model_folder.h"
#include "frontends/onnx/import.h"
#include "frontends/onnx/model.h"
#include "frontends/onnx/outline.h"

namespace ingot::onnx_import {
namespace {

/// The values that the model's data reaches, and that feed a node at or after one of `blocked`, or an output.
Strings last_values_before(const GraphDef& graph, const std::set<std::string>& blocked, Strings outputs) {
  std::set<std::string> live;
  std::set<std::string> lost;
  for (const auto& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) live.insert(input.name);
  }
  const std::set<std::string> inputs = live;
  if (outputs.empty()) std::ranges::transform(graph.outputs, std::back_inserter(outputs), &ValueDef::name);
  for (const NodeDef& node : graph.nodes) {
    const auto reads = [&](const std::set<std::string>& names) {
      return std::ranges::any_of(node.inputs, [&](const std::string& name) { return names.contains(name); });
    };
    if (blocked.contains(node.name) || reads(lost)) {
      lost.insert(node.outputs.begin(), node.outputs.end());
      outputs.insert(outputs.end(), node.inputs.begin(), node.inputs.end());
    } else if (reads(live) && node.op_type != "Shape" && node.op_type != "Size") {
      live.insert(node.outputs.begin(), node.outputs.end());
    }
    lost.erase("");
  }
  std::erase_if(
      outputs, [&](const std::string& name) { return name.empty() || inputs.contains(name) || live.erase(name) == 0; });
  return outputs;
}

class OnnxFrontend final : public compiler::Frontend {
 public:
  OnnxFrontend()
      : Frontend(
            {.name = "onnx", .title = "ONNX", .is_fallback = true, .takes_context = true, .takes_new_weights = true}) {}

  [[nodiscard]] compiler::ImportedModel import(const compiler::ImportRequest& request,
                                               const compiler::Context& /*context*/) const override {
    return {import_file(request.path, request.options)};
  }

  [[nodiscard]] std::optional<compiler::Outline> outline(const std::string& path,
                                                         const ImportOptions& options) const override {
    return in_context(path, [&] { return outline_file(path, options); });
  }

  [[nodiscard]] std::string read_vocabulary(const std::string& path) const override {
    return gguf::ModelFolder(path).vocabulary(std::nullopt);
  }

  [[nodiscard]] std::optional<Strings> values_before(const std::string& path, const std::set<std::string>& blocked,
                                                     const Strings& outputs) const override {
    return last_values_before(read_model(path).graph, blocked, outputs);
  }
};

}  // namespace

std::unique_ptr<compiler::Frontend> make_frontend() { return std::make_unique<OnnxFrontend>(); }

}  // namespace ingot::onnx_import

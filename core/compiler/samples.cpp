#include "core/compiler/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "core/base/error.h"
#include "core/compiler/routes.h"
#include "core/ops/ops.h"
#include "core/passes/passes.h"
#include "core/quant/streams.h"

namespace ingot::compiler {
namespace {

constexpr int64_t kLongestSampleSide = 16384;

quant::ImageScaling image_scaling(const route::ImageRequest& image, const Module& module, const Registry& registry) {
  quant::ImageScaling scaling;
  if (!image.mean.empty()) scaling.mean = image.mean;
  if (!image.deviation.empty()) scaling.deviation = image.deviation;
  if (image.format.empty()) return scaling;
  // Files hold RGB of any size, whatever the caller's camera gives.
  route::ImageRequest of_files = image;
  of_files.format = image.format == "gray" ? "gray" : "rgb";
  of_files.size.clear();
  of_files.rows = of_files.columns = {1, kLongestSampleSide};
  const quant::Runner stages =
      registry.make_runner(PassManager().run(route::image_stages(module, of_files), common_pipeline()));
  scaling.prepare = [=](const std::string& file) { return stages(std::array{read_pixels(file, of_files)})[0]; };
  return scaling;
}

bool chooses_a_branch(const Graph& graph, const Value& input) {
  std::unordered_set<const Value*> derived{&input};
  for (const auto& node : graph.nodes) {
    if (node->is(op::if_) && derived.contains(node->inputs[0])) return true;
    if (std::ranges::none_of(node->inputs, [&](const Value* value) { return derived.contains(value); })) continue;
    for (const Value& output : node->outputs) derived.insert(&output);
  }
  return false;
}

}  // namespace

std::map<std::string, Tensor> settled_switches(const Module& module, const SampleOptions& options) {
  std::map<std::string, Tensor> switches;
  for (size_t i = 0; i < module.input_names.size() && !options.path.empty(); ++i) {
    const Value& input = module.program->inputs[i];
    const auto& [dtype, shape] = input.type;
    if (is_float(dtype) || product(shape) != 1 || !chooses_a_branch(*module.program, input)) continue;
    if (const std::optional<int64_t> value =
            quant::only_value(options.path, {module.input_names[i], i, to_ints(shape)}))
      switches[module.input_names[i]] = Tensor::of_integers(dtype, to_ints(shape), std::array{*value});
  }
  return switches;
}

Strings sample_places(const std::string& model_path, const SampleOptions& options, bool is_lossy) {
  if (!options.path.empty()) return {options.path};
  return is_lossy && !options.is_synthetic ? quant::places_beside(model_path) : Strings();
}

decltype(ImportOptions::sample_shape) sample_shapes(const std::string& model_path, const SampleOptions& options) {
  return [=](const DeclaredInput& input) -> std::optional<Ints> {
    try {
      std::optional<Ints> shape = quant::sample_shape(sample_places(model_path, options, true), input);
      // Samples may leave out a state, whose one open axis is then that of the batch.
      if (!shape && !options.path.empty() && input.index > 0 && std::ranges::count(input.shape, -1) == 1)
        std::ranges::replace(shape.emplace(input.shape), -1, 1);
      return shape;
    } catch (const Error&) {
      if (!options.path.empty()) throw;
      return std::nullopt;  // nobody asked for those beside the model
    }
  };
}

SampleSet choose_samples(const SampleQuery& query, const Module& module, const Context& context) {
  const Strings places = sample_places(query.model_path, query.options, true);
  const quant::States named = quant::named_states(module, query.options.states);
  const quant::Host host{
      [&](const Module& model) { return context.registry.make_runner(PassManager().run(model, common_pipeline())); }};
  const auto open = [&](const std::string& origin) {
    const quant::ImageScaling scaling = image_scaling(query.image, module, context.registry);
    return SampleSet{quant::survey(quant::open_streams(places, module, scaling, named, host), module, query.calibrates),
                     origin};
  };
  if (!query.options.path.empty()) return open(query.options.path);
  SampleSet none;
  none.calibration.states = named;
  none.calibration.absence = "none lie beside it";
  if (!places.empty()) {
    const std::string origin = places.size() > 1 ? fmt::format("{} to {}", places[0], places.back()) : places[0];
    try {
      return open(origin + ", beside the model");
    } catch (const Error& error) {
      // Nobody asked for these, and the compile may not need them.
      context.diagnostics.info(fmt::format("the samples beside the model are not used: {}", error.what()));
      none.calibration.absence = fmt::format("those beside it cannot be used ({})", error.what());
    }
  }
  if (!query.calibrates || (!query.options.is_synthetic && !query.may_be_made_up)) return none;
  quant::Samples made_up = quant::synthetic_samples(module);
  made_up.states = named;
  return {quant::survey(made_up, module, false)};
}

}  // namespace ingot::compiler

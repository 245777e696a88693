#include "backends/tosa/target/quantized_job.h"

#include <algorithm>

#include "backends/tosa/target/describe.h"
#include "core/compiler/op_precisions.h"
#include "core/eval/value_ranges.h"
#include "core/support/fail.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

using compiler::Precision;

/// What the input's own grid spans.
std::optional<Range> grid_range(const Port& port) {
  if (!is_float(port.dtype) || !port.scale) return std::nullopt;
  const quant::Grid grid{port.physical_dtype, *port.scale, port.zero_point};
  // An input with a limit has the steps of an 8-bit quantizer, and room to spare.
  const Range steps = range_of(port.valid_range ? DType::i8 : grid.dtype);
  return Range{grid.real(steps.low), grid.real(steps.high)};
}

int64_t samples_used(std::span<const Artifact> graphs) {
  return std::ranges::max_element(graphs, {}, &Artifact::samples)->samples;
}

void report_choices(compiler::Job& job, const std::vector<quant::Override>& choices) {
  std::map<std::string, Strings> by_choice;
  for (const quant::Override& rule : choices) {
    for (const std::string& text : rule.texts()) {
      job.contract().route.choices.push_back(text);
      by_choice[text.substr(text.rfind('=') + 1)].push_back(rule.pattern);
    }
  }
  for (const auto& [choice, names] : by_choice) {
    const std::string what = choice == "a16" ? "16 bits" : choice == "host" ? "the host" : choice + " ranges";
    job.diagnostics().info(fmt::format("the search chose {} for {}", what, display_all(names)));
  }
}

}  // namespace

void require_fixed_sizes(const Module& module) {
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    if (const Type& type = module.program->inputs[i].type; !is_static(type.shape)) {
      unsupported("input {} is {}, and TOSA needs fixed sizes; fix each with --dim NAME=N",
                  display(module.input_names[i]), type.text());
    }
  }
}

void PreparedJob::mark_as_mask(size_t input) {
  if (input >= samples.ranges.size()) return;
  if (std::optional<Range>& range = samples.ranges[input]) range->low = -INFINITY;
}

PreparedJob prepare_job(compiler::Job& job, const Settings& settings) {
  require_fixed_sizes(job.model());
  PreparedJob prepared{.samples = job.precision() == Precision::f32 ? compiler::SampleSet() : job.open_samples(),
                       .settings = settings};
  prepared.model = job.passes().run(job.model(), pipeline());
  std::vector<Precision> weight_types{Precision::int8};
  if (settings.quantizer.weight_bits == 4) weight_types.push_back(Precision::int4);
  add_op_precisions(prepared.settings.quantizer, job.precisions().by_class, weight_types, weight_types.back(),
                    prepared.model);
  prepared.settings.states = prepared.samples.calibration.states;
  prepared.settings.output_types = job.stages().quantized_outputs;
  return prepared;
}

void record_quantization(compiler::Job& job, const PreparedJob& prepared, std::span<const Artifact> graphs) {
  describe_settings(job.contract(), prepared.settings, job.precision());
  std::vector<quant::Override> choices;
  for (const Artifact& graph : graphs) {
    for (const Warning& warning : graph.warnings) job.warn(warning);
    std::ranges::copy(graph.choices, std::back_inserter(choices));
  }
  if (job.precision() == Precision::int8) job.record_calibration(prepared.samples, samples_used(graphs));
  report_choices(job, choices);
}

compiler::Comparison comparison_for(const PreparedJob& prepared, std::span<const Artifact> graphs,
                                    const Module& reference, const Module& candidate) {
  quant::InputRanges ranges(reference.input_names.size());
  for (const Artifact& graph : graphs) {
    for (const Port& port : graph.ports.inputs) {
      const auto input = std::ranges::find(reference.input_names, port.name);
      if (input != reference.input_names.end()) ranges[input - reference.input_names.begin()] = grid_range(port);
    }
  }
  const Settings& settings = prepared.settings;
  return {.reference = reference,
          .candidate = candidate,
          .wider = settings.target.has(kProFp) ? "--precision f32"
                   : settings.widens_all       ? "--target tosa-fp"
                                               : "--extension int16",
          .calibrated_on = samples_used(graphs),
          .made_up = quant::synthetic_samples(reference, ranges),
          .keeps_own_scales =
              settings.float_type != DType::f16 && std::ranges::none_of(graphs, &Artifact::has_coarser_scales)};
}

compiler::NodeProbes node_probes(const Artifact& graph, const quant::Samples& samples) {
  if (!graph.probes) bug("a float graph has no probes");
  const Probes& probes = *graph.probes;
  return {probes.module, probes.values, import_graph({probes.block}, &probes.ports),
          transposed(samples, probes.input_perms)};
}

}  // namespace ingot::tosa

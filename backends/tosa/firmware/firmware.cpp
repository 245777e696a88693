#include "backends/tosa/firmware/firmware.h"

#include <algorithm>
#include <unordered_set>

#include "backends/cpu/compile.h"
#include "backends/cpu/own_ops.h"
#include "backends/tosa/firmware/partition.h"
#include "backends/tosa/target/describe.h"
#include "backends/tosa/target/quantized_job.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/quant/input_guard.h"
#include "core/support/fail.h"
#include "frontends/tosa/file.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

/// How often a compile that is too far from float moves the node that loses most to the host, and tries again.
constexpr size_t kMostMovedNodes = 3;

size_t index_of(const Values& values, const Value* value) { return std::ranges::find(values, value) - values.begin(); }

/// The states whose two ends are among these values, with their places there.
quant::States states_among(const Graph& model, const quant::States& states, const Values& inputs,
                           const Values& outputs) {
  quant::States found;
  for (const quant::State state : states) {
    const quant::State own{index_of(inputs, &model.inputs[state.input]),
                           index_of(outputs, model.outputs[state.output])};
    if (own.input < inputs.size() && own.output < outputs.size()) found.push_back(own);
  }
  return found;
}

/// The values whose order or number the data decides, such as the boxes after NMS. Small errors reorder them.
std::unordered_set<const Value*> selected_values(const Graph& graph) {
  std::unordered_set<const Value*> selected;
  for (const auto& node : graph.nodes) {
    const bool selects =
        node->is(op::suppress) || (node->is(op::top_k) && node->dims("k")[0] != 1) ||
        std::ranges::any_of(values_read(*node), [&](const Value* value) { return selected.contains(value); });
    for (const Value& output : node->outputs) {
      if (selects || !is_static(output.type.shape)) selected.insert(&output);
    }
  }
  return selected;
}

/// One division of the model, with its graphs compiled.
class DividedModel {
 public:
  DividedModel(compiler::Job& job, PreparedJob& prepared)
      : job_(job), prepared_(prepared), model_(prepared.model), parts_(partition(model_, prepared.settings)) {
    Sources crossings;
    for (const Segment& segment : parts_.segments) {
      const Module& module = modules_.emplace_back(extract(model_, segment, modules_.size()));
      crossings.insert(crossings.end(), module.input_names.begin(), module.input_names.end());
    }
    prepared.settings.quantizer.check_overrides(model_, crossings);
    for (size_t index = 0; index < modules_.size(); ++index) compile_segment(index);
  }

  [[nodiscard]] std::vector<Artifact>& graphs() { return graphs_; }
  [[nodiscard]] const Partition& parts() const { return parts_; }

  [[nodiscard]] Module simulation() const { return simulated(model_.program->outputs, model_.output_names); }

  [[nodiscard]] Module host_code() const {
    const auto call = [&](Builder& builder, size_t index, const Vals& inputs) {
      Types results;
      for (const Port& port : graphs_[index].ports.outputs)
        results.push_back({port.physical_dtype, to_shape(port.physical_shape)});
      return cpu::call_device(builder, static_cast<int64_t>(index), inputs, results);
    };
    return assemble(model_, parts_, with_conversions(call), model_.program->outputs, model_.output_names);
  }

  /// The model's outputs, and in place of those that a selection makes, the tensors that the NPU gives.
  [[nodiscard]] std::pair<compiler::Comparison, compiler::SampleSet> comparison() const {
    const Graph& graph = *model_.program;
    const std::unordered_set<const Value*> selected = selected_values(graph);
    Values judged;
    Strings names;
    const auto add = [&](const Values& values, const Strings& their_names) {
      for (size_t i = 0; i < values.size(); ++i) {
        if (selected.contains(values[i]) || std::ranges::count(names, their_names[i]) > 0) continue;
        judged.push_back(values[i]);
        names.push_back(their_names[i]);
      }
    };
    add(graph.outputs, model_.output_names);
    const bool has_selections = judged.size() < graph.outputs.size();
    for (size_t index = 0; has_selections && index < modules_.size(); ++index)
      add(parts_.segments[index].outputs, modules_[index].output_names);

    Module reference = with_outputs(model_, judged);
    reference.output_names = names;
    compiler::Comparison compared = comparison_for(prepared_, graphs_, reference, simulated(judged, names));
    compared.probes = [this](const quant::Samples& samples) {
      std::vector<compiler::NodeProbes> probes;
      for (size_t index = 0; index < graphs_.size(); ++index)
        probes.push_back(node_probes(graphs_[index], samples_for(index, samples)));
      return probes;
    };
    compiler::SampleSet samples = prepared_.samples;
    Values inputs;
    for (const Value& input : graph.inputs) inputs.push_back(&input);
    samples.validation.states = states_among(graph, samples.validation.states, inputs, judged);
    return {compared, samples};
  }

 private:
  /// What the float model gives a segment.
  [[nodiscard]] quant::Samples samples_for(size_t index, quant::Samples samples) const {
    const Segment& segment = parts_.segments[index];
    samples.states = states_among(*model_.program, prepared_.settings.states, segment.inputs, segment.outputs);
    if (samples.count == 0) return samples;
    samples.load = [load = samples.load, run = job_.host().make_runner(with_outputs(model_, segment.inputs))](
                       int64_t sample) { return run(load(sample)); };
    return samples;
  }

  void compile_segment(size_t index) {
    const Segment& segment = parts_.segments[index];
    const quant::Samples samples = samples_for(index, prepared_.samples.calibration);
    Settings settings = prepared_.settings;
    settings.states = samples.states;
    settings.output_types.clear();
    for (const auto& [output, dtype] : prepared_.settings.output_types)
      settings.output_types[index_of(segment.outputs, model_.program->outputs[output])] = dtype;
    Artifact& graph = graphs_.emplace_back(compile(modules_[index], settings, samples, job_.host(), job_.passes()));
    const auto bytes = std::make_shared<std::string>(graph.bytes);
    blocks_.push_back(read(*bytes, bytes));
    for (size_t i = 0; i < segment.inputs.size(); ++i) {
      const size_t input =
          std::ranges::find(model_.input_names, modules_[index].input_names[i]) - model_.input_names.begin();
      if (segment.inputs[i]->producer == nullptr && i < graph.masks.size() && graph.masks[i])
        prepared_.mark_as_mask(input);
    }
  }

  /// Wraps a call on a graph's own tensors in the conversions from and to the model's.
  [[nodiscard]] SegmentCall with_conversions(SegmentCall call) const {
    return [this, call = std::move(call)](Builder& builder, size_t index, Vals values) {
      const Ports& ports = graphs_[index].ports;
      const Block& block = blocks_[index][0];
      for (size_t i = 0; i < values.size(); ++i) {
        builder.sources = {ports.inputs[i].name};
        // The checks on a tensor are known by its name, and the model's inputs have theirs already.
        Port port = ports.inputs[i];
        port.name += fmt::format(" of graph {}", index);
        values[i] = to_physical(values[i], port, block.slots[block.inputs[i]]);
      }
      builder.sources = {fmt::format("graph{}", index)};
      values = call(builder, index, values);
      for (size_t i = 0; i < values.size(); ++i) {
        builder.sources = {ports.outputs[i].name};
        values[i] = to_logical(values[i], ports.outputs[i]);
      }
      return values;
    };
  }

  [[nodiscard]] Module simulated(const Values& outputs, const Strings& names) const {
    const auto call = [&](Builder& builder, size_t index, const Vals& inputs) {
      return import_block(blocks_[index], builder, inputs, graphs_[index].ports.is_narrowed_to_f16,
                          fmt::format("graph{} ", index));
    };
    return assemble(model_, parts_, with_conversions(call), outputs, names);
  }

  compiler::Job& job_;
  PreparedJob& prepared_;
  const Module& model_;
  const Partition parts_;
  std::vector<Module> modules_;
  std::vector<Artifact> graphs_;
  std::vector<Blocks> blocks_;
};

/// Moves nodes to the host until the result is accurate enough, or that does not help.
std::unique_ptr<DividedModel> divide_accurately(compiler::Job& job, PreparedJob& prepared) {
  std::vector<quant::Override> moved;
  auto divided = std::make_unique<DividedModel>(job, prepared);
  const Settings& settings = prepared.settings;
  const bool may_move =
      !settings.target.has(kProFp) && settings.quantizer.search && prepared.samples.validation.are_real();
  while (may_move && moved.size() < kMostMovedNodes) {
    const auto [compared, samples] = divided->comparison();
    const Sources blamed = job.try_judging(compared, samples).blamed;
    if (blamed.empty()) break;
    prepared.settings.quantizer.overrides.push_back({.pattern = blamed.back(), .is_on_host = true});
    try {
      divided = std::make_unique<DividedModel>(job, prepared);
    } catch (const Error& error) {
      if (error.status() != Status::unsupported) throw;
      break;  // nothing would be left for the NPU
    }
    moved.push_back(settings.quantizer.overrides.back());
  }
  std::ranges::copy(moved, std::back_inserter(divided->graphs()[0].choices));
  return divided;
}

void describe_firmware(compiler::Job& job, DividedModel& divided, const Firmware& firmware) {
  compiler::Contract& contract = job.contract();
  Features features = 0;
  std::unordered_set<std::string> rounded_to_bytes;
  for (const Artifact& graph : divided.graphs()) {
    features |= graph.features;
    compiler::GraphEntry& entry = contract.graphs.emplace_back(compiler::GraphEntry{.hash = graph_hash(graph.bytes)});
    std::ranges::transform(graph.ports.inputs, std::back_inserter(entry.inputs), physical_form);
    for (const Port& port : graph.ports.inputs) {
      if (size_of(port.physical_dtype) == 1) rounded_to_bytes.insert(port.name);
    }
    for (const Port& port : graph.ports.outputs) {
      entry.outputs.push_back(physical_form(port));
      for (compiler::PortEntry& output : contract.outputs) {
        if (output.name == port.name && is_float(port.dtype) && is_integer(output.dtype))
          std::tie(output.physical.scale, output.physical.zero_point) = std::tie(port.scale, port.zero_point);
      }
    }
  }
  for (compiler::PortEntry& input : contract.inputs) {
    if (!rounded_to_bytes.contains(input.name)) input.least_span.reset();
  }
  describe_graphs(contract, firmware.graphs, features);
  contract.stats.arena_bytes = firmware.host.plan.arena_bytes;
  contract.stats.assumed_sizes = firmware.host.assumed_sizes;
  if (!contract.stats.assumed_sizes.empty()) {
    job.warn({"unbounded-memory", "a size has no bound, so the header cannot say how much memory the host needs",
              "give --image-size HEIGHTxWIDTH for a route, or --dim NAME=MIN..MAX"});
  }
  contract.emit = "firmware";
  contract.host = divided.parts().reasons;
  for (const compiler::HostEntry& part : contract.host)
    job.diagnostics().info(fmt::format("the host runs {}: {}", display_all(part.nodes), part.reason));
}

}  // namespace

Firmware make_firmware(compiler::Job& job, const Settings& settings) {
  if (job.is_infer_only()) invalid("--emit firmware compiles the stages in, so it cannot go with --infer-only");
  PreparedJob prepared = prepare_job(job, settings);
  const std::unique_ptr<DividedModel> divided = divide_accurately(job, prepared);
  record_quantization(job, prepared, divided->graphs());
  if (divided->graphs()[0].probes) {
    const auto [compared, samples] = divided->comparison();
    job.judge(compared, samples);
  }

  quant::InputRanges ranges;
  for (const compiler::PortEntry& input : job.contract().inputs) ranges.push_back(input.calibrated_range);
  Firmware firmware{.simulation = job.with_stages(quant::with_input_guards(divided->simulation(), ranges))};
  PassManager passes;
  const Module host = job.with_same_stages(quant::with_input_guards(divided->host_code(), ranges));
  firmware.host = cpu::compile(passes.run(host, common_pipeline()), passes, cpu::kSmallTuning);
  for (const Artifact& graph : divided->graphs()) firmware.graphs.push_back(graph.bytes);
  describe_firmware(job, *divided, firmware);
  return firmware;
}

}  // namespace ingot::tosa

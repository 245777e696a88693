#include "backends/tosa/target/graph.h"

#include <algorithm>

#include "backends/tosa/target/describe.h"
#include "backends/tosa/target/quantized_job.h"
#include "core/support/fail.h"
#include "core/tosa/packing.h"
#include "frontends/tosa/file.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

void pack_graph_outputs(Artifact& artifact, Target target) {
  const std::string bytes = std::move(artifact.bytes);
  Blocks blocks = read(bytes, nullptr);
  target.features |= features_used(blocks);
  const DType dtype = pack_outputs(blocks[0], route::kPackedName);
  const std::vector<Violation> violations = validate(blocks, target);
  if (!violations.empty()) unsupported("--pack-outputs: {}", violations[0].text());
  for (Port& port : artifact.ports.outputs) port.physical_dtype = dtype;
  artifact.bytes = write(blocks);
}

void leave_stages(compiler::Job& job, const Ports& ports) {
  std::vector<route::Stage> before = job.stages().before;
  std::vector<route::Stage> after = job.stages().after;
  if (!job.is_infer_only()) add_port_stages(before, after, ports, job.packs_outputs());
  for (const auto& [index, dtype] : job.stages().quantized_outputs)
    std::erase_if(after, [&, &name = ports.outputs[index].name](const route::Stage& stage) {
      return stage.kernel == "dequantize" && stage.tensor == name;
    });
  job.leave_stages_to_caller(before, after);
}

}  // namespace

std::vector<Obstacle> find_obstacles(compiler::Job& job, const Settings& settings) {
  require_fixed_sizes(job.model());
  return find_obstacles(job.passes().run(job.model(), pipeline()), settings);
}

std::string make_graph(compiler::Job& job, const Settings& settings) {
  PreparedJob prepared = prepare_job(job, settings);
  const Module& model = prepared.model;
  prepared.settings.quantizer.check_overrides(model);
  if (std::ranges::count(settings.quantizer.overrides, true, &quant::Override::is_on_host) > 0)
    invalid("--override NODE=host is for --emit firmware");
  Artifact artifact = compile(model, prepared.settings, prepared.samples.calibration, job.host(), job.passes());
  for (size_t i = 0; i < artifact.masks.size(); ++i) {
    if (artifact.masks[i]) prepared.mark_as_mask(i);
  }
  record_quantization(job, prepared, {&artifact, 1});
  if (artifact.probes) {
    const Blocks blocks = read(artifact.bytes, nullptr);
    compiler::Comparison compared =
        comparison_for(prepared, {&artifact, 1}, model, import_graph(blocks, &artifact.ports));
    compared.probes = [&](const quant::Samples& samples) { return std::vector{node_probes(artifact, samples)}; };
    job.judge(compared, prepared.samples);
  }

  if (job.packs_outputs()) pack_graph_outputs(artifact, settings.target);
  describe_ports(job.contract(), artifact.ports);
  if (job.packs_outputs()) mark_packed(job.contract().outputs);
  describe_graphs(job.contract(), {artifact.bytes}, artifact.features);
  job.contract().hashes.emplace_back("artifact", graph_hash(artifact.bytes));
  leave_stages(job, artifact.ports);
  return std::move(artifact.bytes);
}

}  // namespace ingot::tosa

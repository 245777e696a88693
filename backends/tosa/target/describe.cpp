#include "backends/tosa/target/describe.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/ops/ops.h"
#include "frontends/tosa/file.h"

namespace ingot::tosa {
namespace {

using compiler::PlanReport;
using Stages = std::vector<route::Stage>;

void record_physical_forms(compiler::PortEntries& entries, const std::vector<Port>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    compiler::PortEntry& entry = entries.at(i);
    entry.shape.assign(port.shape.begin(), port.shape.end());
    entry.physical = {
        {port.physical_name, port.physical_dtype, {port.physical_shape.begin(), port.physical_shape.end()}},
        port.perm,
        port.scale,
        port.zero_point};
    if (size_of(port.physical_dtype) > 1) entry.least_span.reset();
    entry.valid_range = port.valid_range;
  }
}

/// Removes the route's transpose of a port that the graph's own layout undoes.
bool cancels(Stages& stages, const Port& port, const Ints& undone) {
  return std::erase_if(
             stages, [&](const route::Stage& stage) { return stage.tensor == port.name && stage.perm == undone; }) > 0;
}

/// In the order of an input's.
Stages port_stages(Stages& routed, const std::vector<Port>& ports, bool are_inputs) {
  Stages stages;
  for (const Port& port : ports) {
    const Ints perm = are_inputs || port.perm.empty() ? port.perm : inverse(port.perm);
    if (!perm.empty() && !cancels(routed, port, inverse(perm)))
      stages.push_back({"transpose", port.name, "by " + ingot::to_text(perm)});
  }
  for (const Port& port : ports) {
    if (port.shape.size() != port.physical_shape.size())
      stages.push_back({"reshape", port.name, "to " + ingot::to_text(are_inputs ? port.physical_shape : port.shape)});
  }
  for (const Port& port : ports) {
    if (port.scale)
      stages.push_back({are_inputs ? "quantize" : "dequantize", port.name,
                        fmt::format("scale {:g}, zero point {}", *port.scale, port.zero_point)});
  }
  for (const Port& port : ports) {
    if (port.scale || port.dtype == port.physical_dtype) continue;
    stages.push_back({"cast", port.name,
                      fmt::format("{} to {}", ingot::name_of(are_inputs ? port.dtype : port.physical_dtype),
                                  ingot::name_of(are_inputs ? port.physical_dtype : port.dtype))});
  }
  return stages;
}

class GraphView final : public compiler::PlanView {
 public:
  explicit GraphView(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] PlanReport report() const override {
    const Block block = read(bytes_, nullptr).at(0);
    const auto ports = [&](const std::vector<size_t>& slots) {
      std::vector<PlanReport::Port> listed;
      for (const size_t slot : slots) listed.push_back({block.slots[slot].name, static_cast<int64_t>(slot)});
      return listed;
    };
    PlanReport plan{ports(block.inputs), ports(block.outputs)};
    for (const Operator& node : block.operators) {
      if (node.inputs.empty()) continue;
      Ints reads(node.inputs.begin(), node.inputs.end());
      std::erase_if(reads, [&](int64_t slot) { return block.slots[slot].data.has_value(); });
      const Slot& result = block.slots[node.outputs.at(0)];
      plan.instructions.push_back({.kernel = std::string(name_of(node.op)),
                                   .ops = {result.type_text()},
                                   .sources = {node.source.empty() ? result.name : node.source},
                                   .reads = reads,
                                   .writes = Ints(node.outputs.begin(), node.outputs.end())});
    }
    return plan;
  }

  [[nodiscard]] std::string listing() const override {
    const auto slots = [](const Ints& numbers) { return fmt::format("[{}]", fmt::join(numbers, ",")); };
    const PlanReport plan = report();
    std::string text;
    for (const PlanReport::Instruction& each : plan.instructions) {
      text += fmt::format("{:<8} {:<20} {:<16} {:<28} # {}\n", slots(each.writes), each.kernel, slots(each.reads),
                          each.ops[0], display(each.sources[0]));
    }
    return text;
  }

 private:
  std::string bytes_;
};

}  // namespace

void describe_graph(compiler::Contract& contract, std::string_view bytes, Features features) {
  compiler::Stats& stats = contract.stats;
  int64_t instructions = 0;
  stats.weight_bytes = 0;
  for (const Block& block : read(bytes, nullptr)) {
    for (const Operator& node : block.operators) {
      if (node.inputs.empty()) continue;
      ++stats.kernels[std::string(name_of(node.op))];
      ++instructions;
    }
    for (const Slot& slot : block.slots)
      stats.weight_bytes += slot.data ? (slot.data->count() * info(slot.dtype).bits + 7) / 8 : 0;
  }
  stats.instructions = instructions;
  stats.arena_bytes = 0;
  contract.route.needs = {{"tosa", "1.0"}, {"features", feature_names(features)}};
  contract.hashes.emplace_back("artifact", graph_hash(bytes));
}

void describe_ports(compiler::Contract& contract, const Ports& ports) {
  contract.dims.clear();
  record_physical_forms(contract.inputs, ports.inputs);
  record_physical_forms(contract.outputs, ports.outputs);
}

void add_port_stages(Stages& before, Stages& after, const Ports& ports, bool is_packed) {
  const Stages into = port_stages(before, ports.inputs, true);
  before.insert(before.end(), into.begin(), into.end());
  Stages out_of = port_stages(after, ports.outputs, false);
  // A scale is the same for every element, so the layout may be undone first.
  std::stable_partition(out_of.begin(), out_of.end(),
                        [](const route::Stage& stage) { return stage.kernel == "reshape"; });
  if (is_packed)
    out_of.insert(out_of.begin(), {"unpack", route::kPackedName, fmt::format("into {} outputs", ports.outputs.size())});
  after.insert(after.begin(), out_of.begin(), out_of.end());
}

std::unique_ptr<compiler::PlanView> view_of(std::string bytes) { return std::make_unique<GraphView>(std::move(bytes)); }

}  // namespace ingot::tosa

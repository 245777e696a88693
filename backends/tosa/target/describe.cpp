#include "backends/tosa/target/describe.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/tosa/target/vela.h"
#include "core/ops/ops.h"

namespace ingot::tosa {
namespace {

using compiler::PlanReport;
using Stages = std::vector<route::Stage>;

void record_physical_forms(compiler::PortEntries& entries, const std::vector<Port>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    compiler::PortEntry& entry = entries.at(i);
    entry.shape.assign(port.shape.begin(), port.shape.end());
    entry.physical = physical_form(port);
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

/// The block's slots are numbered from `first_slot`.
void add_block(PlanReport& plan, const Block& block, int64_t first_slot) {
  const auto number = [&](size_t slot) { return first_slot + static_cast<int64_t>(slot); };
  for (const size_t slot : block.inputs) plan.inputs.push_back({block.slots[slot].name, number(slot)});
  for (const size_t slot : block.outputs) plan.outputs.push_back({block.slots[slot].name, number(slot)});
  for (const Operator& node : block.operators) {
    if (node.inputs.empty()) continue;
    const Slot& result = block.slots[node.outputs.at(0)];
    PlanReport::Instruction listed{
        std::string(name_of(node.op)), {result.type_text()}, {node.source.empty() ? result.name : node.source}};
    for (const size_t slot : node.inputs) {
      if (!block.slots[slot].data) listed.reads.push_back(number(slot));
    }
    std::ranges::transform(node.outputs, std::back_inserter(listed.writes), number);
    plan.instructions.push_back(listed);
  }
}

class GraphView final : public compiler::PlanView {
 public:
  GraphView(Strings graphs, Npu npu) : graphs_(std::move(graphs)), npu_(npu) {}

  [[nodiscard]] PlanReport report() const override {
    PlanReport plan;
    int64_t first_slot = 0;
    for (const std::string& bytes : graphs_) {
      const Block block = read(bytes, nullptr).at(0);
      add_block(plan, block, first_slot);
      first_slot += std::ssize(block.slots);
    }
    return plan;
  }

  [[nodiscard]] std::optional<compiler::DeviceEstimate> device_estimate(const std::string& command) const override {
    if (npu_ == Npu::any) return std::nullopt;
    return estimate_with_vela(graphs_, Target{.npu = npu_}.device(), command);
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
  Strings graphs_;
  Npu npu_;
};

}  // namespace

void describe_graphs(compiler::Contract& contract, const Strings& graphs, Features features) {
  compiler::Stats& stats = contract.stats;
  int64_t instructions = 0;
  stats.weight_bytes = 0;
  Blocks blocks;
  for (const std::string& bytes : graphs) std::ranges::move(read(bytes, nullptr), std::back_inserter(blocks));
  for (const Block& block : blocks) {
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

void describe_settings(compiler::Contract& contract, const Settings& settings, compiler::Precision precision) {
  const Target& target = settings.target;
  contract.route.capabilities = {{"features", feature_names(target.features)},
                                 {"level", target.level_8k ? "8k" : "none"},
                                 {"npu", target.npu == Npu::any ? compiler::Fact() : target.device().name}};
  contract.route.precision = settings.widens_all ? "int16" : compiler::name_of(precision);
}

compiler::PhysicalEntry physical_form(const Port& port) {
  return {{port.physical_name, port.physical_dtype, {port.physical_shape.begin(), port.physical_shape.end()}},
          port.perm,
          port.scale,
          port.zero_point};
}

std::unique_ptr<compiler::PlanView> view_of(Strings graphs, Npu npu) {
  return std::make_unique<GraphView>(std::move(graphs), npu);
}

Npu npu_in(const compiler::Contract& contract) {
  for (const Device& device : std::span(kDevices).subspan(1)) {
    if (std::ranges::count(contract.route.capabilities, std::pair<std::string, compiler::Fact>("npu", device.name)) > 0)
      return static_cast<Npu>(&device - kDevices);
  }
  return Npu::any;
}

}  // namespace ingot::tosa

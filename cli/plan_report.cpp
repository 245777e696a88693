#include "cli/plan_report.h"

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/plan/listing.h"
#include "cli/loaded.h"

namespace ingot::cli {

Ints made_up_sizes(const cpu::Plan& plan) {
  Ints sizes(plan.sizes.size());
  for (const cpu::SymbolInfo& symbol : plan.symbols) sizes[symbol.slot] = made_up_size(plan, symbol);
  return all_sizes(plan, sizes);
}

Ints all_sizes(const cpu::Plan& plan, Ints sizes) {
  cpu::Interpreter(plan, nullptr, nullptr).update_sizes(sizes.data());
  return sizes;
}

Json plan_report(const cpu::Plan& plan, const Ints& sizes) {
  Json instructions = Json::array();
  for (const cpu::Instruction& instruction : plan.instructions) {
    Ints reads = cpu::read_buffers(instruction);
    std::erase_if(reads, [&](int64_t buffer) { return plan.buffers[buffer].is_weight; });
    const int64_t written = cpu::written_buffer(instruction);
    const cpu::Cost cost = cpu::cost_of(plan, instruction, sizes);
    instructions.push_back({{"kernel", name_of(instruction)},
                            {"ops", cpu::program_ops(instruction)},
                            {"sources", instruction.sources},
                            {"reads", reads},
                            {"writes", written == cpu::kNoBuffer ? Ints() : Ints{written}},
                            {"operations", cost.operations},
                            {"executed_operations", cost.executed},
                            {"is_integer", cost.is_integer},
                            {"weight_bytes", cost.weight_bytes},
                            {"activation_bytes", cost.activation_bytes}});
  }
  Json slots = Json::array();
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const cpu::Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight || buffer.bytes == 0) continue;
    slots.push_back({{"slot", index},
                     {"offset", buffer.offset},
                     {"bytes", buffer.bytes},
                     {"first", buffer.first},
                     {"last", buffer.last}});
  }
  const auto ports = [](const std::vector<cpu::PortInfo>& all) {
    Json entries = Json::array();
    for (const cpu::PortInfo& port : all) entries.push_back({{"name", port.name}, {"slot", port.buffer}});
    return entries;
  };
  return {{"inputs", ports(plan.inputs)},
          {"outputs", ports(plan.outputs)},
          {"instructions", instructions},
          {"slots", slots}};
}

Json plan_report(const tosa::Block& block) {
  Json instructions = Json::array();
  for (const tosa::Operator& node : block.operators) {
    if (node.inputs.empty()) continue;
    std::vector<size_t> reads = node.inputs;
    std::erase_if(reads, [&](size_t slot) { return block.slots[slot].data.has_value(); });
    const tosa::Slot& result = block.slots[node.outputs.at(0)];
    instructions.push_back({{"kernel", tosa::name_of(node.op)},
                            {"ops", Strings{result.type_text()}},
                            {"sources", Strings{node.source.empty() ? result.name : node.source}},
                            {"reads", reads},
                            {"writes", node.outputs}});
  }
  const auto ports = [&](const std::vector<size_t>& slots) {
    Json entries = Json::array();
    for (const size_t slot : slots) entries.push_back({{"name", block.slots[slot].name}, {"slot", slot}});
    return entries;
  };
  return {{"inputs", ports(block.inputs)},
          {"outputs", ports(block.outputs)},
          {"instructions", instructions},
          {"slots", Json::array()}};
}

cpu::Isa isa_in_use(const Json& contract) {
  if (!contract.contains("isa")) return cpu::chosen_isa();
  for (const cpu::Isa isa : {cpu::Isa::generic, cpu::Isa::avx2, cpu::Isa::avx512}) {
    if (contract["isa"] == name_of(isa)) return std::min(isa, cpu::host_isa());
  }
  return cpu::host_isa();
}

cpu::Roofline roofline_for(const cpu::Plan& plan, cpu::Isa isa, int threads) {
  return cpu::measure_roofline(isa, threads, static_cast<double>(std::max(plan.weight_bytes, plan.arena_bytes)));
}

Json roofline_report(const cpu::Roofline& roofline) {
  Json bandwidths = Json::array();
  for (const auto& [bytes, rate] : roofline.bandwidths)
    bandwidths.push_back({{"working_set_bytes", bytes}, {"gbps", rate / 1e9}});
  return {{"gflops", roofline.float_operations / 1e9},
          {"int8_gops", roofline.integer_operations / 1e9},
          {"bandwidths", bandwidths}};
}

}  // namespace ingot::cli

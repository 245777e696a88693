#include "backends/cpu/target/plan_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/plan/division.h"
#include "backends/cpu/plan/listing.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "core/compiler/inputs.h"
#include "core/support/text.h"

namespace ingot::cpu {
namespace {

using compiler::PlanReport;

compiler::Signature::Axis axis_of(const SymbolInfo& symbol) { return {symbol.name, {symbol.min, symbol.max}}; }

std::vector<PlanReport::Port> reported_ports(const std::vector<PortInfo>& ports) {
  std::vector<PlanReport::Port> reported;
  for (const PortInfo& port : ports) reported.push_back({port.name, port.buffer});
  return reported;
}

class CpuPlanView final : public compiler::PlanView {
 public:
  CpuPlanView(Plan plan, Isa isa) : plan_(std::move(plan)), isa_(isa) {}

  [[nodiscard]] PlanReport report() const override { return report_plan(plan_, made_up_sizes()); }

  [[nodiscard]] std::string listing() const override {
    const Ints sizes = made_up_sizes();
    std::vector<std::string> speedups;
    for (const int64_t threads : {2, 4, 16, 64})
      speedups.push_back(fmt::format("{:.1f}x on {} threads", planned_speedup(plan_, sizes, threads), threads));
    return cpu::listing(plan_) + "\nplanned speedup: " + join(speedups) + "\n";
  }

  [[nodiscard]] std::optional<compiler::MachineRates> machine_rates() const override {
    return rates_of(roofline_for(plan_, isa_, available_threads()));
  }

 private:
  [[nodiscard]] Ints made_up_sizes() const {
    const compiler::Signature signature = signature_of(plan_);
    Ints sizes(plan_.sizes.size());
    for (const SymbolInfo& symbol : plan_.symbols) sizes[symbol.slot] = made_up_size(signature, axis_of(symbol));
    return all_sizes(plan_, sizes);
  }

  Plan plan_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<compiler::PlanView> view_of(Plan plan, Isa isa) {
  return std::make_unique<CpuPlanView>(std::move(plan), isa);
}

compiler::Signature signature_of(const Plan& plan) {
  compiler::Signature signature;
  for (const PortInfo& port : plan.inputs) {
    compiler::Signature::Input input{port.name, port.dtype};
    for (const Slot slot : port.shape) {
      const auto symbol = std::ranges::find(plan.symbols, slot, &SymbolInfo::slot);
      const int64_t fixed = plan.sizes[slot].left;
      input.shape.push_back(symbol != plan.symbols.end() ? axis_of(*symbol)
                                                         : compiler::Signature::Axis{"", {fixed, fixed}});
    }
    signature.inputs.push_back(input);
  }
  for (const PortInfo& port : plan.outputs) signature.output_names.push_back(port.name);
  return signature;
}

Ints all_sizes(const Plan& plan, Ints sizes) {
  Interpreter(plan, nullptr, nullptr).update_sizes(sizes.data());
  return sizes;
}

PlanReport report_plan(const Plan& plan, const Ints& sizes) {
  PlanReport report{reported_ports(plan.inputs), reported_ports(plan.outputs)};
  for (const Instruction& instruction : plan.instructions) {
    Ints reads = read_buffers(instruction);
    std::erase_if(reads, [&](int64_t buffer) { return plan.buffers[buffer].is_weight; });
    const Cost cost = cost_of(plan, instruction, sizes);
    report.instructions.push_back({.kernel = name_of(instruction),
                                   .ops = program_ops(instruction),
                                   .sources = instruction.sources,
                                   .reads = reads,
                                   .writes = written_buffers(instruction),
                                   .cost = compiler::InstructionCost{.operations = cost.operations,
                                                                     .executed_operations = cost.executed,
                                                                     .is_integer = cost.is_integer,
                                                                     .weight_bytes = cost.weight_bytes,
                                                                     .activation_bytes = cost.activation_bytes}});
  }
  for (int64_t index = 0; index < std::ssize(plan.buffers); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (!buffer.is_weight && buffer.bytes != 0)
      report.slots.push_back({index, buffer.offset, buffer.bytes, buffer.first, buffer.last});
  }
  return report;
}

Roofline roofline_for(const Plan& plan, Isa isa, int threads) {
  return measure_roofline(isa, threads, static_cast<double>(std::max(plan.weight_bytes, plan.arena_bytes)));
}

compiler::MachineRates rates_of(const Roofline& roofline) {
  return {roofline.float_operations, roofline.integer_operations, roofline.bandwidths};
}

}  // namespace ingot::cpu

#include "backends/cpu/interpreter/interpreter.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/interpreter/translate_program.h"
#include "backends/cpu/plan/chains.h"
#include "backends/cpu/runtime/pages.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cpu {
namespace {

/// No memory limits a tensor that exists only in a window.
constexpr int64_t kMaxWindowedBytes = int64_t{1} << 40;

KernelFunction kernel_for([[maybe_unused]] Isa isa, Kernel kernel) {
#if defined(__aarch64__)
  return neon::kernel_function(kernel);
#else
#if defined(__x86_64__)
  if (isa == Isa::avx512) return avx512::kernel_function(kernel);
  if (isa == Isa::avx2) return avx2::kernel_function(kernel);
#endif
  return generic::kernel_function(kernel);
#endif
}

Slots slots_read_by(const Instruction& instruction) {
  Slots slots = stage_slots(instruction);
  for_each_location(instruction, [&](const Location& location) { slots.push_back(location.byte_offset); });
  return slots;
}

}  // namespace

Isa chosen_isa() {
  const char* name = std::getenv("INGOT_ISA");
  if (name == nullptr || *name == '\0') return host_isa();
  for (const Isa isa : {Isa::generic, Isa::avx2, Isa::avx512}) {
    if (strcasecmp(name, name_of(isa)) == 0) return std::min(isa, host_isa());
  }
  invalid("INGOT_ISA: expected generic, avx2 or avx512, found {}", name);
}

Interpreter::Interpreter(Plan plan, const char* weights, std::shared_ptr<const void> owner, Isa isa)
    : plan_(std::move(plan)), weights_(weights), owner_(std::move(owner)) {
  verify_and_set_scratch(plan_);
  stacking_ = stacking_of(plan_);
  const bool is_fixed = plan_.has_fixed_arena();
  for (const auto* ports : {&plan_.inputs, &plan_.outputs}) {
    for (const PortInfo& port : *ports) {
      const Buffer& buffer = plan_.buffers[port.buffer];
      ports_.push_back({port.name.c_str(), port.dtype, std::ssize(port.shape), port.shape.data(), buffer.offset,
                        buffer.bytes, port.buffer});
    }
  }
  for (const SymbolInfo& symbol : plan_.symbols)
    symbols_.push_back({symbol.name.c_str(), symbol.slot, symbol.min, symbol.max});
  resolved_.resize(plan_.instructions.size());
  for (size_t i = 0; i < resolved_.size(); ++i) {
    const Instruction& instruction = plan_.instructions[i];
    const Program& program = instruction.program;
    labels_.push_back(label_of(instruction));
    Resolved& resolved = resolved_[i];
    resolved.slots = slots_read_by(instruction);
    resolved.values.resize(resolved.slots.size());
    resolved.addresses.resize(instruction.operands.size() + program.streams.size());
    resolved.reach.resize(resolved.addresses.size());
    resolved.function = kernel_for(isa, instruction.kernel);
    const int64_t* extents = resolved.values.data() + instruction.params.size();
    resolved.call = {
        resolved.values.data(),
        {program.steps.data(), static_cast<int>(program.steps.size()), static_cast<int>(program.outer_extents.size()),
         extents, extents + program.outer_extents.size(), translate_program(program.steps, resolved.actions)}};
  }
  for (int64_t index = 0; index < std::ssize(resolved_); ++index) {
    if (plan_.instructions[index].action != Action::chain) continue;
    resolved_[index].uses = window_uses(stages_of(plan_, index), windows_of(plan_.instructions[index]));
    for (const WindowUse& use : resolved_[index].uses) {
      resolved_[index].use_offsets.push_back(use.offset);
      resolved_[index + 1 + use.stage].in_windows |= 1U << use.operand;
    }
  }
  for (const std::string& label : labels_) label_pointers_.push_back(label.c_str());
  signature_ = {{ports_.data(), std::ssize(plan_.inputs)},
                {ports_.data() + plan_.inputs.size(), std::ssize(plan_.outputs)},
                {symbols_.data(), std::ssize(symbols_)},
                {label_pointers_.data(), std::ssize(label_pointers_)},
                std::ssize(plan_.sizes),
                is_fixed ? plan_.arena_bytes : 0,
                plan_.scratch_bytes,
                {stacking_.regions.data(), std::ssize(stacking_.regions)},
                {stacking_.below.data(), std::ssize(stacking_.below)},
                is_fixed ? 0 : std::ssize(plan_.buffers)};
}

std::unique_ptr<Interpreter> Interpreter::in_memory(const Compiled& compiled, Isa isa) {
  const auto pages = std::make_shared<Pages>(compiled.plan.weight_bytes);
  char* next = pages->data();
  compiled.write_weights([&](std::string_view bytes) { next = std::ranges::copy(bytes, next).out; });
  return std::make_unique<Interpreter>(compiled.plan, pages->data(), pages, isa);
}

List<char> Interpreter::vocabulary() const {
  if (plan_.vocabulary == kNoBuffer) return {};
  const Buffer& buffer = plan_.buffers[plan_.vocabulary];
  return {weights_ + buffer.offset, buffer.bytes};
}

void Interpreter::update_sizes(int64_t* sizes) {
  ++generation_;
  evaluate_sizes(plan_, sizes);
}

void Interpreter::find_addresses(int64_t index, const Machine& machine) {
  const Instruction& instruction = plan_.instructions[index];
  Resolved& resolved = resolved_[index];
  resolved.arena = nullptr;
  for (size_t i = 0; i < resolved.addresses.size(); ++i) {
    const size_t operands = instruction.operands.size();
    const Location& location =
        i < operands ? instruction.operands[i] : instruction.program.streams[i - operands].location;
    if (location.buffer == kNoBuffer) continue;
    if ((resolved.in_windows >> i & 1) != 0) {
      if (resolved.reach[i] > kMaxWindowedBytes)
        unsupported("{}: a tensor would take over {}", labels_[index], byte_text(kMaxWindowedBytes));
      continue;
    }
    const Buffer& buffer = plan_.buffers[location.buffer];
    const Arena::Placement place = buffer.is_weight || signature_.has_fixed_arena()
                                       ? Arena::Placement{buffer.offset, buffer.bytes, 0, 0}
                                       : machine.arena.placement(location.buffer);
    if (resolved.reach[i] > place.room)
      invalid("{}: the tape is damaged: an instruction reaches outside its buffer", labels_[index]);
    // The offset of an operand that is never touched was not verified.
    resolved.addresses[i] = (buffer.is_weight ? const_cast<char*>(weights_) : machine.arena.data()) + place.offset +
                            std::clamp<int64_t>(machine.sizes[location.byte_offset], 0, place.room);
  }
  resolved.arena = machine.arena.data();
}

const Interpreter::Resolved& Interpreter::resolve(int64_t index, const Machine& machine) {
  Resolved& resolved = resolved_[index];
  if (resolved.generation == generation_) return resolved;
  const auto value_of = [&](Slot slot) { return machine.sizes[slot]; };
  if (!resolved.is_verified || !std::ranges::equal(resolved.slots, resolved.values, {}, value_of)) {
    resolved.is_verified = false;
    resolved.arena = nullptr;
    resolved.launch = in_context(
        labels_[index], [&] { return verify_bounds(plan_.instructions[index], machine.sizes, resolved.reach); });
    std::ranges::transform(resolved.slots, resolved.values.begin(), value_of);
    resolved.is_verified = true;
  }
  if (resolved.arena != machine.arena.data() || !signature_.has_fixed_arena()) find_addresses(index, machine);
  resolved.generation = generation_;
  return resolved;
}

bool Interpreter::reserve(int64_t index, Machine& machine) {
  const Instruction& instruction = plan_.instructions[index];
  for (size_t i = 0; i < instruction.params.size(); ++i)
    machine.want(index, instruction.operands[i].buffer, machine.sizes[instruction.params[i]]);
  ++generation_;
  return machine.settle(index);
}

Call Interpreter::call_for(int64_t index, const Machine& machine) {
  const Resolved& resolved = resolve(index, machine);
  const Launch& launch = resolved.launch;
  return {index,       resolved.function,    &resolved.call, resolved.addresses.data(), launch.items,
          launch.cost, launch.scratch_bytes, nullptr,        launch.most_parts};
}

bool Interpreter::run_chain(int64_t index, Machine& machine) {
  Resolved& own = resolved_[index];
  const int64_t count = own.values[0];
  Stage stages[kMaxStages];
  for (int64_t stage = 0; stage < count; ++stage) {
    const Resolved& resolved = resolved_[index + 1 + stage];
    stages[stage] = {plan_.instructions[index + 1 + stage].kernel, resolved.values.data(),
                     resolved.call.program.outer_rank, std::ssize(resolved.addresses),
                     call_for(index + 1 + stage, machine)};
  }
  // The offset of an operand that is never touched was not verified.
  for (size_t i = 0; i < own.uses.size(); ++i)
    own.uses[i].offset = std::clamp<int64_t>(machine.sizes[own.use_offsets[i]], 0, kMaxWindowedBytes);
  Chain chain{index, {stages, count}, {own.uses.data(), std::ssize(own.uses)}, {.band_items = own.values[1]}};
  std::copy_n(own.values.begin() + kFirstWindowParam, plan_.instructions[index].operands.size(),
              chain.layout.window_bytes);
  return machine.launch(chain);
}

bool Interpreter::execute(Machine& machine) {
  if (!signature_.has_fixed_arena()) ++generation_;
  for (int64_t next = 0; next < std::ssize(plan_.instructions);) {
    const int64_t index = next++;
    const Instruction& instruction = plan_.instructions[index];
    const Resolved& resolved = instruction.action == Action::reserve ? resolved_[index] : resolve(index, machine);
    switch (instruction.action) {
      case Action::call:
        if (!machine.launch(call_for(index, machine))) return false;
        break;
      case Action::chain:
        if (!run_chain(index, machine)) return false;
        next += resolved.values[0];
        break;
      case Action::guard:
        if (resolved.values[0] < 0) return machine.fail_guard(instruction.message.c_str());
        break;
      case Action::measure: {
        int64_t value = 0;
        std::memcpy(&value, resolved.addresses[0], sizeof value);
        if (!machine.set_symbol(instruction.symbols[0], value)) return false;
        update_sizes(machine.sizes);
        break;
      }
      case Action::assign:
        for (size_t i = 0; i < instruction.symbols.size(); ++i) {
          if (!machine.set_symbol(instruction.symbols[i], resolved.values[i])) return false;
        }
        update_sizes(machine.sizes);
        break;
      case Action::device: return machine.fail_guard("only firmware can call an NPU");
      case Action::reserve:
        if (!reserve(index, machine)) return false;
        break;
      case Action::jump_unless:
        if (resolved.values[0] <= 0) next = instruction.target;
        break;
    }
  }
  return true;
}

}  // namespace ingot::cpu

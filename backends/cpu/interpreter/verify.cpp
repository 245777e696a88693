#include "backends/cpu/interpreter/verify.h"

#include <algorithm>

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/checked.h"
#include "backends/cpu/plan/scratch.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMaxBytes = int64_t{1} << 46;

void require(bool holds, std::string_view what) {
  if (!holds) invalid("the tape is damaged: {}", what);
}

template <class Items>
bool indexes(int64_t index, const Items& items) {
  return index >= 0 && index < std::ssize(items);
}

void verify_slots(const Plan& plan, const Slots& slots) {
  require(std::ranges::all_of(slots, [&](Slot slot) { return indexes(slot, plan.sizes); }), "an unknown size");
}

void verify_program(const Plan& plan, const Instruction& instruction) {
  const Program& program = instruction.program;
  require(program.steps.size() <= kMaxSteps && program.streams.size() <= kMaxStreams, "a program is too long");
  require(program.steps.empty() == program.streams.empty(), "a program is incomplete");
  verify_slots(plan, program.outer_extents);
  for (const StreamInfo& stream : program.streams) {
    require(stream.strides.size() == program.outer_extents.size() + 2, "a stream has the wrong rank");
    verify_slots(plan, stream.strides);
  }
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    const Step& step = program.steps[index];
    require(static_cast<int>(step.opcode) < kOpcodeCount && static_cast<int>(step.dtype) < kDTypeCount,
            "an unknown step");
    for (int i = 0; i < 3; ++i)
      require(i < arity(step.opcode) ? step.operands[i] < index : step.operands[i] == 0, "a step reads ahead");
    if (step.opcode == Opcode::load || step.opcode == Opcode::store)
      require(step.immediate < program.streams.size(), "an unknown stream");
    if (step.opcode == Opcode::store)
      require(!plan.buffers[program.streams[step.immediate].location.buffer].is_weight, "a store to an input");
    if (step.opcode == Opcode::product)
      require(instruction.kernel != Kernel::map && size_of(step.dtype) == 4, "a product that is not there");
  }
}

void verify_layout(const Plan& plan, const Instruction& reader, const Location& location, Layout expected) {
  if (location.buffer == kNoBuffer) return;
  const Buffer& buffer = plan.buffers[location.buffer];
  if (buffer.is_weight && buffer.layout != expected) {
    invalid("the tape is damaged: {} expects a weight in the layout {}, and is given one in {}", name_of(reader),
            name_of(expected), name_of(buffer.layout));
  }
}

void verify_call(const Plan& plan, const Instruction& call) {
  const KernelInfo& kernel = info(call.kernel);
  require(call.params.size() == kernel.fields.size() && call.operands.size() == kernel.operands.size(),
          "a call of the wrong length");
  for (size_t i = 0; i < call.params.size(); ++i) {
    const EnumInfo* choices = kernel.fields[i].choices;
    const Size& size = plan.sizes[call.params[i]];
    require(choices == nullptr || (size.kind == Size::Kind::constant && indexes(size.left, choices->values)),
            "a parameter that is none of its choices");
  }
  require(call.kernel != Kernel::map || !call.program.steps.empty(), "a program is missing");
  const int64_t result = call.operands.empty() ? kNoBuffer : call.operands[0].buffer;
  require(result == kNoBuffer || !plan.buffers[result].is_weight, "a write to the weights");
  for (size_t i = 0; i < call.operands.size(); ++i)
    verify_layout(plan, call, call.operands[i], kernel.operands[i].layout);
  for (const StreamInfo& stream : call.program.streams) verify_layout(plan, call, stream.location, Layout::plain);
}

void verify_instruction(const Plan& plan, const Instruction& instruction) {
  verify_slots(plan, instruction.params);
  verify_slots(plan, {instruction.operations});
  for (const Location& operand : instruction.operands) verify_slots(plan, {operand.byte_offset});
  for_each_location(instruction, [&](const Location& location) {
    require(indexes(location.buffer, plan.buffers) && indexes(location.byte_offset, plan.sizes), "an unknown buffer");
  });
  for (const int64_t symbol : instruction.symbols) require(indexes(symbol, plan.symbols), "an unknown symbol");
  verify_program(plan, instruction);
  require(instruction.program.steps.empty() ||
              (instruction.action == Action::call && static_cast<int>(instruction.kernel) < kKernelCount &&
               info(instruction.kernel).takes_program()),
          "a program where none belongs");
  const size_t params = instruction.params.size();
  const size_t operands = instruction.operands.size();
  switch (instruction.action) {
    case Action::device: return require(false, "a call of an NPU");
    case Action::guard: return require(params == 1, "a guard without a size");
    case Action::measure:
      require(instruction.symbols.size() == 1 && operands == 1, "a measure without a tensor");
      return verify_layout(plan, instruction, instruction.operands[0], Layout::plain);
    case Action::assign: return require(instruction.symbols.size() == params, "an assignment without values");
    case Action::jump_unless:
      return require(params == 1 && instruction.target >= 0 && instruction.target <= std::ssize(plan.instructions),
                     "a jump to nowhere");
    case Action::reserve:
      return require(
          params == operands &&
              std::ranges::all_of(instruction.operands, [&](const Location& each) { return each.buffer != kNoBuffer; }),
          "a reservation without a buffer");
    case Action::chain:
      for (const Slot slot : instruction.params) {
        const Size& size = plan.sizes[slot];
        require(size.kind == Size::Kind::constant && size.left >= 0 && size.left <= kMaxBytes, "an impossible chain");
      }
      return require(params == operands + kFirstWindowParam, "a chain without its windows");
    case Action::call:
      require(static_cast<int>(instruction.kernel) < kKernelCount, "an unknown kernel");
      return verify_call(plan, instruction);
  }
  require(false, "an unknown action");
}

/// The plan's instructions are verified one by one.
void verify_chains(const Plan& plan) {
  const std::vector<bool> is_target = jump_targets(plan);
  for (int64_t index = 0; index < std::ssize(plan.instructions); ++index) {
    const Instruction& each = plan.instructions[index];
    if (each.action != Action::chain) continue;
    const int64_t stages = plan.sizes[each.params[0]].left;
    const Ints windows = windows_of(each);
    require(indexes(index + stages, plan.instructions) && std::ranges::count(windows, kNoBuffer) == 0 &&
                is_valid_chain(stages_of(plan, index), windows),
            "an impossible chain");
    for (size_t i = kFirstWindowParam; i < each.params.size(); ++i)
      require(plan.sizes[each.params[i]].left % kScratchAlignment == 0, "an impossible chain");
    for (int64_t stage = 1; stage <= stages; ++stage) require(!is_target[index + stage], "a jump into a chain");
  }
}

/// The room that a buffer needs for the bytes from `low` to `high`, counted from the location.
int64_t reach_of(const Location& location, const int64_t* sizes, Checked low, Checked high) {
  if (high.value() <= low.value()) return 0;
  const int64_t offset = sizes[location.byte_offset];
  require(location.buffer != kNoBuffer && (low + offset).value() >= 0, "an instruction reaches outside its buffer");
  return (high + offset).value();
}

void verify_streams(const Program& program, const Space& space, const int64_t* sizes, std::span<int64_t> reach) {
  const size_t outer_rank = program.outer_extents.size();
  const auto extent = [&](size_t axis) {
    return axis < outer_rank ? sizes[program.outer_extents[axis]] : space[axis - outer_rank + 1];
  };
  Checked outer = 1;
  for (size_t axis = 0; axis < outer_rank + 2; ++axis) {
    require(extent(axis) > 0, "a program's space is empty");
    if (axis < outer_rank) outer = outer * extent(axis);
  }
  require(outer == space[0], "a program's space differs from its kernel's");
  // Each point writes its own element of the result. Without this, strides of 0 would allow a loop of any length.
  reach[0] = (outer * space[1] * space[2]).value();
  for (const Step& step : program.steps) {
    if (step.opcode != Opcode::load && step.opcode != Opcode::store) continue;
    const StreamInfo& stream = program.streams[step.immediate];
    Checked low = 0;
    Checked high = 1;
    for (size_t axis = 0; axis < outer_rank + 2; ++axis) {
      const int64_t stride = sizes[stream.strides[axis]];
      Checked& end = stride < 0 ? low : high;
      end = end + Checked(extent(axis) - 1) * stride;
    }
    int64_t& room = reach[step.immediate];
    room = max(room, reach_of(stream.location, sizes, low * size_of(step.dtype), high * size_of(step.dtype)));
  }
}

}  // namespace

void verify_and_set_scratch(Plan& plan) {
  verify_structure(plan);
  plan.scratch_bytes = plan.has_fixed_arena() ? most_scratch_bytes(plan) : 0;
  require(plan.scratch_bytes <= kMaxBytes, "an impossible size");
}

void verify_structure(const Plan& plan) {
  for (const int64_t bytes : {plan.arena_bytes, plan.weight_bytes})
    require(bytes >= 0 && bytes <= kMaxBytes, "an impossible size");
  for (int64_t slot = 0; slot < std::ssize(plan.sizes); ++slot) {
    const Size& size = plan.sizes[slot];
    require(size.kind <= Size::Kind::broadcast, "an unknown size operation");
    require(size.kind <= Size::Kind::symbol ||
                (std::min(size.left, size.right) >= 0 && std::max(size.left, size.right) < slot),
            "a size reads ahead");
  }
  for (const SymbolInfo& symbol : plan.symbols) {
    require(indexes(symbol.slot, plan.sizes) && plan.sizes[symbol.slot].kind == Size::Kind::symbol,
            "a symbol without a slot");
  }
  for (const Buffer& buffer : plan.buffers) {
    const int64_t room = buffer.is_weight ? plan.weight_bytes : plan.arena_bytes;
    require(buffer.offset >= 0 && buffer.bytes >= 0 && buffer.offset <= room && buffer.bytes <= room - buffer.offset,
            "a buffer lies outside its memory");
    require(indexes(static_cast<int>(buffer.layout), kLayoutNames), "an unknown layout");
    require(buffer.first >= -1 && buffer.last <= std::ssize(plan.instructions), "an impossible lifetime");
  }
  for (const auto* ports : {&plan.inputs, &plan.outputs}) {
    for (const PortInfo& port : *ports) {
      require(indexes(port.buffer, plan.buffers) && !plan.buffers[port.buffer].is_weight,
              "an input or output outside the arena");
      require(static_cast<int>(port.dtype) < kDTypeCount && std::ssize(port.shape) <= kMaxRank, "an unknown type");
      verify_slots(plan, port.shape);
    }
  }
  require(plan.vocabulary == kNoBuffer ||
              (indexes(plan.vocabulary, plan.buffers) && plan.buffers[plan.vocabulary].is_weight &&
               plan.buffers[plan.vocabulary].layout == Layout::plain),
          "a vocabulary outside the weights");
  for (const Instruction& instruction : plan.instructions) verify_instruction(plan, instruction);
  verify_chains(plan);
  require(!plan.has_fixed_arena() || std::ranges::count(plan.instructions, Action::reserve, &Instruction::action) == 0,
          "a reservation in a fixed arena");
}

Launch verify_bounds(const Instruction& instruction, const int64_t* sizes, std::span<int64_t> reach) {
  std::ranges::fill(reach, 0);
  if (instruction.action == Action::measure) reach[0] = reach_of(instruction.operands[0], sizes, 0, sizeof(int64_t));
  if (instruction.action != Action::call) return {};
  const KernelInfo& kernel = info(instruction.kernel);
  std::array<int64_t, kMaxFields> values;
  std::ranges::transform(instruction.params, values.begin(), [&](Slot slot) { return sizes[slot]; });
  const Fields fields(values.data(), instruction.params.size());
  require(std::ranges::all_of(fields, [](int64_t field) { return field >= 0; }), "a negative parameter");
  if (!kernel.is_valid(fields)) invalid("the tape is damaged: {} has impossible parameters", kernel.name);
  const Launch launch = kernel.launch(fields);
  // An empty result is not computed. Its other axes take no memory, so they could be too long to loop over.
  const Space space = kernel.takes_program() ? kernel.space(fields) : Space{1, 1, kernel.footprint(fields)[0]};
  if (launch.items == 0 || std::ranges::count(space, 0) > 0) return {.items = 0, .cost = launch.cost};
  if (kernel.takes_program() && !instruction.program.steps.empty())
    verify_streams(instruction.program, space, sizes, reach.subspan(instruction.operands.size()));
  // No footprint limits the stride of an axis of size 1, but kernels still multiply it by an element's size.
  require(instruction.kernel == Kernel::count_up ||
              std::ranges::all_of(fields, [](int64_t field) { return field < int64_t{1} << 56; }),
          "an impossible parameter");
  const int64_t scratch_bytes = kernel.scratch(fields);
  require(scratch_bytes <= kMaxBytes, "an impossible size");
  const Footprint footprint = kernel.footprint(fields);
  for (size_t i = 0; i < instruction.operands.size(); ++i)
    reach[i] = reach_of(instruction.operands[i], sizes, 0, footprint[i]);
  return {launch.items, launch.cost, scratch_bytes, launch.most_parts};
}

}  // namespace ingot::cpu

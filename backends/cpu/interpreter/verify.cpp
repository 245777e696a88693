#include "backends/cpu/interpreter/verify.h"

#include <algorithm>

#include "backends/cpu/plan/scratch.h"
#include "core/ir/dim.h"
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
    if (step.opcode == Opcode::load) require(step.immediate < program.streams.size(), "an unknown stream");
    if (step.opcode == Opcode::store)
      require(step.immediate == 0 && !plan.buffers[program.streams[0].location.buffer].is_weight,
              "a store to an input");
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
  const size_t params = instruction.params.size();
  const size_t operands = instruction.operands.size();
  switch (instruction.action) {
    case Action::guard: return require(params == 1, "a guard without a size");
    case Action::measure:
      require(instruction.symbols.size() == 1 && operands == 1, "a measure without a tensor");
      return verify_layout(plan, instruction, instruction.operands[0], Layout::plain);
    case Action::assign: return require(instruction.symbols.size() == params, "an assignment without values");
    case Action::jump_unless:
      return require(params == 1 && instruction.target >= 0 && instruction.target <= std::ssize(plan.instructions),
                     "a jump to nowhere");
    case Action::call:
      require(static_cast<int>(instruction.kernel) < kKernelCount, "an unknown kernel");
      return verify_call(plan, instruction);
  }
  require(false, "an unknown action");
}

/// The bytes from `low` to `high`, counted from the location, must be in its buffer.
void verify_reach(const Plan& plan, const Location& location, const int64_t* sizes, const Dim& low, const Dim& high) {
  if (high.value() <= low.value()) return;
  const int64_t offset = sizes[location.byte_offset];
  require(location.buffer != kNoBuffer && (low + offset).value() >= 0 &&
              (high + offset).value() <= plan.buffers[location.buffer].bytes,
          "an instruction reaches outside its buffer");
}

void verify_streams(const Plan& plan, const Program& program, const Space& space, const int64_t* sizes) {
  Shape extents;
  for (const Slot slot : program.outer_extents) extents.emplace_back(sizes[slot]);
  require(product(extents) == space[0], "a program's space differs from its kernel's");
  extents.insert(extents.end(), {space[1], space[2]});
  require(std::ranges::all_of(extents, [](const Dim& extent) { return extent.value() > 0; }),
          "a program's space is empty");
  // Each point writes its own element of the arena. Without this, strides of 0 would allow a loop of any length.
  require(product(extents).value() <= plan.arena_bytes, "a program's space is larger than any result");
  for (const Step& step : program.steps) {
    if (step.opcode != Opcode::load && step.opcode != Opcode::store) continue;
    const StreamInfo& stream = program.streams[step.immediate];
    Dim low = 0;
    Dim high = 1;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const int64_t stride = sizes[stream.strides[axis]];
      (stride < 0 ? low : high) += (extents[axis] - 1) * stride;
    }
    verify_reach(plan, stream.location, sizes, low * size_of(step.dtype), high * size_of(step.dtype));
  }
}

}  // namespace

void verify_and_set_scratch(Plan& plan) {
  verify_structure(plan);
  plan.scratch_bytes = most_scratch_bytes(plan);
  require(plan.scratch_bytes <= kMaxBytes, "an impossible size");
}

void verify_structure(const Plan& plan) {
  for (const int64_t bytes : {plan.arena_bytes, plan.weight_bytes})
    require(bytes >= 0 && bytes <= kMaxBytes, "an impossible size");
  for (int64_t slot = 0; slot < std::ssize(plan.sizes); ++slot) {
    const Size& size = plan.sizes[slot];
    require(size.kind <= Size::Kind::max, "an unknown size operation");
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
}

Launch verify_bounds(const Plan& plan, const Instruction& instruction, const int64_t* sizes) {
  if (instruction.action == Action::measure) verify_reach(plan, instruction.operands[0], sizes, 0, sizeof(int64_t));
  if (instruction.action != Action::call) return {};
  const KernelInfo& kernel = info(instruction.kernel);
  const Ints fields = field_values(instruction, sizes);
  require(std::ranges::all_of(fields, [](int64_t field) { return field >= 0; }), "a negative parameter");
  if (!kernel.is_valid(fields)) invalid("the tape is damaged: {} has impossible parameters", kernel.name);
  const Launch launch = kernel.launch(fields);
  // An empty result is not computed. Its other axes take no memory, so they could be too long to loop over.
  const Space space = kernel.takes_program() ? kernel.space(fields) : Space{1, 1, kernel.footprint(fields)[0]};
  if (launch.items == 0 || std::ranges::count(space, 0) > 0) return {.items = 0, .cost = launch.cost};
  if (kernel.takes_program() && (!instruction.program.steps.empty() || instruction.kernel == Kernel::map))
    verify_streams(plan, instruction.program, space, sizes);
  // No footprint limits the stride of an axis of size 1, but kernels still multiply it by an element's size.
  require(instruction.kernel == Kernel::count_up ||
              std::ranges::all_of(fields, [](int64_t field) { return field < int64_t{1} << 56; }),
          "an impossible parameter");
  require(kernel.scratch(fields) <= plan.scratch_bytes, "too little scratch memory");
  const Ints footprint = kernel.footprint(fields);
  for (size_t i = 0; i < footprint.size(); ++i) verify_reach(plan, instruction.operands[i], sizes, 0, footprint[i]);
  return launch;
}

}  // namespace ingot::cpu

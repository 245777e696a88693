#include "backends/cpu/interpreter/verify.h"

#include <algorithm>

#include "backends/cpu/plan/symbolic_params.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMaxBytes = int64_t{1} << 46;
constexpr int64_t kMaxWindowParam = int64_t{1} << 31;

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
      return require(instruction.symbols.size() == 1 && operands == 1, "a measure without a tensor");
    case Action::assign: return require(instruction.symbols.size() == params, "an assignment without values");
    case Action::jump_unless:
      return require(params == 1 && instruction.target >= 0 && instruction.target <= std::ssize(plan.instructions),
                     "a jump to nowhere");
    case Action::call:
      require(static_cast<int>(instruction.kernel) < kKernelCount, "an unknown kernel");
      return with_params(instruction.kernel, [&](const auto& p) {
        require(params == sizeof p / sizeof(Dim) && operands == std::tuple_size_v<decltype(p.footprint())>,
                "a call of the wrong length");
        const int64_t result = operands > 0 ? instruction.operands[0].buffer : kNoBuffer;
        require(result == kNoBuffer || !plan.buffers[result].is_weight, "a write to the weights");
      });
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

void verify_streams(const Plan& plan, const Program& program, const std::array<Dim, 3>& space, const int64_t* sizes) {
  Shape extents;
  for (const Slot slot : program.outer_extents) extents.emplace_back(sizes[slot]);
  require(product(extents) == space[0], "a program's space differs from its kernel's");
  extents.insert(extents.end(), {space[1], space[2]});
  require(std::ranges::all_of(extents, [](const Dim& extent) { return extent.value() > 0; }),
          "a program's space is empty");
  // Each point of the space has a result of its own, so the memory bounds the time.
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

/// What a kernel's formulas take for granted.
template <class Params>
void verify_assumptions(const Params& p) {
  if constexpr (requires { p.element_size; }) {
    constexpr bool kTakesPairs = requires { p.depth; };
    require(p.element_size == 1 || p.element_size == 4 || (kTakesPairs && p.element_size == 2),
            "an unknown element size");
  }
  if constexpr (requires { p.dtype; }) require(p.dtype.value() < kDTypeCount, "an unknown element type");
  if constexpr (requires { p.format; }) {
    require(p.format.value() < kBlockFormatCount && p.depth.value() % block_info(p.format).length == 0,
            "an unknown block format");
  }
  if constexpr (std::is_same_v<Params, RoundRowsParams<Dim>>)
    require(!block_info(p.format).is_float(), "floats are not rounded");
  if constexpr (requires { p.block_rows; }) require(p.block_rows.value() > 0, "an empty block");
  if constexpr (requires { p.window; }) require(p.window.value() > 0, "an empty window");
  if constexpr (requires { p.tile; }) require(p.tile == 2 || p.tile == 4, "an unknown Winograd tile");
  if constexpr (requires { p.has_program; })
    require(p.has_program == 0 || p.has_residual == 0, "both a residual and a program");
  if constexpr (requires { p.dilation_x; }) {
    for (const Dim& step : {p.kernel_height, p.kernel_width, p.stride_y, p.stride_x, p.dilation_y, p.dilation_x}) {
      require(step.value() > 0 && step.value() < kMaxWindowParam, "an impossible window");
    }
    require((p.pad_top + p.pad_left + p.out_height * p.stride_y + p.out_width * p.stride_x).value() < kMaxBytes,
            "an impossible window");
  }
}

}  // namespace

void verify_structure(const Plan& plan) {
  for (const int64_t bytes : {plan.arena_bytes, plan.scratch_bytes, plan.weight_bytes})
    require(bytes >= 0 && bytes <= kMaxBytes, "an impossible size");
  require(plan.scratch_bytes % kCacheLine == 0, "misaligned scratch memory");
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
              (indexes(plan.vocabulary, plan.buffers) && plan.buffers[plan.vocabulary].is_weight),
          "a vocabulary outside the weights");
  for (const Instruction& instruction : plan.instructions) verify_instruction(plan, instruction);
}

Launch verify_bounds(const Plan& plan, const Instruction& instruction, const int64_t* sizes) {
  if (instruction.action == Action::measure) verify_reach(plan, instruction.operands[0], sizes, 0, sizeof(int64_t));
  Launch launch;
  if (instruction.action != Action::call) return launch;
  with_params(instruction, sizes, [&](const auto& p) {
    require(std::ranges::all_of(instruction.params, [&](Slot each) { return sizes[each] >= 0; }),
            "a negative parameter");
    verify_assumptions(p);
    launch = {p.work().value(), p.cost().value()};
    if constexpr (requires { p.space(); }) {
      if (product({p.space()[0], p.space()[1], p.space()[2]}) == 0) launch.items = 0;
      if (launch.items > 0 && (!instruction.program.steps.empty() || instruction.kernel == Kernel::map))
        verify_streams(plan, instruction.program, p.space(), sizes);
    } else if (p.footprint()[0] == 0) {
      launch.items = 0;  // no memory bounds the other sides of an empty result
    }
    if (launch.items == 0) return;
    // The stride of an axis of size 1 reaches nowhere, but kernels still turn it into bytes.
    require(instruction.kernel == Kernel::count_up ||
                std::ranges::all_of(instruction.params, [&](Slot each) { return sizes[each] < int64_t{1} << 56; }),
            "an impossible parameter");
    if constexpr (requires { p.scratch(); })
      require(p.scratch().value() <= plan.scratch_bytes, "too little scratch memory");
    auto operand = instruction.operands.begin();
    for (const Dim& bytes : p.footprint()) verify_reach(plan, *operand++, sizes, 0, bytes);
  });
  return launch;
}

}  // namespace ingot::cpu

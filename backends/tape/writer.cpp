#include "backends/cpu/plan/kernel_info.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/support/hash.h"
#include "tape_generated.h"

namespace ingot::tape {
namespace {

constexpr int64_t kWeightAlignment = 4096;

class Writer {
 public:
  std::string run(const cpu::Plan& plan, const std::string& contract, const fb::Checksums* checksums = nullptr) {
    const auto port = [&](const cpu::PortInfo& each) {
      const auto name = builder_.CreateString(each.name);
      return fb::CreatePort(builder_, name, static_cast<uint8_t>(each.dtype), indices(each.shape), each.buffer);
    };
    // One statement each, because the order of a call's arguments would differ between compilers, and so would the
    // bytes.
    const auto text = builder_.CreateString(contract);
    const auto sizes = structs(plan.sizes, [](const cpu::Size& size) {
      return fb::Size(size.left, size.right, static_cast<uint8_t>(size.kind));
    });
    const auto symbols = tables(plan.symbols, [&](const cpu::SymbolInfo& each) {
      return fb::CreateSymbol(builder_, builder_.CreateString(each.name), each.slot, each.min, each.max);
    });
    const auto buffers = structs(plan.buffers, [](const cpu::Buffer& each) {
      return fb::Buffer(each.offset, each.bytes, each.first, each.last, each.is_weight,
                        static_cast<uint8_t>(each.layout), each.grows);
    });
    const auto inputs = tables(plan.inputs, port);
    const auto outputs = tables(plan.outputs, port);
    const auto instructions =
        tables(plan.instructions, [&](const cpu::Instruction& each) { return instruction(each); });
    const auto kernels = tables(kernels_, [&](cpu::Kernel each) { return kernel(cpu::info(each)); });
    // Every value is listed, in this build's order, so the plan's numbers are stored as they are.
    const auto enums = tables(cpu::plan_enums(), [&](const cpu::EnumInfo& each) {
      const auto name = shared(each.name);
      return fb::CreateEnum(builder_, name, tables(each.values, [&](std::string_view value) { return shared(value); }));
    });
    fb::FinishTapeBuffer(
        builder_, fb::CreateTape(builder_, kVersion, 0, plan.weight_bytes, plan.arena_bytes, text, sizes, symbols,
                                 buffers, inputs, outputs, instructions, plan.vocabulary, checksums, kernels, enums));
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  static fb::Location location(const cpu::Location& place) {
    return {static_cast<int32_t>(place.buffer), static_cast<int32_t>(place.byte_offset)};
  }

  template <class Items, class Convert>
  static auto converted(const Items& items, Convert convert) {
    std::vector<std::invoke_result_t<Convert, typename Items::value_type>> result;
    for (const auto& item : items) result.push_back(convert(item));
    return result;
  }

  template <class T, class Convert, class Struct = std::invoke_result_t<Convert, T>>
  flatbuffers::Offset<flatbuffers::Vector<const Struct*>> structs(const std::vector<T>& items, Convert convert) {
    return items.empty() ? 0 : builder_.CreateVectorOfStructs(converted(items, convert));
  }

  template <class Items, class Convert, class Element = std::invoke_result_t<Convert, typename Items::value_type>>
  flatbuffers::Offset<flatbuffers::Vector<Element>> tables(const Items& items, Convert convert) {
    return items.empty() ? 0 : builder_.CreateVector(converted(items, convert));
  }

  flatbuffers::Offset<flatbuffers::Vector<int32_t>> indices(const Ints& values) {
    return tables(values, [](int64_t value) { return static_cast<int32_t>(value); });
  }

  flatbuffers::Offset<flatbuffers::String> shared(std::string_view name) {
    return builder_.CreateSharedString(name.data(), name.size());
  }

  flatbuffers::Offset<fb::Kernel> kernel(const cpu::KernelInfo& each) {
    const auto name = shared(each.name);
    const auto fields = tables(each.fields, [&](const cpu::Field& field) { return shared(field.name); });
    const auto operands = tables(each.operands, [&](const cpu::Operand& operand) { return shared(operand.name); });
    return fb::CreateKernel(builder_, name, fields, operands);
  }

  uint8_t kernel_index(const cpu::Instruction& each) {
    if (each.action != cpu::Action::call) return 0;
    const size_t index = std::ranges::find(kernels_, each.kernel) - kernels_.begin();
    if (index == kernels_.size()) kernels_.push_back(each.kernel);
    return index;
  }

  flatbuffers::Offset<fb::Instruction> instruction(const cpu::Instruction& each) {
    const auto params = indices(each.params);
    const auto operands = structs(each.operands, location);
    const auto steps = structs(each.program.steps, [](const cpu::Step& step) {
      return fb::Step(step.immediate, static_cast<uint8_t>(step.opcode), static_cast<uint8_t>(step.dtype),
                      step.operands[0], step.operands[1], step.operands[2]);
    });
    const auto extents = indices(each.program.outer_extents);
    const auto streams = tables(each.program.streams, [&](const cpu::StreamInfo& stream) {
      const fb::Location place = location(stream.location);
      return fb::CreateStream(builder_, &place, indices(stream.strides));
    });
    const auto symbols = indices(each.symbols);
    const auto message = each.message.empty() ? 0 : builder_.CreateString(each.message);
    const auto sources = tables(each.sources, [&](const std::string& name) { return builder_.CreateString(name); });
    return fb::CreateInstruction(builder_, static_cast<uint8_t>(each.action), kernel_index(each), params, operands,
                                 steps, extents, streams, symbols, each.target, message, sources, each.operations);
  }

  flatbuffers::FlatBufferBuilder builder_;
  /// Those that are called, in the order of their first calls.
  std::vector<cpu::Kernel> kernels_;
};

}  // namespace

std::string plan_bytes(const cpu::Plan& plan) { return Writer().run(plan, ""); }

void write(const std::string& path, const cpu::Compiled& compiled, const std::string& contract) {
  const fb::Checksums not_known_yet;
  std::string head = Writer().run(compiled.plan, contract, &not_known_yet);
  head.resize(cpu::round_up(std::ssize(head), kWeightAlignment));

  OutputFile file(path);
  file.write(head);
  Hasher weights;
  compiled.write_weights([&](std::string_view bytes) {
    file.write(bytes);
    weights.append(bytes);
  });

  fb::Tape& tape = *fb::GetMutableTape(head.data());
  tape.mutate_weights_offset(std::ssize(head));
  *tape.mutable_checksums() = {plan_checksum(head), weights.low_bits()};
  file.overwrite(0, head);
  file.commit();
}

}  // namespace ingot::tape

#include "backends/tape/plan_reader.h"

#include <optional>

#include "backends/cpu/plan/kernel_info.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "tape_generated.h"

namespace ingot::tape {
namespace {

constexpr int kAbsent = -1;

template <class T, class Convert>
auto converted(const flatbuffers::Vector<T>* items, Convert convert) {
  std::vector<decltype(convert(items->Get(0)))> result;
  const size_t count = flatbuffers::VectorLength(items);
  result.reserve(count);
  for (size_t i = 0; i < count; ++i) result.push_back(convert(items->Get(i)));
  return result;
}

Ints indices(const flatbuffers::Vector<int32_t>* values) {
  return converted(values, [](int32_t value) { return int64_t{value}; });
}

cpu::Location location(const fb::Location* place) { return {place->buffer(), place->byte_offset()}; }

std::string_view text(const flatbuffers::String* name) { return {name->c_str(), name->size()}; }

Legend legend_in(const fb::Tape& tape) {
  // Entries may share their lists, so a small file could list far more names than it has bytes.
  constexpr size_t kMostNames = 256;
  const auto bounded = [](const auto* list) {
    if (flatbuffers::VectorLength(list) > kMostNames) invalid("the tape is damaged: a list of names is too long");
    return list;
  };
  const auto names = [&](const auto* list) { return converted(bounded(list), text); };
  Legend legend;
  legend.kernels = converted(bounded(tape.kernels()), [&](const fb::Kernel* each) {
    return Legend::Kernel{text(each->name()), names(each->fields()), names(each->operands())};
  });
  for (size_t i = 0; i < flatbuffers::VectorLength(bounded(tape.enums())); ++i) {
    const fb::Enum& each = *tape.enums()->Get(i);
    legend.enums[text(each.name())] = names(each.values());
  }
  legend.layouts = converted(tape.buffers(), [](const fb::Buffer* each) { return int{each->layout()}; });
  return legend;
}

[[noreturn]] void refuse_unknown(std::string_view what, std::string_view name) {
  unsupported("the tape uses the {} {}, which this Ingot does not know; a newer one wrote it", what, display(name));
}

/// Translates a tape's numbers for one enum into this build's.
class EnumMap {
 public:
  EnumMap(const cpu::EnumInfo& known, const Names& stored)
      : known_(known), stored_(stored), numbers_(stored.size(), kAbsent) {}

  [[nodiscard]] std::string_view stored_name(int64_t index) const {
    if (index < 0 || index >= std::ssize(stored_)) invalid("the tape is damaged: an unknown {}", known_.name);
    return stored_[index];
  }

  template <class Enum>
  Enum get(int64_t index) {
    const std::string_view name = stored_name(index);
    if (numbers_[index] == kAbsent) {
      const auto found = std::ranges::find(known_.values, name);
      if (found == known_.values.end()) refuse_unknown(known_.name, name);
      numbers_[index] = found - known_.values.begin();
    }
    return static_cast<Enum>(numbers_[index]);
  }

 private:
  const cpu::EnumInfo& known_;
  const Names& stored_;
  /// Looked up at their first use, since a tape may list values that it does not use.
  Ints numbers_;
};

/// For each of a kernel's fields or operands, its place among those that the tape stores, or kAbsent.
template <class Members>
Ints places_of(const Members& known, const Names& stored, const char* kernel, const char* what) {
  Ints places(known.size(), kAbsent);
  for (int64_t place = 0; place < std::ssize(stored); ++place) {
    const auto found = std::ranges::find_if(known, [&](const auto& each) { return each.name == stored[place]; });
    if (found == known.end()) refuse_unknown(fmt::format("{} {}", kernel, what), stored[place]);
    if (std::exchange(places[found - known.begin()], place) != kAbsent)
      invalid("the tape is damaged: it lists the {} {} {} twice", kernel, what, found->name);
  }
  return places;
}

struct KernelMap {
  cpu::Kernel kernel;
  Ints fields, operands;
};

KernelMap map_kernel(const Legend::Kernel& stored) {
  const auto* const found = std::ranges::find(cpu::kKernelNames, stored.name);
  if (found == std::end(cpu::kKernelNames)) refuse_unknown("kernel", stored.name);
  const auto kernel = static_cast<cpu::Kernel>(found - cpu::kKernelNames);
  const cpu::KernelInfo& known = cpu::info(kernel);
  return {kernel, places_of(known.fields, stored.fields, known.name, "field"),
          places_of(known.operands, stored.operands, known.name, "operand")};
}

class PlanReader {
 public:
  explicit PlanReader(Legend legend) : legend_(std::move(legend)), kernels_(legend_.kernels.size()) {
    for (const cpu::EnumInfo& each : cpu::plan_enums()) enums_.try_emplace(each.name, each, legend_.enums[each.name]);
  }

  StoredPlan read(const fb::Tape& tape, std::span<const RetiredLayout> retired) {
    EnumMap& kinds = enums_.at("size_kind");
    plan_.sizes = converted(tape.sizes(), [&](const fb::Size* each) {
      return cpu::Size{kinds.get<cpu::Size::Kind>(each->kind()), each->left(), each->right()};
    });
    plan_.symbols = converted(tape.symbols(), [](const fb::Symbol* each) {
      return cpu::SymbolInfo{each->name()->str(), each->slot(), each->min(), each->max()};
    });
    plan_.buffers = converted(tape.buffers(), [](const fb::Buffer* each) {
      return cpu::Buffer{each->is_weight(), each->offset(),     each->bytes(), each->first(),
                         each->last(),      cpu::Layout::plain, each->grows()};
    });
    plan_.inputs = converted(tape.inputs(), [&](const fb::Port* each) { return port(*each); });
    plan_.outputs = converted(tape.outputs(), [&](const fb::Port* each) { return port(*each); });
    plan_.instructions =
        converted(tape.instructions(), [&](const fb::Instruction* each) { return instruction(*each); });
    plan_.arena_bytes = tape.arena_bytes();
    plan_.weight_bytes = tape.weight_bytes();
    plan_.vocabulary = tape.vocabulary();
    std::vector<OutdatedWeight> outdated = set_layouts(retired);
    return {std::move(plan_), std::move(outdated)};
  }

 private:
  std::vector<OutdatedWeight> set_layouts(std::span<const RetiredLayout> retired) {
    EnumMap& layouts = enums_.at("layout");
    std::vector<OutdatedWeight> outdated;
    for (int64_t index = 0; index < std::ssize(plan_.buffers); ++index) {
      cpu::Buffer& buffer = plan_.buffers[index];
      if (!buffer.is_weight) continue;
      const auto old = std::ranges::find(retired, layouts.stored_name(legend_.layouts[index]), &RetiredLayout::name);
      if (old != retired.end()) outdated.push_back({index, &*old});
      buffer.layout = old != retired.end() ? old->successor : layouts.get<cpu::Layout>(legend_.layouts[index]);
    }
    return outdated;
  }

  cpu::PortInfo port(const fb::Port& stored) {
    return {stored.name()->str(), enums_.at("dtype").get<DType>(stored.dtype()), indices(stored.shape()),
            stored.buffer()};
  }

  cpu::Program program(const fb::Instruction& stored) {
    EnumMap& opcodes = enums_.at("opcode");
    EnumMap& dtypes = enums_.at("dtype");
    const auto step = [&](const fb::Step* each) {
      return cpu::Step{opcodes.get<cpu::Opcode>(each->opcode()),
                       dtypes.get<DType>(each->dtype()),
                       {each->a(), each->b(), each->c()},
                       each->immediate()};
    };
    const auto stream = [](const fb::Stream* each) {
      return cpu::StreamInfo{location(each->location()), indices(each->strides())};
    };
    return {converted(stored.steps(), step), indices(stored.outer_extents()), converted(stored.streams(), stream)};
  }

  cpu::Instruction instruction(const fb::Instruction& stored) {
    cpu::Instruction result{.action = enums_.at("action").get<cpu::Action>(stored.action()),
                            .params = indices(stored.params()),
                            .operands = converted(stored.operands(), location),
                            .program = program(stored),
                            .symbols = indices(stored.symbols()),
                            .target = stored.target(),
                            .message = flatbuffers::GetString(stored.message()),
                            .sources = converted(stored.sources(), flatbuffers::GetString),
                            .operations = stored.operations()};
    if (result.action == cpu::Action::call) bind_to_kernel(stored.kernel(), result);
    return result;
  }

  /// Puts a call's fields and operands, which are in the tape's order, into that of the kernel's struct.
  void bind_to_kernel(size_t index, cpu::Instruction& call) {
    if (index >= kernels_.size()) invalid("the tape is damaged: an unknown kernel");
    const Legend::Kernel& stored = legend_.kernels[index];
    if (!kernels_[index]) kernels_[index] = map_kernel(stored);
    const KernelMap& map = *kernels_[index];
    if (call.params.size() != stored.fields.size() || call.operands.size() != stored.operands.size())
      invalid("the tape is damaged: a call of the wrong length");

    const std::vector<cpu::Field>& fields = cpu::info(map.kernel).fields;
    cpu::Slots params(fields.size());
    for (size_t i = 0; i < params.size(); ++i)
      params[i] = map.fields[i] == kAbsent ? constant(fields[i].default_value)
                                           : translated(fields[i], call.params[map.fields[i]]);
    std::vector<cpu::Location> operands(map.operands.size());
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = map.operands[i] == kAbsent ? cpu::Location() : call.operands[map.operands[i]];
    call.kernel = map.kernel;
    call.params = std::move(params);
    call.operands = std::move(operands);
  }

  /// The slot, or if the field holds an enum, one with this build's number for the same value.
  cpu::Slot translated(const cpu::Field& field, cpu::Slot slot) {
    if (field.choices == nullptr) return slot;
    if (slot < 0 || slot >= std::ssize(plan_.sizes) || plan_.sizes[slot].kind != cpu::Size::Kind::constant)
      invalid("the tape is damaged: a call's {} is no constant", field.name);
    const int64_t stored = plan_.sizes[slot].left;
    const auto number = enums_.at(field.choices->name).get<int64_t>(stored);
    return number == stored ? slot : constant(number);
  }

  cpu::Slot constant(int64_t value) {
    const auto [known, is_new] = added_constants_.try_emplace(value, std::ssize(plan_.sizes));
    if (is_new) plan_.sizes.push_back({cpu::Size::Kind::constant, value, 0});
    return known->second;
  }

  Legend legend_;
  std::map<std::string_view, EnumMap> enums_;
  /// For each kernel of the legend, from its first call on.
  std::vector<std::optional<KernelMap>> kernels_;
  std::map<int64_t, cpu::Slot> added_constants_;
  cpu::Plan plan_;
};

}  // namespace

StoredPlan read_plan(const fb::Tape& tape, std::span<const RetiredLayout> retired) {
  return PlanReader(tape.version() == 1 ? legend_of_format1(tape) : legend_in(tape)).read(tape, retired);
}

}  // namespace ingot::tape

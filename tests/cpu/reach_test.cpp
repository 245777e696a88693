// The verifier lets a call run if the kernel's footprint fits its buffers. Here each buffer is just that large and
// lies against a page that cannot be touched, so a kernel that reaches further ends the test by a signal.
#include <fmt/ranges.h>
#include <sys/mman.h>

#include <cstring>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/kernels/bands.h"
#include "backends/cpu/plan/kernel_info.h"
#include "backends/cpu/runtime/pages.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

using namespace cpu;

constexpr int64_t kRoom = 1 << 19, kFence = 1 << 19;
/// For the operands, a program's result, and the scratch memory.
constexpr int64_t kPlaces = 9;
constexpr int64_t kMostCost = 100'000;

/// Nothing but the verifier decides which choices make sense.
int64_t any_value(const Field& of, Dice& dice) {
  if (of.choices != nullptr) return dice.below(std::ssize(of.choices->values));
  const std::string_view field = of.name;
  if (field == "element_size") return dice.among({1, 2, 4});
  if (field == "key_size") return dice.among({4, 8});
  if (field.ends_with("_room")) return dice.among({1, 2, 4, 16});
  if (field == "requantizes" || field == "is_balanced" || field == "backwards") return dice.among({0, 0, 0, 1});
  if (field == "running" || field == "squares") return dice.among({0, 0, 1});
  if (field == "group_depth") return dice.among({1, 1, 2, 3, 4, 8});
  if (field == "tile") return dice.among({2, 4});
  if (field.starts_with("has_") || field == "extra_pixels" || field.starts_with("pad_"))
    return dice.among({0, 0, 1, 2});
  if (field == "depth" && dice.below(3) == 0) return dice.among({32, 96, 256, 288, 512, 520});
  return dice.below(4) == 0 ? dice.edge() : dice.among({0, 1, 1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 5});
}

class FencedCall {
 public:
  explicit FencedCall(char* memory) : memory_(memory) { slot(0); }

  /// False if the call would do nothing, or too much.
  bool choose(Kernel kernel, Dice& dice) {
    is_at_end_ = dice.below(4) > 0;
    const KernelInfo& formulas = info(kernel);
    Instruction call{.kernel = kernel};
    Ints fields;
    for (const Field& field : formulas.fields) {
      call.params.push_back(slot(fields.emplace_back(any_value(field, dice))));
      description += fmt::format("{}={} ", field.name, fields.back());
    }
    const Launch launch = formulas.launch(fields);
    if (launch.items == 0 || std::max(launch.items, launch.cost) > kMostCost) return false;
    const Footprint footprint = formulas.footprint(fields);
    for (size_t i = 0; i < formulas.operands.size(); ++i) call.operands.push_back(buffer(footprint[i]));
    plan_.scratch_bytes = round_up(formulas.scratch(fields), kCacheLine);
    if (formulas.takes_program()) {
      const auto [outer, rows, columns] = formulas.space(fields);
      call.program = {
          {{kernel == Kernel::map ? Opcode::constant : Opcode::product, DType::f32}, {Opcode::store, DType::f32}},
          {slot(outer)},
          {{buffer(outer * rows * columns * 4), {slot(rows * columns), slot(columns), slot(1)}}}};
    }
    parts_ = 1 + dice.below(std::max<int64_t>(launch.most_parts, 1));
    if (runs_in_bands(kernel) && dice.below(2) == 0) cut_at(kernel, fields, dice.below(launch.items), footprint);
    plan_.instructions = {call};
    plan_.arena_bytes = start_of(kPlaces);
    return plan_.scratch_bytes <= kRoom &&
           std::ranges::all_of(plan_.buffers, [](const Buffer& each) { return each.bytes <= kRoom; });
  }

  void run(Isa isa) {
    const Instruction& call = plan_.instructions[0];
    for (int64_t index = 0; index < kPlaces - 1; ++index) {
      const bool is_written = index == 0 || index >= std::ssize(call.operands);
      mprotect(memory_ + start_of(index), kRoom, is_written ? PROT_READ | PROT_WRITE : PROT_READ);
    }
    Interpreter interpreter(plan_, nullptr, nullptr, isa);
    Ints sizes(plan_.sizes.size());
    std::array parts{memory_, memory_ + place(kPlaces - 1, plan_.scratch_bytes)};
    const auto part_of = [](void* both, Allocator::Part part, int64_t) {
      return static_cast<char**>(both)[part == Allocator::Part::arena ? 0 : 1];
    };
    Machine machine(interpreter, sizes.data(), {part_of, parts.data()}, {launch_part, this});
    interpreter.execute(machine);
  }

  static int64_t start_of(int64_t index) { return kFence + index * (kRoom + kFence); }

  std::string description;

 private:
  /// Runs only the items on one side of `item`, and moves the operands so that their edges touch the fence.
  void cut_at(Kernel kernel, const Ints& fields, int64_t item, const Footprint& footprint) {
    Edge edge;
#define X(name, Params)                                                          \
  if (kernel == Kernel::name)                                                    \
    edge = is_at_end_ ? last_through(params_from<Params, int64_t>(fields), item) \
                      : first_from(params_from<Params, int64_t>(fields), item);
    INGOT_BANDED_KERNELS(X)
#undef X
    cut_ = item;
    parts_ = 1;
    for (const int64_t operand : {0, 1, 4}) {
      const int64_t bytes =
          std::clamp<int64_t>(operand == 1 ? edge.input : edge.result, 0, std::max<int64_t>(footprint[operand], 0));
      if (footprint[operand] > 0) shifts_[operand] = is_at_end_ ? footprint[operand] - bytes : -bytes;
    }
  }

  static bool launch_part(void* owner, const Call& call) {
    const auto& self = *static_cast<const FencedCall*>(owner);
    const Instruction& own = self.plan_.instructions[0];
    std::vector<char*> operands(call.operands, call.operands + own.operands.size() + own.program.streams.size());
    for (size_t i = 0; i < own.operands.size(); ++i) operands[i] += self.shifts_[i];
    const int64_t first = self.cut_ >= 0 && !self.is_at_end_ ? self.cut_ : 0;
    const int64_t end = self.cut_ >= 0 && self.is_at_end_ ? self.cut_ + 1 : call.items * self.parts_;
    Work work{first, end, call.scratch, self.parts_};
    call.function(call.context, operands.data(), work);
    return true;
  }

  [[nodiscard]] int64_t place(int64_t index, int64_t bytes) const {
    return start_of(index) + (is_at_end_ ? kRoom - bytes : 0);
  }

  Slot slot(int64_t size) {
    plan_.sizes.push_back({Size::Kind::constant, size, 0});
    return std::ssize(plan_.sizes) - 1;
  }

  Location buffer(int64_t reach) {
    const int64_t bytes = std::max<int64_t>(reach, 0);
    plan_.buffers.push_back({.offset = place(std::ssize(plan_.buffers), bytes), .bytes = bytes});
    return {std::ssize(plan_.buffers) - 1};
  }

  char* memory_;
  Plan plan_;
  bool is_at_end_ = true;
  int64_t parts_ = 1;
  int64_t cut_ = -1;
  Footprint shifts_{};
};

}  // namespace

TEST_CASE("no kernel reaches past what the verifier allows it, or writes to an input") {
  constexpr int kCalls = 300;
  Dice dice(0);
  const Pages memory(FencedCall::start_of(kPlaces));
  REQUIRE(mprotect(memory.data(), FencedCall::start_of(kPlaces), PROT_NONE) == 0);
  for (int64_t index = 0; index < kPlaces; ++index) {
    char* room = memory.data() + FencedCall::start_of(index);
    REQUIRE(mprotect(room, kRoom, PROT_READ | PROT_WRITE) == 0);
    // As indices, some of these are in range.
    for (int64_t& number : std::span(reinterpret_cast<int64_t*>(room), kRoom / 8))
      number = dice.among({0, 0, 0, 1, 2, 5, -1, -3});
  }
  for (int number = 0; number < kKernelCount; ++number) {
    const auto kernel = static_cast<Kernel>(number);
    int accepted = 0;
    for (int attempt = 0; attempt < 100 * kCalls && accepted < kCalls; ++attempt) {
      FencedCall call(memory.data());
      const Status status = status_of([&] {
        if (!call.choose(kernel, dice)) return;
        INFO(std::string(kKernelNames[number]), " ", call.description);
        for (const Isa isa : host_isas()) call.run(isa);
        ++accepted;
      });
      REQUIRE(status != Status::bug);
    }
    CHECK_MESSAGE(accepted == kCalls, std::string(kKernelNames[number]));
  }
}

TEST_CASE("no kernel's scratch memory shrinks when a field grows") {
  Dice dice(0);
  for (int number = 0; number < kKernelCount; ++number) {
    const KernelInfo& kernel = info(static_cast<Kernel>(number));
    for (int attempt = 0; attempt < 100; ++attempt) {
      Ints fields;
      for (const Field& field : kernel.fields) fields.push_back(any_value(field, dice));
      for (size_t i = 0; i < fields.size(); ++i) {
        if (kernel.fields[i].choices != nullptr) continue;
        const int64_t before = kernel.scratch(fields);
        fields[i] += dice.edge();
        REQUIRE_MESSAGE(kernel.scratch(fields) >= before, fmt::format("{} {}", kernel.name, kernel.fields[i].name));
      }
    }
  }
}

}  // namespace ingot::test

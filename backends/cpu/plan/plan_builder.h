#pragma once

#include <bit>
#include <map>
#include <unordered_map>

#include "backends/cpu/plan/choose_chains.h"
#include "backends/cpu/plan/kernel_info.h"
#include "backends/cpu/plan/lifetimes.h"
#include "backends/cpu/plan/view.h"
#include "core/ir/symbols.h"

namespace ingot::cpu {

/// An elementwise program over views of one shape.
struct ProgramViews {
  std::vector<Step> steps;
  std::vector<View> streams;  // the first is the result
};

inline int64_t float_bits(double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }

/// Collects instructions, buffers and sizes, and at the end lays out memory.
class PlanBuilder {
 public:
  explicit PlanBuilder(AssumedSizes assumed);

  Slot slot(const Dim& dim);
  Slots slots(const Shape& dims);
  /// The index of a bare symbol.
  int64_t symbol_index(const Dim& symbol);
  [[nodiscard]] bool has_symbol(const std::string& name) const { return symbol_indices_.contains(name); }

  /// For a tensor whose sizes are set by now. In a fixed arena, it has room for the largest that the type can be.
  View allocate(const Type& type);
  /// The same in two steps, for a tensor whose sizes are set later: require_room() must come before each write.
  View declare(const Type& type);
  void require_room(int64_t buffer, const Type& type);
  /// Memory that keeps its contents from one run to the next.
  View allocate_state(const Type& type);
  void add_vocabulary(const std::shared_ptr<const std::string>& vocabulary);
  int64_t add_weight(Layout layout, int64_t bytes, std::function<void(const ByteSink&)> write);
  [[nodiscard]] bool is_weight(const View& view) const { return plan_.buffers[view.buffer].is_weight; }
  [[nodiscard]] int64_t buffer_count() const { return std::ssize(plan_.buffers); }
  /// `result`, which the next instruction makes, may take over the buffer of `source` if nothing reads that later.
  void allow_in_place(const View& result, const View& source);

  /// The program's streams have the kernel's space as their shape, with any number of outer axes.
  template <template <class> class Params>
  Instruction& call(const Params<Dim>& params, const std::vector<View>& operands, const ProgramViews& program = {}) {
    const std::span<const Dim> fields = fields_of(params);
    return add_call(KernelOf<Params>::value, {fields.begin(), fields.end()}, operands, program);
  }
  /// Returns the instruction's index.
  int64_t control(Action action, const Shape& params, const Shape& symbols = {},
                  const std::vector<View>& operands = {});
  Instruction& instruction(int64_t index) { return plan_.instructions[index]; }
  /// Whether nothing jumps to the next instruction.
  [[nodiscard]] bool continues_block() const { return blocks_.back().start < position(); }
  /// Removes the last instruction, for another to take its place.
  Instruction take_back_call();
  /// The position, for a jump to go to.
  int64_t label();
  [[nodiscard]] int64_t position() const { return std::ssize(plan_.instructions); }

  void add_input(const std::string& name, const View& view) { plan_.inputs.push_back(port(name, view)); }
  void add_output(const std::string& name, const View& view) { plan_.outputs.push_back(port(name, view)); }
  /// Chains are chosen for these sizes, and for a core with this much cache.
  Compiled finish(const AssumedSizes& typical, int64_t cache_bytes);

  /// The source nodes of the instructions that are added from now on.
  Sources sources;

 private:
  /// Instructions that run straight through, and during which no size changes.
  struct Block {
    int64_t start = 0;
    /// The buffers that grow and are written in it, each with what it must hold.
    std::vector<std::pair<int64_t, Type>> needs = {};
  };

  Slot add_size(Size::Kind kind, int64_t left, int64_t right = 0);
  Slot atom_slot(const Atom& atom);
  Location locate(const View& view);
  PortInfo port(const std::string& name, const View& view);
  Instruction& add_call(Kernel kernel, const Shape& params, const std::vector<View>& operands,
                        const ProgramViews& program);
  int64_t assumed_bytes(const Type& type);
  Instruction reservation(const Block& block);
  /// Starts each block with its guards, so that memory is reserved once for all its calls, and only for valid sizes.
  void arrange_blocks();
  /// The value of each slot.
  [[nodiscard]] Ints sizes_at(const AssumedSizes& typical) const;
  /// `order` lists the old index of each instruction. Jumps keep their targets.
  void reorder(const Ints& order);
  void add_chains(const std::vector<ChosenChain>& chains);

  Plan plan_;
  AssumedSizes assumed_;
  std::map<std::string, int64_t> assumed_sizes_;
  std::vector<Block> blocks_{1};
  std::map<std::tuple<Size::Kind, int64_t, int64_t>, Slot> known_sizes_;
  std::unordered_map<Dim, Slot, DimHash> known_dims_;
  std::unordered_map<std::string, int64_t> symbol_indices_;
  std::vector<std::pair<int64_t, std::function<void(const ByteSink&)>>> weights_;  // by offset
  std::vector<InPlace> in_place_;
  Ints state_;
};

}  // namespace ingot::cpu

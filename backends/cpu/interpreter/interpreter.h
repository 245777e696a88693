#pragma once

#include <memory>

#include "backends/cpu/interpreter/dispatch.h"
#include "backends/cpu/interpreter/verify.h"
#include "backends/cpu/plan/stacking.h"
#include "backends/cpu/runtime/machine.h"

namespace ingot::cpu {

/// The best that the CPU has, or a lesser one that the INGOT_ISA environment variable names.
Isa chosen_isa();

/// Runs a plan. It keeps each instruction's resolved arguments, so it serves one Session.
class Interpreter final : public Model {
 public:
  /// Verifies the plan, and computes its scratch memory. `owner` keeps `weights` alive.
  Interpreter(Plan plan, const char* weights, std::shared_ptr<const void> owner, Isa isa = chosen_isa());
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() = default;

  static std::unique_ptr<Interpreter> in_memory(const Compiled& compiled, Isa isa = chosen_isa());

  /// It shares the weights. This one may be running.
  [[nodiscard]] std::unique_ptr<Interpreter> twin() const {
    return std::make_unique<Interpreter>(plan_, weights_, owner_);
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Signature& signature() const override { return signature_; }
  [[nodiscard]] List<char> vocabulary() const override;
  void update_sizes(int64_t* sizes) override;
  bool execute(Machine& machine) override;

 private:
  /// An instruction with the current sizes and addresses filled in.
  struct Resolved {
    Slots slots;  // every size that it reads: params, outer extents, strides, offsets
    Ints values;  // of those slots, when the instruction was last verified
    Ints reach;   // from verify_bounds()
    bool is_verified = false;
    std::vector<char*> addresses;
    int64_t generation = -1;
    const char* arena = nullptr;
    KernelFunction function = nullptr;
    BoundCall call{};
    std::vector<RegisterAction> actions;
    Launch launch;
    /// Of a stage of a chain: a bit for each of `addresses` that lies in a window.
    uint32_t in_windows = 0;
    /// Of a chain, with the slot of each one's offset.
    std::vector<WindowUse> uses;
    Slots use_offsets;
  };

  const Resolved& resolve(int64_t index, const Machine& machine);
  void find_addresses(int64_t index, const Machine& machine);
  Call call_for(int64_t index, const Machine& machine);
  bool run_chain(int64_t index, Machine& machine);
  bool reserve(int64_t index, Machine& machine);

  Plan plan_;
  const char* weights_;
  std::shared_ptr<const void> owner_;
  std::vector<Resolved> resolved_;
  /// Goes up whenever sizes or addresses may have changed.
  int64_t generation_ = 0;

  Stacking stacking_;
  std::vector<Port> ports_;
  std::vector<Symbol> symbols_;
  std::vector<std::string> labels_;
  std::vector<const char*> label_pointers_;
  Signature signature_{};
};

}  // namespace ingot::cpu

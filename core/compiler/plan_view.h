// A target's instructions, in one form for all targets: for `inspect --plan`, profiles and the page.
#pragma once

#include <optional>

#include "core/base/tensor.h"
#include "core/support/text.h"

namespace ingot::compiler {

struct InstructionCost {
  /// Those that define a product, and those that its kernel really does.
  double operations = 0, executed_operations = 0;
  bool is_integer = false;
  double weight_bytes = 0, activation_bytes = 0;
};

/// Values are known by the numbers of their slots.
struct PlanReport {
  struct Port {
    std::string name;
    int64_t slot;
  };
  struct Instruction {
    std::string kernel;
    Strings ops, sources;
    Ints reads, writes;
    /// Of one call, if the target can tell.
    std::optional<InstructionCost> cost;
  };
  /// A place in the arena, and the instructions between which it is live.
  struct Slot {
    int64_t slot, offset, bytes, first, last;
  };

  std::vector<Port> inputs, outputs;
  std::vector<Instruction> instructions;
  std::vector<Slot> slots;
};

/// How fast this machine can multiply and read, per second.
struct MachineRates {
  double float_operations = 0, integer_operations = 0;
  /// The size of a working set, and the rate of reading it. Smallest first.
  std::vector<std::pair<double, double>> bandwidths;
};

/// What an NPU's own compiler expects a model to cost.
struct DeviceEstimate {
  struct Node {
    std::string name;
    int64_t cycles = 0, sram_bytes = 0;
  };

  /// "ethos-u55-128, Ethos_U55_High_End_Embedded, Shared_Sram"
  std::string system;
  int64_t cycles = 0, sram_bytes = 0;
  /// By source node, the slowest first.
  std::vector<Node> nodes = {};
};

class PlanView {
 public:
  virtual ~PlanView() = default;

  /// Dynamic sizes are those of made-up inputs.
  [[nodiscard]] virtual PlanReport report() const = 0;
  [[nodiscard]] virtual std::string listing() const = 0;
  /// Measures them, if the plan runs on this machine.
  [[nodiscard]] virtual std::optional<MachineRates> machine_rates() const { return std::nullopt; }
  /// Runs `command`, the compiler of the NPU that the plan is for, if it is for one.
  [[nodiscard]] virtual std::optional<DeviceEstimate> device_estimate(const std::string& /*command*/) const {
    return std::nullopt;
  }
};

}  // namespace ingot::compiler

// A compiled model that is ready to run.
#pragma once

#include <memory>

#include "core/base/named_tensors.h"
#include "core/compiler/plan_view.h"
#include "core/ir/module.h"

namespace ingot::compiler {

struct Signature {
  struct Axis {
    /// Empty for a fixed size.
    std::string symbol;
    Interval bounds;
  };
  struct Input {
    std::string name;
    DType dtype;
    std::vector<Axis> shape;
  };

  std::vector<Input> inputs;
  Strings output_names;

  [[nodiscard]] Strings input_names() const;
  /// The tensors for the inputs, in their order.
  [[nodiscard]] Tensors match(const NamedTensors& given) const;
};

Signature signature_of(const Module& module);

struct RunOptions {
  /// 0 for all that are available.
  int threads = 0;
  int64_t repeat = 1;
};

struct RunResult {
  Tensors outputs;
  /// After more than one run: a line with the best and the median time.
  std::string timing = {};
};

struct ProfileOptions {
  int threads = 0;
  /// Counts that are not given are chosen by time.
  std::optional<int64_t> warm_up_runs, runs;
};

struct KernelTime {
  /// An index into the profile's plan.
  size_t instruction = 0;
  /// In one run.
  int64_t calls = 0;
  double milliseconds = 0;
  /// The time that the machine's peak rates would allow, as a share of the time taken; and which rate that is.
  double roofline_share = 0;
  bool is_compute_bound = false;
  /// In the median run, in nanoseconds: when its first call began, and the time of all calls.
  int64_t start = 0, duration = 0;
};

struct Profile {
  std::string isa;
  int threads = 0;
  int64_t warm_up_runs = 0;
  std::vector<std::pair<std::string, Ints>> input_shapes;
  /// Of whole runs, in milliseconds, shortest first. Never empty.
  std::vector<double> latencies;
  int64_t peak_memory_bytes = 0, arena_bytes = 0, arena_lower_bound = 0, weight_bytes = 0;
  MachineRates rates;
  /// At the sizes of these runs.
  PlanReport plan;
  /// Those that were called, slowest first.
  std::vector<KernelTime> kernels;
  double kernel_sum_ms = 0;

  [[nodiscard]] double percentile(size_t percent) const;
  [[nodiscard]] double median() const { return percentile(50); }
};

/// By the name of a symbol.
using SizeChoice = std::map<std::string, int64_t>;

/// Inputs come in the order of the signature.
class Program {
 public:
  virtual ~Program() = default;

  [[nodiscard]] virtual Signature signature() const = 0;
  virtual RunResult run(const Tensors& inputs, const RunOptions& options) = 0;
  /// Sizes near `wished` that pass the program's checks of sizes, with those in `fixed` as they are. Where data decides
  /// which checks apply, there may be several choices. By default, and if there is none, it is `wished` itself.
  [[nodiscard]] virtual std::vector<SizeChoice> valid_sizes(const SizeChoice& wished, const SizeChoice& fixed) const;
  /// Another that shares its weights, and may run at the same time. Null by default.
  [[nodiscard]] virtual std::unique_ptr<Program> twin() const { return nullptr; }
  /// By default it refuses.
  virtual Profile profile(const Tensors& inputs, const ProfileOptions& options);
};

}  // namespace ingot::compiler

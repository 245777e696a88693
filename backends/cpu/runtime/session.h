#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/runtime/host.h"
#include "core/base/tensor.h"

namespace ingot::cpu {

struct Timing {
  double milliseconds = 0;
  int64_t calls = 0;
  /// When the first call began, in milliseconds of the steady clock.
  double start = 0;
};

/// A model with its arena and threads.
class Session {
 public:
  Session(Model& model, int threads);

  /// Inputs come in the model's order. At sizes that it has run before, it allocates nothing.
  void run(std::span<const Tensor> inputs);
  /// The two halves of a run. Between them, the inputs may be freed.
  void set_inputs(std::span<const Tensor> inputs);
  void compute();
  /// For a symbol that no input sets. It holds until it is set again.
  void set_symbol(int64_t symbol, int64_t value);
  [[nodiscard]] const Signature& signature() const { return signature_; }
  /// Copies of the last run's results.
  [[nodiscard]] std::vector<Tensor> outputs() const;
  /// The results themselves, which last until the next run.
  [[nodiscard]] std::vector<Tensor> borrowed_outputs() const;
  [[nodiscard]] const Arena& arena() const { return machine_.arena; }

  /// One of the model's sizes, as the last run left it.
  [[nodiscard]] int64_t size(int64_t slot) const { return size_values_[slot]; }

  /// From now on, adds each instruction's calls to timings().
  void start_timing() { timings_.assign(signature_.labels.count, {}); }
  void stop_timing() { timings_.clear(); }
  [[nodiscard]] const std::vector<Timing>& timings() const { return timings_; }

 private:
  bool launch(const Call& call);
  void run_stage(const Call& stage, Work& work);

  void bind_sizes(const Port& port, const Tensor& tensor);
  [[nodiscard]] std::string describe_port(const Port& port) const;

  Model& model_;
  const Signature& signature_;
  Host host_;
  std::vector<int64_t> size_values_;
  Machine machine_;
  /// For each symbol, the input that set it in this run.
  std::vector<const Port*> set_by_;
  std::vector<Timing> timings_;
  /// While timing: the instruction that runs, and for a chain what all threads have spent on each stage.
  int64_t running_ = 0;
  std::atomic<int64_t> stage_ticks_[kMaxStages] = {};
};

}  // namespace ingot::cpu

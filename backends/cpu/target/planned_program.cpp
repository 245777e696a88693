#include "backends/cpu/target/planned_program.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/plan/memory.h"
#include "backends/cpu/runtime/run_io.h"
#include "backends/cpu/target/plan_view.h"
#include "backends/cpu/target/valid_sizes.h"
#include "backends/cpu/text/generate.h"

namespace ingot::cpu {
namespace {

double in_milliseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }
int threads_or_all(int threads) { return threads > 0 ? threads : available_threads(); }

std::vector<compiler::KernelTime> kernel_times(const Plan& plan, const Measurement& measurement,
                                               const Roofline& roofline) {
  std::vector<size_t> order;
  std::vector<Cost> costs(plan.instructions.size());
  double weight_bytes = 0;
  for (size_t index = 0; index < costs.size(); ++index) {
    if (measurement.calls[index] == 0) continue;
    order.push_back(index);
    costs[index] = cost_of(plan, plan.instructions[index], measurement.sizes);
    weight_bytes += costs[index].weight_bytes;
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return measurement.times[index]; });
  std::vector<compiler::KernelTime> times;
  for (const size_t index : order) {
    const double time = in_milliseconds(std::max<int64_t>(measurement.times[index], 1));
    const double calls_per_second = static_cast<double>(measurement.calls[index]) / time * 1000;
    const double computing = roofline.compute_time(costs[index]);
    const double moving = roofline.memory_time(costs[index], weight_bytes);
    times.push_back({.instruction = index,
                     .calls = measurement.calls[index],
                     .milliseconds = time,
                     .roofline_share = std::max(computing, moving) * calls_per_second,
                     .is_compute_bound = computing > moving,
                     .start = measurement.starts[index],
                     .duration = measurement.durations[index]});
  }
  return times;
}

/// The plan with the layout that it had in the runs.
Plan as_laid_out(Plan plan, const Measurement& measurement) {
  if (plan.has_fixed_arena()) return plan;
  plan.arena_bytes = 0;
  for (size_t index = 0; index < measurement.offsets.size(); ++index) {
    Buffer& buffer = plan.buffers[index];
    if (buffer.is_weight) continue;
    buffer.offset = measurement.offsets[index];
    buffer.bytes = measurement.rooms[index];
    plan.arena_bytes = std::max(plan.arena_bytes, buffer.offset + buffer.bytes);
  }
  return plan;
}

class InterpretedProgram final : public PlannedProgram {
 public:
  explicit InterpretedProgram(std::unique_ptr<Interpreter> interpreter) : interpreter_(std::move(interpreter)) {}

  compiler::RunResult run(const Tensors& inputs, const compiler::RunOptions& options) override {
    Session& running = session(threads_or_all(options.threads));
    const std::string timing = run_repeatedly(options.repeat, [&] { running.run(inputs); });
    return {running.outputs(), timing};
  }

  [[nodiscard]] std::unique_ptr<Program> twin() const override { return interpreted(interpreter_->twin()); }
  [[nodiscard]] Model* model() override { return interpreter_.get(); }

  Status generate(const TextFlags& flags, const Strings& /*arguments*/) override {
    session_.reset();
    run_text_command(*interpreter_, with_prompt_read(flags));
    return Status::done;
  }

 private:
  [[nodiscard]] const Plan& plan() const override { return interpreter_->plan(); }
  [[nodiscard]] Isa isa() const override { return chosen_isa(); }

  Measurement measure(const Tensors& inputs, const compiler::ProfileOptions& options) override {
    // Its threads must be gone before the machine's peak rates are measured, so it is not kept.
    session_.reset();
    Session timed(*interpreter_, options.threads);
    return cpu::measure(timed, inputs, options.warm_up_runs.value_or(kChooseCount),
                        options.runs.value_or(kChooseCount));
  }

  /// Kept from run to run, with its arena and threads.
  Session& session(int threads) {
    if (session_ == nullptr || threads != session_threads_) {
      session_.reset();
      session_ = std::make_unique<Session>(*interpreter_, threads);
      session_threads_ = threads;
    }
    return *session_;
  }

  /// It serves one session at a time.
  std::unique_ptr<Interpreter> interpreter_;
  std::unique_ptr<Session> session_;
  int session_threads_ = 0;
};

}  // namespace

compiler::Signature PlannedProgram::signature() const { return signature_of(plan()); }

std::vector<compiler::SizeChoice> PlannedProgram::valid_sizes(const compiler::SizeChoice& wished,
                                                              const compiler::SizeChoice& fixed) const {
  return find_valid_sizes(plan(), wished, fixed);
}

compiler::Profile PlannedProgram::profile(const Tensors& inputs, const compiler::ProfileOptions& options) {
  const int threads = threads_or_all(options.threads);
  const Measurement measured = measure(inputs, {threads, options.warm_up_runs, options.runs});
  const Plan laid_out = as_laid_out(plan(), measured);
  const Roofline roofline = roofline_for(laid_out, isa(), threads);
  compiler::Profile result{.isa = name_of(isa()),
                           .threads = threads,
                           .warm_up_runs = measured.warm_ups,
                           .peak_memory_bytes = measured.peak_bytes,
                           .arena_bytes = laid_out.arena_bytes,
                           .arena_lower_bound = arena_lower_bound(laid_out.buffers),
                           .weight_bytes = plan().weight_bytes,
                           .rates = rates_of(roofline),
                           .plan = report_plan(laid_out, measured.sizes),
                           .kernels = kernel_times(plan(), measured, roofline),
                           .kernel_sum_ms = in_milliseconds(std::reduce(measured.times.begin(), measured.times.end()))};
  for (size_t i = 0; i < inputs.size(); ++i) result.input_shapes.emplace_back(plan().inputs[i].name, inputs[i].shape());
  for (const int64_t latency : measured.latencies) result.latencies.push_back(in_milliseconds(latency));
  return result;
}

std::unique_ptr<PlannedProgram> interpreted(std::unique_ptr<Interpreter> interpreter) {
  return std::make_unique<InterpretedProgram>(std::move(interpreter));
}

}  // namespace ingot::cpu

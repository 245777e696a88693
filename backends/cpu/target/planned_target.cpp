#include "backends/cpu/target/planned_target.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/compile.h"
#include "backends/cpu/plan/listing.h"
#include "backends/cpu/plan/memory.h"
#include "backends/cpu/target/plan_view.h"
#include "backends/cpu/target/planned_program.h"
#include "backends/cpu/target/precision.h"
#include "core/passes/passes.h"

namespace ingot::cpu {
namespace {

compiler::TargetInfo with_plan_features(compiler::TargetInfo info) {
  using enum compiler::Precision;
  info.precisions = {f32, bf16, int8};
  info.takes_op_precisions = true;
  info.plans_kernels = true;
  return info;
}

/// What `fuse` is given is known only once the pass before it has run, so this listens to the passes.
Compiled compile_reporting_fusions(const Module& module, compiler::Job& job, Tuning tuning) {
  PassManager& passes = job.passes();
  Module before = module;
  const auto observer = passes.after_pass;
  passes.after_pass = [&](const std::string& pass, const Module& after) {
    if (pass == "fuse") job.contract().fusions = report_fusions(before, passes.options.fusion);
    before = after;
    if (observer) observer(pass, after);
  };
  // A compiled model is channels-last already, and its batch norms are folded.
  Compiled compiled =
      compile(passes.run(module, job.is_model_compiled() ? Pipeline() : common_pipeline()), passes, tuning);
  passes.after_pass = observer;
  return compiled;
}

void record_plan(compiler::Contract& contract, const Compiled& compiled) {
  const Plan& plan = compiled.plan;
  compiler::Stats& stats = contract.stats;
  stats.assumed_sizes = compiled.assumed_sizes;
  stats.instructions = std::ssize(plan.instructions);
  stats.arena_bytes = plan.arena_bytes;
  stats.arena_lower_bound = arena_lower_bound(plan.buffers);
  stats.weight_bytes = plan.weight_bytes;
  for (const Instruction& instruction : plan.instructions) ++stats.kernels[name_of(instruction)];
  for (compiler::StageEntry& stage : contract.route.stages) {
    Ints& steps = stage.instructions.emplace();
    for (int64_t index = 0; index < std::ssize(plan.instructions); ++index) {
      if (std::ranges::count(plan.instructions[index].sources, stage.source()) > 0) steps.push_back(index);
    }
  }
}

}  // namespace

PlannedTarget::PlannedTarget(compiler::TargetInfo info) : Target(with_plan_features(std::move(info))) {}

Pipeline PlannedTarget::pipeline() const {
  Pipeline passes = common_pipeline();
  std::ranges::move(cpu::pipeline(), std::back_inserter(passes));
  return passes;
}

Compiled PlannedTarget::make_plan(compiler::Job& job, Tuning tuning) {
  job.contract().route.precision = name_of(job.precision());
  // The stages are added afterwards, as they keep their floats whatever the model's precision.
  const Module module = job.precision() == compiler::Precision::f32 ? job.with_stages(job.model())
                                                                    : job.with_stages(in_lower_precision(job, tuning));
  Compiled compiled = compile_reporting_fusions(module, job, tuning);
  record_plan(job.contract(), compiled);
  return compiled;
}

std::unique_ptr<compiler::Program> LoweredPlan::start() const { return interpreted(Interpreter::in_memory(compiled_)); }

std::unique_ptr<compiler::PlanView> LoweredPlan::plan() const { return view_of(compiled_.plan, chosen_isa()); }

std::vector<compiler::Listing> LoweredPlan::listings() const {
  return {{"plan", [this] { return listing(compiled_.plan); }}};
}

std::string LoweredPlan::contents() const {
  const Plan& planned = compiled_.plan;
  return fmt::format("{} instructions, {} of weights, an arena {}", planned.instructions.size(),
                     byte_text(planned.weight_bytes),
                     planned.has_fixed_arena() ? "of " + byte_text(planned.arena_bytes) : "that grows with the sizes");
}

}  // namespace ingot::cpu

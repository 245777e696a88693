// What the targets that are built on a CPU plan share.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/plan/tuning.h"
#include "core/compiler/target.h"

namespace ingot::cpu {

class PlannedTarget : public compiler::Target {
 public:
  /// Adds the precisions and features of the CPU plan to `info`.
  explicit PlannedTarget(compiler::TargetInfo info);

  [[nodiscard]] Pipeline pipeline() const override;

 protected:
  /// Compiles the job's model with its route, and adds the plan's figures to the contract.
  static Compiled make_plan(compiler::Job& job, Tuning tuning = {});
};

class LoweredPlan : public compiler::Lowered {
 public:
  explicit LoweredPlan(Compiled compiled) : compiled_(std::move(compiled)) {}

  [[nodiscard]] std::unique_ptr<compiler::Program> start() const override;
  [[nodiscard]] std::unique_ptr<compiler::PlanView> plan() const override;
  [[nodiscard]] std::vector<compiler::Listing> listings() const override;

 protected:
  [[nodiscard]] const Compiled& compiled() const { return compiled_; }
  /// For write() to return.
  [[nodiscard]] std::string contents() const;

 private:
  Compiled compiled_;
};

}  // namespace ingot::cpu

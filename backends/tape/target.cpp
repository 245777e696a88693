#include "backends/tape/target.h"

#include "backends/cpu/target/plan_view.h"
#include "backends/cpu/target/planned_program.h"
#include "backends/cpu/target/planned_target.h"
#include "backends/tape/tape.h"
#include "core/compiler/contract_json.h"

namespace ingot::tape {
namespace {

class LoweredTape final : public cpu::LoweredPlan {
 public:
  using LoweredPlan::LoweredPlan;

  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& contract) const override {
    tape::write(output, compiled(), compact_text(contract));
    return contents();
  }
};

class TapeTarget final : public cpu::PlannedTarget {
 public:
  TapeTarget() : PlannedTarget({.name = kTargetName, .extension = ".tape"}) {}

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    return std::make_unique<LoweredTape>(make_plan(job));
  }

  [[nodiscard]] bool recognizes(const std::string& /*path*/, std::string_view start) const override {
    return is_tape(start);
  }

  [[nodiscard]] compiler::Artifact inspect(const std::string& path, const compiler::TargetSettings* /*settings*/,
                                           const compiler::Context& /*context*/) const override {
    const Tape tape = tape::load(path);
    return {.contract = compiler::parse_contract(path, tape.contract),
            .stored_contract = tape.contract,
            .plan = cpu::view_of(tape.interpreter->plan(), cpu::chosen_isa())};
  }

  [[nodiscard]] compiler::Artifact load(const std::string& path, const compiler::Context& /*context*/) const override {
    Tape tape = tape::load(path);
    return {.contract = compiler::parse_contract(path, tape.contract),
            .stored_contract = tape.contract,
            .program = cpu::interpreted(std::move(tape.interpreter))};
  }
};

}  // namespace

std::unique_ptr<compiler::Target> make_target() { return std::make_unique<TapeTarget>(); }

}  // namespace ingot::tape

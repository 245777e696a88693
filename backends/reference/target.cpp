#include "backends/reference/target.h"

#include "core/compiler/job.h"
#include "core/eval/evaluator.h"
#include "core/support/fail.h"

namespace ingot::reference {
namespace {

class Evaluated final : public compiler::Program {
 public:
  explicit Evaluated(Module module) : module_(std::move(module)) {}

  [[nodiscard]] compiler::Signature signature() const override { return compiler::signature_of(module_); }

  compiler::RunResult run(const Tensors& inputs, const compiler::RunOptions& options) override {
    if (options.repeat > 1) unsupported("the reference evaluator is not timed");
    return {evaluate(module_, inputs)};
  }

 private:
  Module module_;
};

class Unchanged final : public compiler::Lowered {
 public:
  explicit Unchanged(Module module) : module_(std::move(module)) {}

  [[nodiscard]] std::unique_ptr<compiler::Program> start() const override {
    return std::make_unique<Evaluated>(module_);
  }

 private:
  Module module_;
};

class ReferenceTarget final : public compiler::Target {
 public:
  ReferenceTarget() : Target({.name = "reference", .is_reference = true}) {}

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    return std::make_unique<Unchanged>(job.with_stages(job.model()));
  }
};

}  // namespace

std::unique_ptr<compiler::Target> make_target() { return std::make_unique<ReferenceTarget>(); }

}  // namespace ingot::reference

// Programs that run a CPU plan.
#pragma once

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/measure.h"
#include "backends/cpu/text/flags.h"
#include "core/base/error.h"
#include "core/compiler/program.h"

namespace ingot::cpu {

class PlannedProgram : public compiler::Program {
 public:
  [[nodiscard]] compiler::Signature signature() const final;
  [[nodiscard]] std::vector<compiler::SizeChoice> valid_sizes(const compiler::SizeChoice& wished,
                                                              const compiler::SizeChoice& fixed) const final;
  compiler::Profile profile(const Tensors& inputs, const compiler::ProfileOptions& options) final;

  /// Runs a text command, which prints to stdout. `flags` are the parsed `arguments`, which name no model.
  virtual Status generate(const TextFlags& flags, const Strings& arguments) = 0;
  /// Null unless it runs in this process. Whoever uses it must not also call run().
  [[nodiscard]] virtual Model* model() { return nullptr; }

 protected:
  [[nodiscard]] virtual const Plan& plan() const = 0;
  [[nodiscard]] virtual Isa isa() const = 0;
  /// `options` has a number of threads.
  virtual Measurement measure(const Tensors& inputs, const compiler::ProfileOptions& options) = 0;
};

/// It runs in this process.
std::unique_ptr<PlannedProgram> interpreted(std::unique_ptr<Interpreter> interpreter);

}  // namespace ingot::cpu

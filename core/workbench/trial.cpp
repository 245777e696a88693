#include "core/workbench/trial.h"

#include "core/compiler/build.h"
#include "core/support/process.h"

namespace ingot::workbench {

Tensors Trial::run(const Module& module, const Tensors& inputs, PassManager& passes) const {
  const quant::Samples samples{1, [&](int64_t) { return inputs; }};
  const compiler::Build built = build({file, {{module}}}, options, passes, context, &samples);
  built.require_accepted();
  if (target().is_reference) return built.lowered->start()->run(inputs, {}).outputs;
  const TemporaryFolder scratch;
  const std::string path = scratch.path() / "artifact";
  context.diagnostics.detail("compiled to " + built.lowered->write(path, built.contract));
  return context.registry.target(options.target).load(path, context).program->run(inputs, {}).outputs;
}

}  // namespace ingot::workbench

#include "cli/trial.h"

#include "backends/cpu/runtime/session.h"
#include "backends/tape/tape.h"
#include "cli/build.h"
#include "cli/native_file.h"
#include "core/eval/evaluator.h"

namespace ingot::cli {
namespace {

Tensors run_in_process(cpu::Interpreter& interpreter, const Tensors& inputs) {
  cpu::Session session(interpreter, cpu::available_threads());
  session.run(inputs);
  return session.outputs();
}

}  // namespace

Tensors run_on_target(const BuildFlags& flags, const Module& module, const Tensors& inputs, PassManager& passes) {
  if (flags.target == "reference") return evaluate(module, inputs);
  const quant::Samples samples{1, [&](int64_t) { return inputs; }};
  const TemporaryFolder scratch;
  const std::string path = scratch.path() / "artifact";
  const Build built = build(flags, {{module}}, passes, &samples);
  if (!built.rejection.empty()) throw Error(Status::check_failed, built.rejection);
  write_artifact(path, built, flags);
  if (flags.target == "tape") return run_in_process(*tape::load(path).interpreter, inputs);
  if (flags.target == "native") {
    run_executable(path, inputs, {"--output-dir=" + scratch.path().string()}, scratch);
    return read_numbered(scratch.path(), "output");
  }
  PassManager second;
  return run_in_process(*cpu::Interpreter::in_memory(compile_for_cpu(path, import_model(path, {}).module, second)),
                        inputs);
}

}  // namespace ingot::cli

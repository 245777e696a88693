#include <cstdio>

#include "backends/cpu/runtime/run_io.h"
#include "cli/commands/shared.h"

namespace ingot::cli {

Status run(const Invocation& call, const RunFlags& flags) {
  const Strings read = files_read(call, cpu::paths_in(flags.inputs));
  const compiler::PreparedRun prepared = prepare_run(call, flags.inputs, compiler::MissingInputs::refuse);
  const compiler::RunOutputs outputs = in_context(call.file.path, [&] {
    return compiler::run(prepared, {flags.threads, flags.repeat.value_or(1)}, !call.options.route.infer_only);
  });
  std::fputs(outputs.timing.c_str(), stderr);
  cpu::report_outputs(outputs.tensors, outputs.names, flags.output_dir, read);
  return Status::done;
}

}  // namespace ingot::cli

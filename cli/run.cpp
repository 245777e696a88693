#include "backends/cpu/runtime/session.h"
#include "cli/loaded.h"
#include "cli/native_file.h"
#include "cli/output_files.h"
#include "cli/routes.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"

namespace ingot::cli {
namespace {

std::vector<Tensor> outputs_of(const std::string& path, const Loaded& loaded, int64_t repeat) {
  if (loaded.interpreter) {
    cpu::Session session(*loaded.interpreter, loaded.threads);
    cpu::run_repeatedly(repeat, [&] { session.run(loaded.inputs); });
    return session.outputs();
  }
  const TemporaryFolder scratch;
  const std::string log =
      run_executable(path, loaded.inputs,
                     {fmt::format("--repeat={}", repeat), fmt::format("--threads={}", loaded.threads),
                      "--output-dir=" + scratch.path().string()},
                     scratch);
  // Its line on the times comes before those on the outputs.
  if (repeat > 1) fmt::print(stderr, "{}\n", split(log, "\n")[0]);
  return read_numbered(scratch.path(), "output");
}

}  // namespace

Status run(const BuildFlags& flags, const RunFlags& own) {
  const Strings read = files_read(flags, cpu::paths_in(own.inputs));
  const Loaded loaded = load(flags, own, false);
  std::vector<Tensor> outputs =
      in_context(flags.path, [&] { return outputs_of(flags.path, loaded, own.repeat.value_or(1)); });
  Strings names = names_of(loaded.plan.outputs);
  if (outputs.size() != names.size())
    invalid("{} gave {} outputs, and its plan has {}", flags.path, outputs.size(), names.size());
  if (is_packed(loaded.contract) && !flags.route.infer_only && outputs.size() == 1) {
    outputs = in_context(flags.path, [&] { return unpack_outputs(outputs[0], loaded.contract["outputs"]); });
    names.clear();
    for (const Json& port : loaded.contract["outputs"]) names.push_back(port.value("name", ""));
  }
  cpu::report_outputs(outputs, names, own.output_dir, read);
  return Status::done;
}

}  // namespace ingot::cli

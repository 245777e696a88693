#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/loaded.h"
#include "core/support/fail.h"
#include "core/support/process.h"

namespace ingot::cli {
namespace {

Status run_executable(const RunFlags& flags) {
  refuse_model_flags(flags.model, flags.path);
  Strings arguments{std::filesystem::absolute(flags.path), fmt::format("--repeat={}", flags.repeat),
                    "--output-dir=" + flags.output_dir};
  if (flags.threads > 0) arguments.push_back(fmt::format("--threads={}", flags.threads));
  for (const std::string& input : flags.inputs) arguments.push_back("--input=" + input);
  const int status = Process(arguments).wait();
  if (status > static_cast<int>(Status::bug)) bug("{} ended with status {}", flags.path, status);
  return static_cast<Status>(status);
}

}  // namespace

Status run(const RunFlags& flags) {
  if (kind_of(flags.path) == FileKind::native) return run_executable(flags);
  const Loaded loaded = load(flags);
  in_context(flags.path, [&] { cpu::run_repeatedly(flags.repeat, [&] { loaded.session->run(loaded.inputs); }); });
  cpu::report_outputs(loaded.session->outputs(), names_of(loaded.interpreter->plan().outputs), flags.output_dir);
  return Status::done;
}

}  // namespace ingot::cli

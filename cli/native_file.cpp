#include "cli/native_file.h"

#include <csignal>
#include <cstring>

#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/support/fail.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanMarker{"\0ingot plan\0", 12};

/// Returns its status and, if there is a `log`, what it wrote.
std::pair<Status, std::string> run_to_end(const std::string& path, Strings arguments, const fs::path& log) {
  arguments.insert(arguments.begin(), fs::absolute(path));
  Process process(arguments, log);
  const int status = process.wait();
  // These come from outside, and are no fault of the program's. With SIGPIPE, our own reader has gone.
  const int signal = status - Process::kSignalled;
  if (signal == SIGPIPE) std::raise(SIGPIPE);
  if (signal == SIGHUP || signal == SIGINT || signal == SIGTERM || signal == SIGKILL || signal == SIGXCPU)
    invalid("{} was stopped from outside: {}", path, strsignal(signal));
  if (status >= static_cast<int>(Status::bug) &&
      native::checksum_of(MappedFile(path).bytes()) != native::Checksum::right) {
    invalid("{} ended with status {}; it has no checksum, and may be damaged: compile it again\n{}", path, status,
            process.output());
  }
  if (status > static_cast<int>(Status::bug)) bug("{} ended with status {}\n{}", path, status, process.output());
  return {static_cast<Status>(status), process.output()};
}

}  // namespace

std::string with_plan(std::string contract, const cpu::Plan& plan) {
  return contract.append(kPlanMarker).append(tape::plan_bytes(plan));
}

NativeArtifact read_native(const std::string& path) {
  const MappedFile file(path);
  if (native::checksum_of(file.bytes()) == native::Checksum::wrong)
    invalid("{}: the executable is damaged: it fails its checksum", path);
  const std::string_view section = native::contract_section(file.bytes()).value_or("");
  const std::string_view text = section.substr(0, section.find('\0'));
  NativeArtifact artifact{parse_contract(path, text)};
  if (const std::string_view rest = section.substr(text.size()); rest.starts_with(kPlanMarker))
    artifact.plan = in_context(path, [&] { return tape::parse_plan(rest.substr(kPlanMarker.size())); });
  return artifact;
}

NativeArtifact read_executable(const std::string& path) {
  NativeArtifact artifact = read_native(path);
  if (artifact.contract.value("emit", Json("exe")) != "exe")
    invalid("{} is a library; only an executable or a tape runs by itself", path);
  if (!artifact.plan) invalid("{}: this executable holds no plan; compile it again", path);
  return artifact;
}

Status run_attached(const std::string& path, Strings arguments) {
  return run_to_end(path, std::move(arguments), {}).first;
}

std::string run_executable(const std::string& path, const Tensors& inputs, Strings arguments,
                           const TemporaryFolder& scratch) {
  for (size_t i = 0; i < inputs.size(); ++i)
    arguments.push_back("--input=" + write_tensor(scratch.path() / fmt::format("input_{}", i), inputs[i]));
  auto [status, output] = run_to_end(path, arguments, scratch.path() / "log");
  if (status == Status::done) return output;
  if (output.starts_with("error: ")) output.erase(0, output.find(' ') + 1);
  throw Error(status, output.substr(0, output.find_last_not_of('\n') + 1));
}

Tensors read_numbered(const fs::path& folder, const char* prefix) {
  for (Tensors tensors;;) {
    fs::path path = folder / fmt::format("{}_{}.pb", prefix, tensors.size());
    if (!fs::exists(path) && !fs::exists(path.replace_extension(".npy"))) return tensors;
    tensors.push_back(read_tensor(path));
  }
}

}  // namespace ingot::cli

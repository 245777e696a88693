#include "backends/native/executable.h"

#include <csignal>
#include <cstring>

#include "backends/cpu/target/plan_view.h"
#include "backends/cpu/target/planned_program.h"
#include "backends/native/native.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/process.h"

namespace ingot::native {
namespace {

std::vector<std::string> names_of(const std::vector<cpu::PortInfo>& ports) {
  std::vector<std::string> names;
  for (const cpu::PortInfo& port : ports) names.push_back(port.name);
  return names;
}

/// From output_0, output_1, …, as .pb or .npy.
Tensors read_outputs(const std::filesystem::path& folder, const std::vector<cpu::PortInfo>& ports) {
  NamedTensors values;
  std::vector<DType> dtypes;
  for (const cpu::PortInfo& port : ports) dtypes.push_back(port.dtype);
  for (const size_t count = group_ports(names_of(ports)).size(); values.size() < count;) {
    std::filesystem::path path = folder / fmt::format("output_{}.pb", values.size());
    values.push_back(read_value(exists(path) ? path : path.replace_extension(".npy")));
  }
  return match_inputs(values, names_of(ports), dtypes);
}

class Executable final : public cpu::PlannedProgram {
 public:
  Executable(std::string path, cpu::Plan plan, cpu::Isa isa)
      : path_(std::move(path)), plan_(std::move(plan)), isa_(isa) {}

  compiler::RunResult run(const Tensors& inputs, const compiler::RunOptions& options) override {
    const TemporaryFolder scratch;
    Strings arguments{fmt::format("--repeat={}", options.repeat), "--output-dir=" + scratch.path().string()};
    if (options.threads > 0) arguments.push_back(fmt::format("--threads={}", options.threads));
    const std::string log = run_on(inputs, arguments, scratch);
    // Its line on the times comes before those on the outputs.
    return {read_outputs(scratch.path(), plan_.outputs), options.repeat > 1 ? log.substr(0, log.find('\n') + 1) : ""};
  }

  Status generate(const cpu::TextFlags& /*flags*/, const Strings& arguments) override {
    return run_to_end(arguments, {}).first;
  }

 private:
  [[nodiscard]] const cpu::Plan& plan() const override { return plan_; }
  [[nodiscard]] cpu::Isa isa() const override { return isa_; }

  cpu::Measurement measure(const Tensors& inputs, const compiler::ProfileOptions& options) override {
    const TemporaryFolder scratch;
    const std::string stem = scratch.path() / "timings";
    Strings arguments{"--measure=" + stem, fmt::format("--threads={}", options.threads)};
    if (options.warm_up_runs) arguments.push_back(fmt::format("--warm-up={}", *options.warm_up_runs));
    if (options.runs) arguments.push_back(fmt::format("--repeat={}", *options.runs));
    run_on(inputs, arguments, scratch);
    cpu::Measurement measured = cpu::to_measurement(read_tensor(stem + ".npy"));
    for (const Ints* list : {&measured.calls, &measured.times, &measured.starts, &measured.durations}) {
      if (list->size() != plan_.instructions.size()) invalid("its timings do not fit its plan");
    }
    if (measured.sizes.size() > plan_.sizes.size() || measured.latencies.empty() ||
        measured.offsets.size() > plan_.buffers.size() || measured.rooms.size() != measured.offsets.size())
      invalid("its timings do not fit its plan");
    // Generated code keeps only the sizes that vary, and the plan of an older executable gains some when it is read.
    measured.sizes.resize(plan_.sizes.size());
    measured.sizes = cpu::all_sizes(plan_, measured.sizes);
    return measured;
  }

  /// Returns what it wrote to stdout and stderr. Its failure becomes an Error with its message.
  std::string run_on(const Tensors& inputs, Strings arguments, const TemporaryFolder& scratch) {
    for (const PortGroup& group : group_ports(names_of(plan_.inputs))) {
      const std::string path = value_path(scratch.path() / fmt::format("input_{}", group.first), group, inputs);
      OutputFile file(path);
      write_value(file, group, inputs);
      file.commit();
      arguments.push_back("--input=" + path);
    }
    auto [status, output] = run_to_end(arguments, scratch.path() / "log");
    if (status == Status::done) return output;
    if (output.starts_with("error: ")) output.erase(0, output.find(' ') + 1);
    throw Error(status, output.substr(0, output.find_last_not_of('\n') + 1));
  }

  /// Returns its status and what it wrote to `log`. Without one, it has this process's stdin, stdout and stderr.
  std::pair<Status, std::string> run_to_end(Strings arguments, const std::filesystem::path& log) {
    arguments.insert(arguments.begin(), std::filesystem::absolute(path_));
    Process process(arguments, log);
    const int status = process.wait();
    // These come from outside, and are no fault of the program's. With SIGPIPE, our own reader has gone.
    const int signal = status - Process::kSignalled;
    if (signal == SIGPIPE) std::raise(SIGPIPE);
    if (signal == SIGHUP || signal == SIGINT || signal == SIGTERM || signal == SIGKILL || signal == SIGXCPU)
      invalid("it was stopped from outside: {}", strsignal(signal));
    if (status >= static_cast<int>(Status::bug) && checksum_of(MappedFile(path_).bytes()) != Checksum::right) {
      invalid("it ended with status {}; it has no checksum, and may be damaged: compile it again\n{}", status,
              process.output());
    }
    if (status > static_cast<int>(Status::bug)) bug("it ended with status {}\n{}", status, process.output());
    return {static_cast<Status>(status), process.output()};
  }

  std::string path_;
  cpu::Plan plan_;
  cpu::Isa isa_;
};

}  // namespace

std::unique_ptr<compiler::Program> executable_program(const std::string& path, const Stored& stored) {
  if (!stored.contract.emit.empty() && stored.contract.emit != "exe")
    invalid("{} is a library; only an executable or a tape runs by itself", path);
  if (!stored.plan) invalid("{}: this executable holds no plan; compile it again", path);
  return std::make_unique<Executable>(path, *stored.plan, stored.isa_in_use());
}

}  // namespace ingot::native

#include "backends/native/toolchain.h"

#include <iterator>
#include <sstream>

#include "backends/cpu/runtime/thread_pool.h"
#include "backends/native/object_cache.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/process.h"
#include "core/support/text.h"

namespace ingot::native {
namespace {

namespace fs = std::filesystem;

Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_cross_to_arm(const BuildOptions& options) {
  return options.cpu == "aarch64" && cpu::host_isa() != cpu::Isa::neon;
}

/// A path, or a command with arguments such as `ccache g++`.
Words compiler_command(const BuildOptions& options) {
  std::string chosen = options.compiler;
  if (split(chosen).empty()) chosen = environment("CXX");
  if (split(chosen).empty()) chosen = is_cross_to_arm(options) ? "aarch64-linux-gnu-g++" : "c++";
  std::error_code too_long;
  const bool is_path = chosen.find('/') != std::string::npos && fs::is_regular_file(chosen, too_long);
  Words words = is_path ? Words{chosen} : shell_words(chosen, "--cxx or $CXX: expected a compiler");
  if (words[0].find('/') != std::string::npos) words[0] = fs::absolute(words[0]);  // it runs in another folder
  return words;
}

void finish(Process& process, const std::string& program) {
  constexpr size_t kShownBytes = 4000;
  if (process.wait() == 0) return;
  invalid("{} failed; native builds need g++ 12 or clang 14, or later, named by --cxx or $CXX:\n{}", program,
          process.output().substr(0, kShownBytes));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words kernel_flags(cpu::Isa isa) {
  constexpr const char* kIsaFlags[] = {"", INGOT_FLAGS_avx2, INGOT_FLAGS_avx512, INGOT_FLAGS_neon};
  return split(INGOT_KERNEL_FLAGS) + split(kIsaFlags[static_cast<int>(isa)]);
}

Toolchain::Toolchain(const BuildOptions& options, fs::path folder)
    : compiler_(compiler_command(options)), folder_(std::move(folder)) {
  const char* package = is_cross_to_arm(options) ? "g++-aarch64-linux-gnu" : "g++";
  const std::string version =
      in_context(fmt::format("--target native needs a C++ compiler (install {}, or set --cxx or $CXX)", package),
                 [&] { return run(compiler_ + Words{"--version"}); });
  require_architecture(options);
  // GCC's unique symbols cannot be made local to a static library.
  if (version.find("clang") == std::string::npos) own_flags_ = {"-fno-gnu-unique"};
  Hasher key;
  key.add(version);
  for (const std::string& word : compiler_) key.add(word);
  for (const auto& [path, text] : kit_sources()) {
    key.add(path).add(text);
    make_folders((folder_ / "source" / path).parent_path());
    write_file(folder_ / "source" / path, text);
  }
  key_ = key.hex();
}

std::string Toolchain::run(const Words& command) const {
  Process process(command, folder_ / "log", folder_);
  finish(process, command[0]);
  const std::string output = process.output();
  return output.substr(0, output.find_last_not_of('\n') + 1);
}

void Toolchain::require_architecture(const BuildOptions& options) const {
  const cpu::Isa isa = isas_of(options).back();
  if (isa == cpu::Isa::generic) return;
  const std::string machine = run(compiler_ + Words{"-dumpmachine"});
  if (machine.starts_with(isa == cpu::Isa::neon ? "aarch64" : "x86_64")) return;
  invalid("{} builds for {}, which --cpu {} is not; {}", join(compiler_, " "), display(machine), options.cpu,
          isa == cpu::Isa::neon            ? "install g++-aarch64-linux-gnu, and give --cxx aarch64-linux-gnu-g++"
          : machine.starts_with("aarch64") ? "give --cpu aarch64"
                                           : "give --cpu generic, or another --cxx");
}

Words Toolchain::compile(const std::vector<Unit>& units) const {
  const Words common{"-std=c++20", "-w", "-ffunction-sections", "-fdata-sections", "-I", "source", "-c"};
  const ObjectCache cache;
  const auto key_of = [&](const Unit& unit) { return Hasher().add(key_).add(unit.source).add(join(unit.flags)).hex(); };
  const auto object_of = [&](const Unit& unit) { return folder_ / (unit.name + ".o"); };
  Words objects;
  // One job for each core, and the longest first, so that no long one runs alone at the end.
  std::multimap<Unit::Length, const Unit*, std::greater<>> waiting;
  for (const Unit& unit : units) {
    objects.push_back(object_of(unit));
    if (unit.depends_on_model || !cache.fetch(key_of(unit), object_of(unit))) waiting.emplace(unit.length, &unit);
  }
  std::map<const Unit*, Process> running;
  const auto finish_one = [&] {
    std::vector<const Process*> processes;
    for (const auto& job : running) processes.push_back(&job.second);
    const auto job = std::next(running.begin(), static_cast<int64_t>(wait_for_any(processes)));
    const Unit& unit = *job->first;
    finish(job->second, join(compiler_, " "));
    if (!holds_data(object_of(unit)))
      invalid("{} made no object file; name a C++ compiler with --cxx or $CXX", join(compiler_, " "));
    if (!unit.depends_on_model) cache.store(key_of(unit), object_of(unit));
    running.erase(job);
  };
  const int cores = cpu::available_threads();
  for (const auto& [length, unit] : waiting) {
    if (std::ssize(running) >= cores) finish_one();
    write_file(folder_ / (unit->name + ".cpp"), unit->source);
    running.try_emplace(unit, compiler_ + own_flags_ + unit->flags + common + Words{unit->name + ".cpp"},
                        folder_ / (unit->name + ".log"), folder_);
  }
  while (!running.empty()) finish_one();
  return objects;
}

void Toolchain::link(const Words& arguments) const { run(compiler_ + arguments); }

void Toolchain::run_tool(const std::string& name, const Words& arguments) const {
  in_context("--emit static needs binutils",
             [&] { run(Words{run(compiler_ + Words{"-print-prog-name=" + name})} + arguments); });
}

}  // namespace ingot::native

#include "backends/native/toolchain.h"

#include <unistd.h>

#include <iterator>
#include <list>
#include <sstream>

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
  Words words = chosen.find('/') != std::string::npos && fs::is_regular_file(chosen) ? Words{chosen} : split(chosen);
  if (words[0].find('/') != std::string::npos) words[0] = fs::absolute(words[0]);  // it runs in another folder
  return words;
}

/// Without a writable cache, `fallback` serves for this one build.
fs::path cache_folder(const fs::path& fallback) {
  fs::path folder = environment("INGOT_CACHE_DIR");
  if (folder.empty() && !environment("XDG_CACHE_HOME").empty())
    folder = fs::path(environment("XDG_CACHE_HOME")) / "ingot";
  if (folder.empty() && !environment("HOME").empty()) folder = fs::path(environment("HOME")) / ".cache/ingot";
  std::error_code failed;
  fs::create_directories(folder, failed);
  return failed || access(folder.c_str(), W_OK) != 0 ? fallback : fs::absolute(folder);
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
  key.add(version).add(join(compiler_));
  for (const auto& [path, text] : kit_sources()) key.add(path).add(text);
  kit_ = cache_folder(folder_) / key.hex();
  make_folders(kit_);
  if (!fs::exists(kit_ / "source")) unpack_sources();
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

void Toolchain::unpack_sources() const {
  const TemporaryFolder aside(kit_);
  const fs::path folder = aside.path() / "source";
  for (const auto& [path, text] : kit_sources()) {
    make_folders((folder / path).parent_path());
    write_file(folder / path, text);
  }
  std::error_code another_compile_won;
  fs::rename(folder, kit_ / "source", another_compile_won);
}

Words Toolchain::compile(const std::vector<Unit>& units) const {
  const Words common{"-std=c++20", "-w", "-ffunction-sections", "-fdata-sections", "-I", kit_ / "source", "-c"};
  const TemporaryFolder aside(kit_);
  Words objects;
  std::map<std::pair<fs::path, fs::path>, Process> compiles;  // by the object's place at first and in the end
  for (const Unit& unit : units) {
    const std::string& object = objects.emplace_back(
        unit.depends_on_model ? folder_ / (unit.name + ".o")
                              : kit_ / (Hasher().add(unit.source).add(join(unit.flags)).hex() + ".o"));
    if (fs::exists(object)) continue;
    const fs::path& place = unit.depends_on_model ? folder_ : aside.path();
    write_file(place / (unit.name + ".cpp"), unit.source);
    compiles.try_emplace({place / (unit.name + ".o"), object},
                         compiler_ + own_flags_ + unit.flags + common + Words{unit.name + ".cpp"},
                         place / (unit.name + ".log"), place);
  }
  for (auto& [places, process] : compiles) {
    finish(process, join(compiler_, " "));
    std::error_code failed;
    fs::rename(places.first, places.second, failed);
    if (failed)
      invalid("{} made no object file: {}; name a C++ compiler with --cxx or $CXX", join(compiler_, " "),
              failed.message());
  }
  return objects;
}

void Toolchain::link(const Words& arguments) const { run(compiler_ + arguments); }

void Toolchain::run_tool(const std::string& name, const Words& arguments) const {
  in_context("--emit static needs binutils",
             [&] { run(Words{run(compiler_ + Words{"-print-prog-name=" + name})} + arguments); });
}

}  // namespace ingot::native

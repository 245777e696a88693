// Builds generated code with the user's C++ compiler. What does not depend on the model is built once and cached.
#include <unistd.h>

#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "backends/native/native.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/process.h"
#include "core/support/text.h"

namespace ingot::native {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::pair<std::string_view, std::string_view> kSources[] = {
#include "embedded_sources.inc"
};

const std::string kRuntime = "runtime";
const std::string kText = "text";

Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A path, or a command with arguments such as `ccache g++`.
Words compiler_command(std::string chosen) {
  if (split(chosen).empty()) chosen = environment("CXX");
  if (split(chosen).empty()) chosen = "c++";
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

void finish(Process& process, const Words& compiler) {
  constexpr size_t kShownBytes = 4000;
  if (process.wait() == 0) return;
  invalid("{} failed; native builds need g++ 12 or clang 14, or later, named by --cxx or $CXX:\n{}",
          join(compiler, " "), process.output().substr(0, kShownBytes));
}

/// The embedded sources that the plan needs beside its own, by the names of their objects.
std::map<std::string, Words> library_units(const cpu::Plan& plan) {
  std::set<std::string> kernels;
  for (const cpu::Instruction& instruction : plan.instructions) {
    kernels.insert(name_of(instruction));
  }
  for (const char* user : {"gemm", "winograd", "attention", "block_product", "cached_attention"}) {
    if (kernels.contains(user)) kernels.insert("multiply");
  }
  std::map<std::string, Words> units;
  for (const auto& [path, text] : kSources) {
    const std::string stem = fs::path(path).stem();
    if (!path.ends_with(".cpp")) continue;
    if (path.starts_with("backends/cpu/kernels")) {
      if (kernels.contains(stem)) units[stem].emplace_back(path);
    } else if (path.find("/text/") == std::string_view::npos) {
      units[kRuntime].emplace_back(path);
    } else if (plan.vocabulary != cpu::kNoBuffer) {
      units[kText].emplace_back(path);
    }
  }
  return units;
}

/// Everything enters the cache by a rename, so compiles that run at once, or are killed, leave it sound.
class Toolchain {
 public:
  Toolchain(const BuildOptions& options, const fs::path& scratch) : compiler_(compiler_command(options.compiler)) {
    const char* isa_flags = isa_of(options) == cpu::Isa::avx512 ? INGOT_FLAGS_avx512
                            : isa_of(options) == cpu::Isa::avx2 ? INGOT_FLAGS_avx2
                                                                : "";
    kernel_flags_ = split(INGOT_KERNEL_FLAGS) + split(isa_flags);
    Hasher key;
    key.add(version(scratch)).add(join(compiler_ + kernel_flags_));
    for (const auto& [path, text] : kSources) key.add(path).add(text);
    kit_ = cache_folder(scratch) / key.hex();
    fs::create_directories(kit_);
    if (!fs::exists(kit_ / "source")) unpack_sources();
  }

  /// Turns the folder's model.cpp into `model`.
  void build(const fs::path& folder, const std::map<std::string, Words>& units) const {
    const TemporaryFolder aside(kit_);
    std::map<std::string, Process> compiles;
    // The runtime comes first, so that the linker keeps its copy of shared inline functions: it must run on any CPU.
    Words objects{kit_ / (kRuntime + ".o")};
    for (const auto& [name, paths] : units) {
      if (name != kRuntime) objects.insert(name == kText ? objects.begin() : objects.end(), kit_ / (name + ".o"));
      if (fs::exists(kit_ / (name + ".o"))) continue;
      write_file(aside.path() / (name + ".cpp"), "#include \"" + join(paths, "\"\n#include \"") + "\"\n");
      compiles.try_emplace(name, compile_command(name), aside.path() / (name + ".log"), aside.path());
    }
    Process model(compile_command("model"), folder / "log", folder);
    for (auto& [name, process] : compiles) {
      finish(process, compiler_);
      fs::rename(aside.path() / (name + ".o"), kit_ / (name + ".o"));
    }
    finish(model, compiler_);
    const Words link{"model.o", "-pthread", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections", "-s",
                     "-o",      "model"};
    Process linker(compiler_ + objects + link, folder / "log", folder);
    finish(linker, compiler_);
  }

 private:
  [[nodiscard]] Words compile_command(const std::string& name) const {
    const Words common{"-std=c++20",    "-w", "-ffunction-sections", "-fdata-sections", "-I",
                       kit_ / "source", "-c", name + ".cpp"};
    return compiler_ + (name == kRuntime || name == kText ? Words{"-O1"} : kernel_flags_) + common;
  }

  [[nodiscard]] std::string version(const fs::path& scratch) const {
    return in_context("--target native needs a C++ compiler (install g++, or set --cxx or $CXX)", [&] {
      Process process(compiler_ + Words{"--version"}, scratch / "log");
      finish(process, compiler_);
      return process.output();
    });
  }

  void unpack_sources() const {
    const TemporaryFolder aside(kit_);
    const fs::path folder = aside.path() / "source";
    for (const auto& [path, text] : kSources) {
      make_folders((folder / path).parent_path());
      write_file(folder / path, text);
    }
    std::error_code another_compile_won;
    fs::rename(folder, kit_ / "source", another_compile_won);
  }

  Words compiler_;
  Words kernel_flags_;
  fs::path kit_;
};

}  // namespace

void build(const std::string& path, const cpu::Compiled& compiled, const std::string& contract,
           const BuildOptions& options) {
  OutputFile executable(path);
  const TemporaryFolder scratch;
  const fs::path& folder = scratch.path();
  const Toolchain toolchain(options, folder);
  write_file(folder / "model.cpp", generate_source(compiled.plan));
  write_file(folder / "contract.json", contract);
  OutputFile weights(folder / "weights.bin");
  compiled.write_weights([&](std::string_view bytes) { weights.write(bytes); });
  weights.write(std::string(cpu::kCacheLine, '\0'));  // an assembler may refuse an empty file
  weights.commit();
  toolchain.build(folder, library_units(compiled.plan));
  executable.append_file(folder / "model");
  executable.make_executable();
  executable.commit();
}

}  // namespace ingot::native

// Makes each form of native artifact from the generated code.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "backends/native/entry.h"
#include "backends/native/text_entry.h"
#include "backends/native/toolchain.h"
#include "core/base/checksum.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/process.h"
#include "core/support/text.h"

namespace ingot::native {
namespace {

namespace fs = std::filesystem;

// Two models' sources link into one program, because the macros rename all that they would share.
constexpr const char* kSourceStart =
    R"({mark}, with the kernels that it needs. Keep {p}.h and {p}.cpp.weights beside this file.
// Build: c++ -std=c++20 {flags} -c {p}.cpp
{requirement}
#if defined(__clang__)
#pragma clang fp contract(off)
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-strict-aliasing")
#endif

#define ingot {p}_ingot
#define ingot_weights {p}_ingot_weights
#define ingot_contract_text {p}_ingot_contract_text

#include "{p}.h"
)";

const char* requirement_of(cpu::Isa isa) {
  switch (isa) {
    case cpu::Isa::avx2:
      return "#define INGOT_AVX2 1\n#if !defined(__AVX2__) || !defined(__FMA__) || !defined(__F16C__)\n#error Use the "
             "flags above.\n#endif\n";
    case cpu::Isa::avx512:
      return "#define INGOT_AVX512 1\n#if !defined(__AVX512BW__) || !defined(__AVX512DQ__) || "
             "!defined(__AVX512VL__) || !defined(__FMA__) || !defined(__F16C__)\n#error Use the flags above.\n#endif\n";
    case cpu::Isa::neon: return "#define INGOT_NEON 1\n#ifndef __aarch64__\n#error This is for aarch64.\n#endif\n";
    default: return "";
  }
}

/// Returns their checksum.
uint64_t write_weights(OutputFile& file, const cpu::Compiled& compiled) {
  WeightChecksum checksum;
  std::string pending;
  const auto write = [&](std::string_view bytes) {
    file.write(bytes);
    // What is left of a block waits for the next bytes.
    const size_t head = std::min(-pending.size() % WeightChecksum::kBlock, bytes.size());
    pending += bytes.substr(0, head);
    pending.erase(0, checksum.add(pending.data(), pending.size()));
    bytes.remove_prefix(head);
    pending += bytes.substr(checksum.add(bytes.data(), bytes.size()));
  };
  compiled.write_weights(write);
  write(std::string(cpu::kCacheLine, '\0'));  // an assembler may refuse an empty file
  return checksum.value();
}

/// Code for any CPU comes first, then each ISA in turn, so that of the copies of an inline function the linker keeps
/// one that every caller's CPU can run.
std::vector<Unit> units_of(const cpu::Plan& plan, const BuildOptions& options, const std::string& entry,
                           const std::string& text_entry) {
  const Words plain{"-O1", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"};
  const Words without_cxx_library{"-fno-exceptions", "-fno-rtti"};
  const Words for_c = plain + without_cxx_library;
  using enum Unit::Length;
  std::vector<Unit> units{{"entry", entry, for_c, brief, true},
                          {"hosted", including(hosted_sources()), for_c + Words{"-O2"}, medium}};
  if (!text_entry.empty()) {
    units.push_back({"text", including(text_sources()), plain, longest});
    units.push_back({"text_entry", text_entry, plain, medium, options.emit != "exe"});
  }
  // It only reads flags and files, so it is not worth optimizing.
  if (options.emit == "exe") units.push_back({"program", including(program_sources()), plain + Words{"-Og"}, longest});
  const std::string model = generate_source(plan);
  for (const cpu::Isa isa : isas_of(options)) {
    const Words flags = kernel_flags(isa) + without_cxx_library;
    units.push_back({fmt::format("model_{}", name_of(isa)), model, flags, longest, true});
    for (const std::string& path : kernel_sources(model, isa)) {
      units.push_back(
          {fmt::format("{}_{}", fs::path(path).stem().string(), name_of(isa)), including({path}), flags, medium});
    }
  }
  return units;
}

/// The linker's own would hash the weights, which are in the first object. Its source, `entry`, has their checksum.
std::string build_id(const std::string& entry, const Words& objects) {
  Hasher id;
  id.add(entry);
  for (size_t i = 1; i < objects.size(); ++i) id.add(CopiedFile(objects[i]).bytes());
  return id.hex();
}

/// Makes the file `artifact` from the units of units_of().
void make_artifact(const Toolchain& toolchain, const std::vector<Unit>& units, bool has_text, const std::string& emit,
                   const std::string& name) {
  Words objects = toolchain.compile(units);
  Words finished{"-pthread", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections", "-s", "-o", "artifact"};
  finished.push_back("-Wl,--build-id=0x" + build_id(units[0].source, objects));
  if (emit == "exe") return toolchain.link(objects + finished);
  if (emit == "shared")
    return toolchain.link(objects + finished +
                          Words{"-shared", "-Xlinker", "-soname=" + name, "-Wl,--exclude-libs,ALL"});
  // Objects in which only the API is global, so that nothing clashes with another model's kernels.
  Words archiving{"rcsD", "artifact"};
  const auto add_member = [&](const Words& parts, const std::string& member) {
    toolchain.link(parts + Words{"-r", "-nostdlib", "-Wl,--force-group-allocation", "-o", member});
    toolchain.run_tool("objcopy", {"--localize-hidden", member});
    archiving.push_back(member);
  };
  // The text functions have their own copy of the runtime, so that a program that calls none needs no C++ library.
  if (has_text) {
    add_member({objects.begin() + 1, objects.begin() + 4}, "text_api.o");
    objects.erase(objects.begin() + 2, objects.begin() + 4);
  }
  add_member(objects, "model.o");
  toolchain.run_tool("ar", archiving);
}

/// Returns the checksum of what it copied.
uint64_t copy_into(OutputFile& to, const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Hasher hasher;
  std::string chunk(1 << 20, '\0');
  while (const size_t size = file.read(chunk.data(), std::ssize(chunk)).gcount()) {
    to.write({chunk.data(), size});
    hasher.append({chunk.data(), size});
  }
  if (!file.eof()) invalid("{}: cannot read what the linker made", path.string());
  return hasher.low_bits();
}

}  // namespace

Words files_written(const std::string& path, const BuildOptions& options) {
  if (options.emit == "exe") return {path};
  const std::string prefix = prefix_of(path, options);
  if (options.emit != "source") return {path, fs::path(path).replace_filename(prefix + ".h")};
  const std::string stem = fs::path(path) / prefix;
  return {stem + ".cpp", stem + ".h", stem + ".cpp.weights"};
}

void write_source(std::deque<OutputFile>& files, const std::string& folder, const cpu::Compiled& compiled,
                  const std::string& contract, const BuildOptions& options, const SourceAdditions& additions) {
  const std::vector<cpu::Isa> isas = isas_of(options);
  if (isas.size() > 1) invalid("--emit source is for one kind of CPU; name it with --cpu, or use --emit static");
  if (!options.compiler.empty()) invalid("--emit source runs no compiler, so --cxx has no use");
  const Library library{prefix_of(folder, options), !options.is_small()};
  Words flags = kernel_flags(isas[0]);
  std::erase_if(flags, [](const std::string& flag) {
    return flag.starts_with("-D") || flag == "-fPIC" || flag.starts_with("-fvisibility");
  });

  make_folders(folder);
  const Words paths = files_written(folder, options);
  OutputFile& source = files.emplace_back(paths[0]);
  const bool has_text = library.is_hosted && compiled.plan.vocabulary != cpu::kNoBuffer;
  files.emplace_back(paths[1]).write(
      api_header(library, compiled.plan, has_text ? text_declarations(library.prefix) : additions.declarations));
  OutputFile& weights = files.emplace_back(paths[2]);
  source.write(fmt::format(fmt::runtime(kSourceStart), fmt::arg("mark", kSourceMark), fmt::arg("p", library.prefix),
                           fmt::arg("flags", join(flags, " ")), fmt::arg("requirement", requirement_of(isas[0]))));
  const uint64_t checksum = write_weights(weights, compiled);
  const std::string model = generate_source(compiled.plan, options.is_small());
  Words runtime = library.is_hosted ? hosted_sources() : bare_sources();
  if (std::ranges::count(compiled.plan.instructions, cpu::Action::chain, &cpu::Instruction::action) == 0 &&
      !library.is_hosted)
    std::erase(runtime, kChainSource);
  const std::string text =
      fmt::format("#ifdef {}_WITH_TEXT\n{}{}{}#endif\n", macro_prefix(library.prefix), including(text_sources()),
                  text_bridge(library.prefix), text_source(library.prefix));
  source.write(amalgamated(binary_data(library.prefix + "_ingot", "__FILE__ \".weights\"", checksum, contract) +
                           including(runtime + kernel_sources(model, isas[0])) + model + api_source(library, isas) +
                           (has_text ? text : additions.definitions)));
}

bool is_generated_source(const std::string& path) {
  return holds_data(path) && file_start(path, kSourceMark.size()) == kSourceMark;
}

void build(const std::string& path, const cpu::Compiled& compiled, const std::string& contract,
           const BuildOptions& options) {
  if (options.emit == "source") {
    std::deque<OutputFile> files;
    write_source(files, path, compiled, contract, options);
    return commit_together({&files[2], &files[1], &files.front()});
  }
  if (options.emit == "exe" && !options.prefix.empty()) invalid("--prefix is for --emit static, shared and source");

  OutputFile artifact(path);
  std::optional<OutputFile> header;
  std::string entry;
  const bool has_text = compiled.plan.vocabulary != cpu::kNoBuffer;
  std::string text_entry = including({kTextMain});
  if (options.emit == "exe") {
    entry += main_source(compiled.plan, isas_of(options));
    artifact.make_executable();
  } else {
    const Library library{prefix_of(path, options), true};
    const std::string declarations =
        api_header(library, compiled.plan, has_text ? text_declarations(library.prefix) : "");
    header.emplace(files_written(path, options)[1]).write(declarations);
    const std::string exported =
        "#pragma GCC visibility push(default)\n" + declarations + "#pragma GCC visibility pop\n";
    entry += exported + api_source(library, isas_of(options)) + (has_text ? text_bridge(library.prefix) : "");
    text_entry = exported + text_source(library.prefix);
  }

  const TemporaryFolder scratch;
  const Toolchain toolchain(options, scratch.path());
  OutputFile weights(scratch.path() / "weights.bin");
  entry.insert(0, binary_data("ingot", "\"weights.bin\"", write_weights(weights, compiled), contract));
  weights.commit();
  make_artifact(toolchain, units_of(compiled.plan, options, entry, has_text ? text_entry : ""), has_text, options.emit,
                fs::path(path).filename());
  const uint64_t checksum = copy_into(artifact, scratch.path() / "artifact");
  if (options.emit == "exe") {
    artifact.write(kChecksumMarker);
    artifact.write({reinterpret_cast<const char*>(&checksum), sizeof checksum});
  }
  header ? commit_together({&*header, &artifact}) : artifact.commit();
}

}  // namespace ingot::native

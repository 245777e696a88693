#include "backends/tosa/firmware/folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backends/cpu/compile.h"
#include "backends/tape/tape.h"
#include "backends/tosa/firmware/header.h"
#include "backends/tosa/target/describe.h"
#include "core/compiler/contract_json.h"
#include "core/support/fail.h"
#include "core/support/process.h"
#include "frontends/tosa/file.h"

namespace ingot::tosa {
namespace {

namespace fs = std::filesystem;

constexpr const char* kContractFile = "contract.json";
constexpr const char* kSimulationFile = "simulation.tape";

native::BuildOptions source_options(const std::string& folder, const std::string& prefix) {
  native::BuildOptions options{.cpu = "generic", .emit = "source", .prefix = prefix};
  std::string name = (fs::absolute(folder) / "").lexically_normal().parent_path().filename();
  if (name.ends_with("-firmware")) name.resize(name.rfind('-'));
  options.prefix = native::prefix_of(name, options);
  return options;
}

std::string graph_file(const std::string& prefix, size_t index) { return fmt::format("{}_{}.tosa", prefix, index); }

/// The graphs that an earlier compile has left in the folder, and that have not changed since.
Strings own_graphs(const fs::path& folder) {
  Strings paths;
  const std::string path = folder / kContractFile;
  try {
    for (const compiler::GraphEntry& graph : compiler::parse_contract(path, MappedFile(path).bytes()).graphs) {
      const std::string file = folder / fs::path(graph.file).filename();
      if (holds_data(file) && graph_hash(MappedFile(file).bytes()) == graph.hash) paths.push_back(file);
    }
  } catch (const Error&) {
    return {};  // there is no contract, or it is not Ingot's
  }
  return paths;
}

class LoweredFirmware final : public compiler::Lowered {
 public:
  LoweredFirmware(Firmware firmware, Npu npu, std::string prefix)
      : firmware_(std::move(firmware)), npu_(npu), prefix_(std::move(prefix)) {}

  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& described) const override {
    const fs::path folder = output;
    const native::BuildOptions options = source_options(output, prefix_);
    Strings stale = own_graphs(folder);
    compiler::Contract contract = described;
    for (size_t index = 0; index < contract.graphs.size(); ++index)
      contract.graphs[index].file = graph_file(options.prefix, index);

    // All files are complete before any replaces an earlier one.
    std::deque<OutputFile> files;
    native::write_source(files, output, firmware_.host, compact_text(contract), options,
                         firmware_api(options.prefix, contract));
    for (size_t index = 0; index < contract.graphs.size(); ++index) {
      const std::string path = folder / contract.graphs[index].file;
      files.emplace_back(path).write(firmware_.graphs[index]);
      std::erase(stale, path);
    }
    const TemporaryFolder scratch;
    PassManager passes;
    tape::write(scratch.path() / kSimulationFile, cpu::compile(firmware_.simulation, passes), compact_text(contract));
    files.emplace_back(folder / kSimulationFile).write(MappedFile(scratch.path() / kSimulationFile).bytes());
    files.emplace_back(folder / kContractFile).write(indented_text(contract));
    std::vector<OutputFile*> all;
    for (OutputFile& file : files) all.push_back(&file);
    commit_together(all);
    for (const std::string& path : stale) fs::remove(path);

    const cpu::Plan& host = firmware_.host.plan;
    return fmt::format("{} graph{} for the NPU; on the host, {} of weights and an arena {}", contract.graphs.size(),
                       contract.graphs.size() == 1 ? "" : "s", byte_text(host.weight_bytes),
                       host.has_fixed_arena() ? "of " + byte_text(host.arena_bytes) : "that grows with the sizes");
  }

  [[nodiscard]] std::unique_ptr<compiler::PlanView> plan() const override { return view_of(firmware_.graphs, npu_); }

 private:
  Firmware firmware_;
  Npu npu_;
  std::string prefix_;
};

}  // namespace

std::unique_ptr<compiler::Lowered> lowered_firmware(Firmware firmware, Npu npu, std::string prefix) {
  return std::make_unique<LoweredFirmware>(std::move(firmware), npu, std::move(prefix));
}

std::vector<compiler::ArtifactFile> firmware_files(const std::string& folder, const std::string& prefix) {
  const native::BuildOptions options = source_options(folder, prefix);
  const Strings sources = native::files_written(folder, options);
  std::vector<compiler::ArtifactFile> files;
  // A file of weights has no mark of its own, so it goes by the source's.
  for (const auto& [path, marked] :
       {std::pair(sources[0], sources[0]), {sources[1], sources[1]}, {sources[2], sources[0]}})
    files.push_back({path, [source = marked] { return native::is_generated_source(source); }});
  const fs::path place = folder;
  const auto is_own_contract = [path = place / kContractFile] {
    return MappedFile(path).bytes().find("\"emit\": \"firmware\"") != std::string_view::npos;
  };
  files.push_back({place / kContractFile, is_own_contract});
  files.push_back(
      {place / kSimulationFile, [place, is_own_contract] { return is_firmware_folder(place) && is_own_contract(); }});
  // How many graphs there will be is not known yet, so this lists all that could be in their way.
  std::error_code absent;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(place, absent), {})) {
    const std::string name = path.filename();
    const size_t digits = std::min(options.prefix.size() + 1, name.size());
    if (name == graph_file(options.prefix, std::strtoul(name.c_str() + digits, nullptr, 10)))
      files.push_back({path, [place, path] { return std::ranges::count(own_graphs(place), path.string()) > 0; }});
  }
  return files;
}

bool is_firmware_folder(const std::string& path) {
  return holds_data(fs::path(path) / kSimulationFile) && holds_data(fs::path(path) / kContractFile);
}

compiler::Artifact open_firmware(const std::string& folder, const compiler::Context& context) {
  const compiler::InputFile simulation = context.registry.identify(fs::path(folder) / kSimulationFile);
  if (simulation.makers.empty()) invalid("{}: expected a tape", simulation.path);
  compiler::Artifact artifact = simulation.makers[0]->load(simulation.path, context);
  Strings graphs;
  for (const compiler::GraphEntry& graph : artifact.contract.graphs) {
    const std::string path = fs::path(folder) / fs::path(graph.file).filename();
    if (graph_hash(graphs.emplace_back(MappedFile(path).bytes())) != graph.hash)
      invalid("{}: this is not the graph that the firmware was compiled with; compile it again", path);
  }
  artifact.plan = view_of(graphs, npu_in(artifact.contract));
  return artifact;
}

}  // namespace ingot::tosa

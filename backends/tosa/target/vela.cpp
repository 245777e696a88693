#include "backends/tosa/target/vela.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <set>

#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/process.h"
#include "core/tosa/graph.h"

namespace ingot::tosa {
namespace {

namespace fs = std::filesystem;
using compiler::DeviceEstimate;

/// One of Vela's CSV reports. No cell is quoted, since the graph that it gets has only plain names.
class VelaReport {
 public:
  VelaReport(const fs::path& folder, std::string_view kind) {
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
      if (path.extension() != ".csv" || path.filename().string().find(kind) == std::string::npos) continue;
      std::ifstream file(path);
      for (std::string line; std::getline(file, line);) lines_.push_back(split(std::string(trimmed(line)), ","));
    }
    if (lines_.empty()) invalid("Vela wrote no {} report; Ingot reads those of Vela 5", kind);
  }

  [[nodiscard]] size_t rows() const { return lines_.size() - 1; }

  [[nodiscard]] std::string text(size_t row, std::string_view column) const {
    const size_t index = std::ranges::find(lines_[0], column) - lines_[0].begin();
    if (row >= rows() || index >= lines_[row + 1].size())
      invalid("Vela's report has no {}; Ingot reads those of Vela 5", column);
    return lines_[row + 1][index];
  }

  [[nodiscard]] int64_t number(size_t row, std::string_view column, double unit = 1) const {
    const std::optional<double> found = parse_number<double>(text(row, column));
    if (!found) invalid("Vela's report has no number for {}; Ingot reads those of Vela 5", column);
    return std::llround(*found * unit);
  }

 private:
  std::vector<Strings> lines_;
};

void run_vela(const fs::path& graph, const Device& device, const std::string& command) {
  Strings words = shell_words(command, "--vela: expected a program");
  const std::pair<std::string, const char*> usual[] = {{"--accelerator-config", device.accelerator},
                                                       {"--system-config", device.system},
                                                       {"--config", "Arm/vela.ini"},
                                                       {"--memory-mode", "Shared_Sram"}};
  for (const auto& [flag, value] : usual) {
    if (std::ranges::none_of(words, [&, &name = flag](const std::string& word) { return word.starts_with(name); }))
      words.push_back(flag + "=" + value);
  }
  words.insert(words.end(),
               {"--output-format=raw", "--verbose-performance", "--output-dir", graph.parent_path(), graph});
  Process vela(words, graph.parent_path() / "log");
  if (vela.wait() == 0) return;
  constexpr size_t kShownBytes = 600;
  const std::string log = vela.output();
  invalid("Vela failed: {}", trimmed(std::string_view(log).substr(log.size() - std::min(log.size(), kShownBytes))));
}

/// The source node of each tensor that Vela may name a step after. A step ends in the operators that are fused into
/// it, but its time belongs to the one before those.
std::map<std::string, std::string> step_sources(const Block& block) {
  std::map<std::string, std::string> sources;
  for (const Operator& node : block.operators) {
    const bool is_fused = node.op == Op::rescale || node.op == Op::clamp || node.op == Op::reshape;
    const auto before = is_fused ? sources.find(fmt::format("t{}", node.inputs[0])) : sources.end();
    const std::string& own = node.source.empty() ? block.slots[node.outputs[0]].name : node.source;
    sources[fmt::format("t{}", node.outputs[0])] = before != sources.end() ? before->second : own;
  }
  return sources;
}

void add_graph(DeviceEstimate& estimate, const std::string& bytes, const Device& device, const std::string& command) {
  Blocks blocks = read(bytes, nullptr);
  const std::map<std::string, std::string> sources = step_sources(blocks[0]);
  for (size_t slot = 0; slot < blocks[0].slots.size(); ++slot) blocks[0].slots[slot].name = fmt::format("t{}", slot);
  const TemporaryFolder scratch;
  write_file(scratch.path() / "graph.tosa", write(blocks));
  run_vela(scratch.path() / "graph.tosa", device, command);

  const VelaReport summary(scratch.path(), "summary");
  estimate.system = join({lower_case(summary.text(0, "accelerator_configuration")), summary.text(0, "system_config"),
                          summary.text(0, "memory_mode")});
  estimate.cycles += summary.number(0, "cycles_total");
  estimate.sram_bytes = std::max(estimate.sram_bytes, summary.number(0, "sram_memory_used", 1024));
  const VelaReport layers(scratch.path(), "per-layer");
  std::string source = "(Vela's own)";
  // A step that Vela has added belongs to the tensor that it leads to, so this goes backwards.
  for (size_t row = layers.rows(); row-- > 0;) {
    const std::string tensor = layers.text(row, "Name");
    if (const auto known = sources.find(tensor.substr(0, tensor.find_first_not_of("0123456789", 1)));
        known != sources.end())
      source = known->second;
    auto node = std::ranges::find(estimate.nodes, source, &DeviceEstimate::Node::name);
    if (node == estimate.nodes.end()) node = estimate.nodes.insert(node, {source});
    node->cycles += layers.number(row, "Op Cycles");
    node->sram_bytes = std::max(node->sram_bytes, layers.number(row, "Staging Usage"));
  }
}

}  // namespace

DeviceEstimate estimate_with_vela(const Strings& graphs, const Device& device, const std::string& command) {
  DeviceEstimate estimate;
  for (const std::string& bytes : graphs) add_graph(estimate, bytes, device, command);
  std::ranges::stable_sort(estimate.nodes, std::greater(), &DeviceEstimate::Node::cycles);
  return estimate;
}

}  // namespace ingot::tosa

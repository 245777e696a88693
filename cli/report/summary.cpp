#include "cli/report/summary.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::cli {
namespace {

using compiler::Counts;

/// Words stay as they are. Control characters, which a name from a model may hold, do not reach the terminal.
std::string words(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, '?');
  return text;
}

/// The start of a long text, on one line. The contract has all of it.
std::string abridged(std::string text) {
  constexpr size_t kLongest = 60;
  std::ranges::replace(text, '\n', ' ');
  if (text.size() <= kLongest) return words(text);
  size_t end = kLongest;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // not within a character
  return words(text.substr(0, end)) + fmt::format("... ({})", byte_text(std::ssize(text)));
}

/// "1.5 M"
std::string count_text(int64_t count) {
  std::string text = byte_text(count);
  return text.substr(0, text.size() - (count < 1000 ? 2 : 1));
}

std::string tensor_text(const compiler::PhysicalEntry& tensor) {
  Strings sizes;
  for (const compiler::Size& size : tensor.shape)
    sizes.push_back(words(std::visit([](const auto& each) { return fmt::to_string(each); }, size)));
  std::string text = fmt::format("{}[{}]", name_of(tensor.dtype), join(sizes));
  if (!tensor.perm.empty()) text += fmt::format(" perm [{}]", fmt::join(tensor.perm, ","));
  if (tensor.scale) text += fmt::format(" scale {} zero_point {}", *tensor.scale, tensor.zero_point);
  if (tensor.offset) text += fmt::format(" offset {}", *tensor.offset);
  return text;
}

std::string figures_text(const compiler::PortEntry& port) {
  std::string text;
  if (const auto& range = port.calibrated_range)
    text += fmt::format("; calibrated for {:.4g}..{:.4g}", range->low, range->high);
  if (const auto& range = port.valid_range)
    text += fmt::format("; must lie within {:.10g}..{:.10g}", range->low, range->high);
  if (!port.feeds.empty()) text += "; feeds input " + display(port.feeds);
  if (port.snr_db) text += fmt::format("; {:.1f} dB against float", *port.snr_db);
  if (port.agreement) text += fmt::format("; {:.1f}% agreement", 100 * *port.agreement);
  if (!port.labels.of_values.empty()) text += "; indices into " + abridged(display_all(port.labels.of_values));
  if (!port.labels.of_columns.empty()) text += "; columns " + abridged(display_all(port.labels.of_columns));
  return text;
}

std::string counted(const Counts& counts, bool are_large = false) {
  Strings parts;
  for (const auto& [kind, count] : counts)
    parts.push_back((are_large ? count_text(count) : std::to_string(count)) + " " + words(kind));
  return join(parts);
}

/// How often each text occurs, in the order in which they first do.
compiler::Entries<int64_t> tally(const Strings& texts) {
  compiler::Entries<int64_t> counts;
  std::map<std::string, size_t> places;
  for (const std::string& text : texts) {
    const auto [place, is_new] = places.emplace(text, counts.size());
    if (is_new) counts.emplace_back(text, 0);
    ++counts[place->second].second;
  }
  return counts;
}

class Summary {
 public:
  explicit Summary(const ContractReport& report) : report_(report), contract_(report.artifact.contract) {}

  std::string run(bool lists_fusions) {
    row("model", display(contract_.model));
    if (!contract_.target.empty()) row("target", words(contract_.target));
    if (!contract_.emit.empty()) row("emit", words(contract_.emit));
    if (!contract_.isa.empty()) row("isa", words(contract_.isa));
    ports("input", contract_.inputs);
    ports("output", contract_.outputs);
    for (const auto& [symbol, bounds] : contract_.dims)
      row("dim", fmt::format("{} = {}{}", display(symbol), bounds.min,
                             bounds.max >= kNoBound ? " or more" : fmt::format("..{}", bounds.max)));
    for (const auto& [key, value] : contract_.metadata) row("metadata", display(key) + " = " + abridged(value));
    stats();
    for (const auto& [kind, hash] : contract_.hashes) row(words(kind) + " hash", words(hash));
    settings();
    if (!report_.refusal) route();
    firmware();
    passes();
    if (contract_.fusions) lists_fusions ? list_fusions(*contract_.fusions) : count_fusions(*contract_.fusions);
    for (const Warning& warning : contract_.warnings)
      row("warning", words(fmt::format("{}; {} [{}]", warning.message, warning.hint, warning.code)));
    if (report_.obstacles) obstacles(*report_.obstacles);
    return text_;
  }

 private:
  void row(std::string_view label, const std::string& value) { text_ += fmt::format("{:<18} {}\n", label, value); }

  [[nodiscard]] bool has_dynamic_core() const {
    return std::ranges::any_of(contract_.route.core_inputs, [](const compiler::CoreTensor& tensor) {
      return std::ranges::any_of(tensor.shape,
                                 [](const compiler::Size& size) { return std::holds_alternative<std::string>(size); });
    });
  }

  void ports(const char* label, const compiler::PortEntries& entries) {
    for (const compiler::PortEntry& port : entries) {
      const std::string logical = tensor_text({port});
      const std::string stored = tensor_text(port.physical);
      row(label, fmt::format("{}: {}{}{}", display(port.name), logical,
                             stored == logical ? "" : ", stored as " + stored, figures_text(port)));
    }
  }

  void stats() {
    const compiler::Stats& all = contract_.stats;
    row("source_nodes", std::to_string(all.source_nodes));
    row("parameters", count_text(all.parameters));
    if (!report_.refusal)
      row("operations", count_text(all.operations) + (!all.assumed_sizes.empty() ? ", at the assumed sizes"
                                                      : has_dynamic_core()       ? ", at the largest sizes"
                                                                                 : ""));
    Strings assumed;
    for (const auto& [name, size] : all.assumed_sizes) assumed.push_back(fmt::format("{} = {}", display(name), size));
    if (!assumed.empty()) row("assumed_sizes", join(assumed));
    row("weight_types", counted(all.weight_types, true));
    row("weight_bytes", byte_text(all.weight_bytes));
    row("ops", counted(all.ops));
    if (all.instructions) row("instructions", std::to_string(*all.instructions));
    if (const int64_t bound = all.arena_lower_bound.value_or(0); bound > 0) {
      const int64_t bytes = all.arena_bytes.value_or(0);
      row("arena", fmt::format("{}{}, which is {:.3f} times the lower bound of {}", byte_text(bytes),
                               all.assumed_sizes.empty() ? "" : " at the assumed sizes",
                               static_cast<double>(bytes) / static_cast<double>(bound), byte_text(bound)));
    }
    if (all.instructions) row("kernels", counted(all.kernels));
    if (report_.times) row("compiled in", fmt::format("{:.1f} ms", report_.times->total_ms));
  }

  void settings() {
    std::set<std::string> given;
    for (const Setting& each : report_.listed_origins()) {
      given.insert(each.name);
      row("setting", words(fmt::format("{} = {}  ({})", each.name, each.value, each.origin)));
    }
    for (const auto& [name, value] : contract_.settings) {
      if (given.insert(name).second) row("setting", words(name + " = " + value));
    }
    if (!contract_.route.precision.empty() && !given.contains("precision"))
      row("setting", "precision = " + words(contract_.route.precision) + "  (default)");
    if (contract_.fusions && !given.contains("fusion"))
      row("setting", fmt::format("fusion = {}  (default)", name_of(PassOptions().fusion)));
  }

  void core_tensors(const char* label, const std::vector<compiler::CoreTensor>& tensors) {
    for (const compiler::CoreTensor& tensor : tensors)
      row(label,
          display(tensor.name) + ": " + tensor_text(tensor) + words(tensor.layout.empty() ? "" : " " + tensor.layout));
  }

  void route() {
    const compiler::RouteEntry& entry = contract_.route;
    if (entry.stages.empty()) return row("route", entry.infer_only ? "no stages (--infer-only)" : "no stages");
    row("route", fmt::format("stages {}; outputs {}", words(entry.placement),
                             contract_.has_packed_outputs() ? "packed" : "split"));
    core_tensors("  core takes", entry.core_inputs);
    core_tensors("  core gives", entry.core_outputs);
    for (const compiler::StageEntry& stage : entry.stages) {
      const bool is_folded = stage.instructions && stage.instructions->empty();
      row(stage.is_before ? "  before" : "  after",
          fmt::format("{:<11} {}: {}{}", words(stage.kernel), display(stage.tensor), words(stage.detail),
                      is_folded ? " (folded away)" : ""));
    }
  }

  void firmware() {
    for (const compiler::GraphEntry& graph : contract_.graphs) {
      row("npu", graph.file.empty() ? "a graph" : display(graph.file));
      for (const auto& tensor : graph.inputs) row("  takes", display(tensor.name) + ": " + tensor_text(tensor));
      for (const auto& tensor : graph.outputs) row("  gives", display(tensor.name) + ": " + tensor_text(tensor));
    }
    for (const compiler::HostEntry& part : contract_.host)
      row("host", display_all(part.nodes) + ": " + words(part.reason));
    if (!contract_.route.choices.empty()) row("choices", display_all(contract_.route.choices));
  }

  void passes() {
    for (size_t i = 0; i < contract_.passes.size(); ++i) {
      const compiler::PassEntry& pass = contract_.passes[i];
      const std::string time = report_.times ? fmt::format("{:8.2f} ms", report_.times->pass_ms.at(i)) : "";
      const std::string rewrites = counted(pass.rewrites);
      row("pass", fmt::format("{:<16}{} {:>6} -> {} nodes{}", words(pass.name), time, pass.nodes_before,
                              pass.nodes_after, rewrites.empty() ? "" : ": " + rewrites));
    }
  }

  void list_fusions(const FusionReport& fusions) {
    for (const FusionReport::Made& each : fusions.made)
      row("fused", fmt::format("{}  # {}", words(join(each.ops, " ")), display_all(each.sources)));
    for (const FusionReport::Missed& each : fusions.missed)
      row("not fused", words(fmt::format("{} into {}: {}", each.producer, each.reader, each.reason)));
  }

  void count_fusions(const FusionReport& fusions) {
    Strings made;
    Strings missed;
    for (const FusionReport::Made& each : fusions.made) made.push_back(join(each.ops, " "));
    for (const FusionReport::Missed& each : fusions.missed) missed.push_back(each.reason);
    for (const auto& [ops, times] : tally(made)) row("fused", fmt::format("{} x {}", times, words(ops)));
    for (const auto& [reason, times] : tally(missed)) row("not fused", fmt::format("{} x {}", times, words(reason)));
  }

  void obstacles(const std::vector<compiler::Obstacle>& found) {
    if (!report_.is_blocked()) row("lowering", "every node can be lowered");
    for (const compiler::Obstacle& each : found)
      row("cannot lower", display(each.nodes.front()) + ": " + words(each.reason));
    if (!report_.cut) return;
    Strings names;
    for (const std::string& name : *report_.cut) names.push_back(display(name));
    row("cut", names.empty() ? "nothing is computed before these nodes" : "--outputs " + join(names, ","));
  }

  const ContractReport& report_;
  const compiler::Contract& contract_;
  std::string text_;
};

}  // namespace

std::string summary(const ContractReport& report, bool lists_fusions) { return Summary(report).run(lists_fusions); }

std::string accuracy_table(const std::vector<compiler::NodeAccuracy>& nodes) {
  std::string text = fmt::format("{:>8}  {:<12} {}\n", "SNR (dB)", "op", "node");
  for (const auto& [node, op, snr_db] : nodes) text += fmt::format("{:8.1f}  {:<12} {}\n", snr_db, op, display(node));
  return text;
}

}  // namespace ingot::cli

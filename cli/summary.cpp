#include "cli/summary.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// Words stay as they are. Control characters, which a name from a model may hold, do not reach the terminal.
std::string words(const Json& value) {
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, '?');
  return text;
}

std::string name(const Json& value) { return display(value.get<std::string>()); }

std::string count_text(int64_t count) {
  std::string text = byte_text(count);
  return text.substr(0, text.size() - (count < 1000 ? 2 : 1));
}

std::string port_text(const Json& port) {
  Strings sizes;
  for (const Json& size : port.at("shape")) sizes.push_back(words(size));
  std::string text = fmt::format("{}[{}]", words(port.at("dtype")), join(sizes));
  for (const char* key : {"perm", "scale", "zero_point", "offset"}) {
    if (port.contains(key)) text += fmt::format(" {} {}", key, port[key].dump());
  }
  return text;
}

std::string figures_text(const Json& port) {
  std::string text;
  if (const std::optional<Range> range = range_in(port, "calibrated_range"))
    text += fmt::format("; calibrated for {:.4g}..{:.4g}", range->low, range->high);
  if (const std::optional<Range> range = range_in(port, "valid_range"))
    text += fmt::format("; must lie within {:.10g}..{:.10g}", range->low, range->high);
  if (port.contains("snr_db")) text += fmt::format("; {} dB against float", words(port["snr_db"]));
  if (port.contains("agreement")) text += fmt::format("; {:.1f}% agreement", 100 * port["agreement"].get<double>());
  return text;
}

std::string counted(const Json& counts, bool are_large = false) {
  Strings parts;
  for (const auto& [kind, count] : counts.items())
    parts.push_back((are_large ? count_text(count) : count.dump()) + " " + words(kind));
  return join(parts);
}

class Summary {
 public:
  explicit Summary(const Json& contract) : contract_(contract) {}

  std::string run(bool lists_fusions) {
    row("model", name(contract_.at("model")));
    if (!contract_.at("target").is_null()) row("target", words(contract_["target"]));
    for (const char* key : {"emit", "isa"}) {
      if (contract_.contains(key)) row(key, words(contract_[key]));
    }
    ports();
    stats();
    for (const auto& [kind, hash] : contract_.at("hashes").items()) row(kind + " hash", words(hash));
    settings();
    route();
    passes();
    if (contract_.contains("fusions")) fusions(contract_["fusions"], lists_fusions);
    for (const Json& warning : contract_.at("warnings"))
      row("warning", fmt::format("{}; {} [{}]", words(warning.at("message")), words(warning.at("hint")),
                                 words(warning.at("code"))));
    if (contract_.contains("obstacles")) obstacles();
    return text_;
  }

 private:
  void row(std::string_view label, const std::string& value) { text_ += fmt::format("{:<18} {}\n", label, value); }

  [[nodiscard]] const Json& part(const char* pointer) const {
    static const Json none = Json::array();
    const Json::json_pointer place(pointer);
    return contract_.contains(place) ? contract_[place] : none;
  }

  [[nodiscard]] bool has_dynamic_core() const {
    return std::ranges::any_of(part("/route/needs/inputs"), [](const Json& need) {
      return std::ranges::any_of(need.at("shape"), [](const Json& size) { return size.is_string(); });
    });
  }

  void ports() {
    for (const auto& [label, key] : {std::pair("input", "inputs"), std::pair("output", "outputs")}) {
      for (const Json& port : contract_.at(key)) {
        const std::string stored = port_text(port.at("physical"));
        row(label, fmt::format("{}: {}{}{}", name(port.at("name")), port_text(port),
                               stored == port_text(port) ? "" : ", stored as " + stored, figures_text(port)));
      }
    }
    for (const auto& [symbol, bounds] : part("/dims").items())
      row("dim", fmt::format("{} = {}..{}", display(symbol), bounds.at("min").dump(), bounds.at("max").dump()));
  }

  void stats() {
    const Json& all = contract_.at("stats");
    for (const auto& [key, value] : all.items()) {
      if (key == "arena_bytes" && all.value("arena_lower_bound", int64_t{0}) > 0) {
        const auto bound = all["arena_lower_bound"].get<int64_t>();
        row("arena", fmt::format("{}, which is {:.3f} times the lower bound of {}", byte_text(value),
                                 value.get<double>() / static_cast<double>(bound), byte_text(bound)));
      } else if (key == "parameters" || key == "operations") {
        row(key, count_text(value) + (key == "operations" && has_dynamic_core() ? ", at the largest sizes" : ""));
      } else if (key == "compile_ms") {
        row("compiled in", fmt::format("{:.1f} ms", value.get<double>()));
      } else if (!key.starts_with("arena")) {
        row(key, value.is_object()        ? counted(value, key == "weight_types")
                 : key.ends_with("bytes") ? byte_text(value)
                                          : words(value));
      }
    }
  }

  void settings() {
    Strings given;
    for (const Json& each : part("/origins"))
      row("setting", fmt::format("{} = {}  ({})", given.emplace_back(words(each.at("name"))), words(each.at("value")),
                                 words(each.at("from"))));
    for (const auto& [key, value] : part("/settings").items()) {
      if (std::ranges::count(given, key) == 0)
        row("setting", fmt::format("{} = {}", words(given.emplace_back(key)), words(value)));
    }
    const Json& precision = part("/route/selection/precision");
    if (precision.is_string() && std::ranges::count(given, "precision") == 0)
      row("setting", "precision = " + words(precision) + "  (default)");
    if (contract_.contains("fusions") && std::ranges::count(given, "fusion") == 0)
      row("setting", "fusion = " + PassFlags().fusion + "  (default)");
  }

  void route() {
    const Json& stages = part("/route/stages");
    if (stages.empty())
      return row("route", part("/route/selection/infer_only") == true ? "no stages (--infer-only)" : "no stages");
    row("route", fmt::format("stages {}; outputs {}", words(part("/route/capabilities/stages")),
                             words(part("/route/output_topology/kind"))));
    for (const auto& [label, key] :
         {std::pair("  core takes", "/route/needs/inputs"), std::pair("  core gives", "/route/needs/outputs")}) {
      for (const Json& need : part(key))
        row(label, name(need.at("name")) + ": " + port_text(need) +
                       (need.contains("layout") ? " " + words(need["layout"]) : ""));
    }
    for (const Json& stage : stages) {
      const bool is_folded = stage.contains("instructions") && stage["instructions"].empty();
      row("  " + words(stage.at("when")),
          fmt::format("{:<11} {}: {}{}", words(stage.at("kernel")), name(stage.at("tensor")), words(stage.at("detail")),
                      is_folded ? " (folded away)" : ""));
    }
  }

  void passes() {
    for (const Json& pass : part("/passes")) {
      const std::string time = pass.contains("ms") ? fmt::format("{:8.2f} ms", pass["ms"].get<double>()) : "";
      const std::string rewrites = counted(pass.at("rewrites"));
      row("pass",
          fmt::format("{:<16}{} {:>6} -> {} nodes{}", words(pass.at("name")), time, pass.at("nodes_before").dump(),
                      pass.at("nodes_after").dump(), rewrites.empty() ? "" : ": " + rewrites));
    }
  }

  void fusions(const Json& report, bool lists_each) {
    Json made = Json::object();
    Json missed = Json::object();
    const auto count = [](Json& counts, const std::string& key) { counts[key] = counts.value(key, 0) + 1; };
    for (const Json& each : report.at("made")) {
      Strings sources;
      for (const Json& source : each.at("sources")) sources.push_back(name(source));
      lists_each ? row("fused", fmt::format("{}  # {}", words(each.at("ops")), join(sources)))
                 : count(made, each.at("ops"));
    }
    for (const Json& each : report.at("missed")) {
      lists_each ? row("not fused", fmt::format("{} into {}: {}", words(each.at("producer")), words(each.at("reader")),
                                                words(each.at("reason"))))
                 : count(missed, each.at("reason"));
    }
    for (const auto& [ops, times] : made.items()) row("fused", fmt::format("{} x {}", times.dump(), words(ops)));
    for (const auto& [reason, times] : missed.items())
      row("not fused", fmt::format("{} x {}", times.dump(), words(reason)));
  }

  void obstacles() {
    if (contract_["obstacles"].empty()) row("lowering", "every node can be lowered");
    for (const Json& each : contract_["obstacles"])
      row("cannot lower", name(each.at("node")) + ": " + words(each.at("reason")));
    if (!contract_.contains("cut")) return;
    Strings names;
    for (const Json& each : contract_["cut"]) names.push_back(name(each));
    row("cut", names.empty() ? "nothing is computed before these nodes" : "--outputs " + join(names, ","));
  }

  const Json& contract_;
  std::string text_;
};

}  // namespace

std::string summary(const Json& contract, bool lists_fusions) { return Summary(contract).run(lists_fusions); }

}  // namespace ingot::cli

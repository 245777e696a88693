#include "backends/tosa/target.h"

#include <filesystem>

#include "backends/tosa/firmware/folder.h"
#include "backends/tosa/target/describe.h"
#include "backends/tosa/target/graph.h"
#include "backends/tosa/target/options.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/describe.h"
#include "core/compiler/hashes.h"
#include "core/json/document.h"
#include "core/support/fail.h"
#include "frontends/tosa/file.h"

namespace ingot::tosa {
namespace {

using compiler::TargetSettings;

const char* target_name(Features features) { return (features & kProFp) != 0 ? "tosa-fp" : "tosa-bi"; }

compiler::TargetInfo info_for(Features profile) {
  using enum compiler::Precision;
  const bool is_integer = profile == kProInt;
  return {.name = target_name(profile),
          .aliases = is_integer ? Strings{"tosa-int"} : Strings(),  // TOSA 1.0 renamed its integer profile
          .extension = ".tosa",
          .frontend = "tosa",
          .precisions = is_integer ? std::vector{int8} : std::vector{f32, f16},
          .takes_op_precisions = is_integer,
          .needs_static_shapes = true,
          .keeps_integer_types = false,
          .quantizes_outputs = is_integer,
          .relayout_pass = kRelayoutPass,
          .options = options_for(profile)};
}

/// The hash of the graph that this file is the contract of; empty for any other file.
std::string graph_hash_in(const std::string& path) {
  return holds_data(path) ? compiler::artifact_hash_in(MappedFile(path).bytes()) : "";
}

/// For a file without a contract.
compiler::Contract contract_from_graph(const std::string& path, const GraphFile& file, const Imported& imported,
                                       const compiler::Registry& registry) {
  compiler::Contract contract = compiler::describe_model(path, imported);
  add_hashes(contract, {.file = {path}, .imported = {imported}}, {}, registry);
  const Features features = features_used(file.blocks());
  contract.target = target_name(features);
  describe_graphs(contract, {std::string(file.bytes())}, features);
  contract.hashes.emplace_back("artifact", graph_hash(file.bytes()));
  return contract;
}

bool emits_firmware(const TargetSettings& settings) { return settings.has("emit", "firmware"); }

class LoweredGraph final : public compiler::Lowered {
 public:
  LoweredGraph(std::string bytes, Npu npu) : bytes_(std::move(bytes)), npu_(npu) {}

  /// Both files are complete before either replaces an earlier one.
  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& contract) const override {
    OutputFile graph(output);
    OutputFile beside(contract_path(output));
    graph.write(bytes_);
    beside.write(indented_text(contract));
    commit_together({&graph, &beside});
    return fmt::format("{} operators, {}", contract.stats.instructions.value_or(0), byte_text(std::ssize(bytes_)));
  }

  [[nodiscard]] std::unique_ptr<compiler::PlanView> plan() const override { return view_of({bytes_}, npu_); }

 private:
  std::string bytes_;
  Npu npu_;
};

class TosaTarget final : public compiler::Target {
 public:
  explicit TosaTarget(Features profile) : compiler::Target(info_for(profile)), profile_(profile) {}

  [[nodiscard]] Pipeline pipeline() const override { return tosa::pipeline(); }

  void check(const TargetSettings& settings) const override {
    if (!settings.get("npu").empty() && settings.has("level", "none"))
      invalid("--npu keeps to level 8K, so it cannot go with --level none");
  }

  [[nodiscard]] std::optional<std::vector<Obstacle>> obstacles(compiler::Job& job) const override {
    if (emits_firmware(job.settings())) return std::nullopt;  // the host takes them
    return find_obstacles(job, settings_for(profile_, job));
  }

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    const Settings settings = settings_for(profile_, job);
    if (emits_firmware(job.settings()))
      return lowered_firmware(make_firmware(job, settings), settings.target.npu, job.settings().get("prefix"));
    return std::make_unique<LoweredGraph>(make_graph(job, settings), settings.target.npu);
  }

  [[nodiscard]] std::string default_output(const std::string& stem, const TargetSettings& settings) const override {
    return emits_firmware(settings) ? stem + "-firmware" : Target::default_output(stem, settings);
  }

  [[nodiscard]] std::vector<compiler::ArtifactFile> files(const std::string& output,
                                                          const TargetSettings& settings) const override {
    if (emits_firmware(settings)) return firmware_files(output, settings.get("prefix"));
    const std::string beside = contract_path(output);
    // Other compilers write TOSA too, so a graph is Ingot's only if its contract says so.
    return {{output, [=] { return graph_hash_in(beside) == graph_hash(MappedFile(output).bytes()); }},
            {beside, [=] { return !graph_hash_in(beside).empty(); }, true}};
  }

  [[nodiscard]] bool recognizes(const std::string& path, std::string_view start) const override {
    return start.empty() ? is_firmware_folder(path) : has_identifier(start);
  }

  [[nodiscard]] bool owns_text_file(const std::string& path) const override {
    if (const std::filesystem::path file = std::filesystem::absolute(path);
        file.filename() == "contract.json" && is_firmware_folder(file.parent_path()))
      return true;
    const std::string graph = path.substr(0, path.rfind(".json"));
    return graph != path && holds_data(graph) && has_identifier(compiler::signature_bytes(graph)) &&
           json::looks_like_json(MappedFile(path).bytes());
  }

  [[nodiscard]] compiler::Artifact inspect(const std::string& path, const TargetSettings* settings,
                                           const compiler::Context& context) const override {
    if (is_firmware_folder(path)) return open_firmware(path, context);
    const GraphFile file(path);
    if (settings != nullptr) {
      Strings lines;
      for (const Violation& violation : validate(file.blocks(), rules_for(profile_, *settings)))
        lines.push_back(violation.text());
      if (!lines.empty()) invalid("{}: the graph is not valid for this target:\n  {}", path, join(lines, "\n  "));
    }
    const Imported imported = file.import(false);  // which refuses a graph that breaks TOSA's own rules
    const std::optional<compiler::Contract>& stored = file.contract();
    const Npu asked = settings != nullptr ? rules_for(profile_, *settings).npu : Npu::any;
    return {.contract = stored ? *stored : contract_from_graph(path, file, imported, context.registry),
            .stored_contract = file.contract_text(),
            .plan = view_of({std::string(file.bytes())}, asked != Npu::any || !stored ? asked : npu_in(*stored))};
  }

  [[nodiscard]] compiler::Artifact load(const std::string& path, const compiler::Context& context) const override {
    return is_firmware_folder(path) ? open_firmware(path, context) : Target::load(path, context);
  }

 private:
  Features profile_;
};

}  // namespace

std::unique_ptr<compiler::Target> make_integer_target() { return std::make_unique<TosaTarget>(kProInt); }
std::unique_ptr<compiler::Target> make_float_target() { return std::make_unique<TosaTarget>(kProFp); }

}  // namespace ingot::tosa

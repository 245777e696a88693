#include "cli/build.h"

#include <filesystem>

#include "backends/tape/tape.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "cli/native_file.h"
#include "cli/quantizer.h"
#include "cli/routes.h"
#include "cli/tosa_file.h"
#include "cli/tosa_target.h"
#include "core/passes/fuse.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/json/model.h"

namespace ingot::cli {
namespace {

Json fusion_entries(const FusionReport& report) {
  Json made = Json::array();
  Json missed = Json::array();
  for (const FusionReport::Made& each : report.made)
    made.push_back({{"ops", join(each.ops, " ")}, {"sources", each.sources}});
  for (const FusionReport::Missed& each : report.missed)
    missed.push_back({{"producer", each.producer}, {"reader", each.reader}, {"reason", each.reason}});
  return {{"made", made}, {"missed", missed}};
}

/// Hands ranges and accuracies on to the ports of the same name and type.
void keep_figures(const Json& before, Json& after) {
  for (Json& port : after) {
    for (const Json& old : before) {
      if (old["name"] != port["name"] || old["dtype"] != port["dtype"]) continue;
      for (const char* key : {"calibrated_range", "least_span", "snr_db", "agreement"}) {
        if (old.contains(key)) port[key] = old[key];
      }
    }
  }
}

class TargetBuilder {
 public:
  TargetBuilder(const BuildFlags& flags, const Source& source, PassManager& passes, const quant::Samples* samples)
      : flags_(flags), source_(source), core_(source.imported.module), passes_(passes), samples_(samples) {}

  Build run() {
    PassOptions options = pass_options(flags_.passes);
    options.disabled.merge(passes_.options.disabled);
    passes_.options = options;
    contract_ = model_contract(flags_.path, source_.imported);
    keep_figures(source_.input_entries, contract_["inputs"]);
    if (!flags_.target.empty()) contract_["target"] = flags_.target;
    // Planned first, so that a route that does not fit is refused before any time goes into calibration.
    routed_ = routed(core_);
    log_warnings(routed_.warnings);
    add_warnings(contract_, routed_.warnings);
    is_tosa(flags_.target) ? for_tosa() : for_cpu();
    for (const PassRecord& pass : passes_.records()) {
      log_detail(fmt::format("{:<16} {:8.2f} ms  {} -> {} nodes", pass.name, pass.milliseconds, pass.nodes_before,
                             pass.nodes_after));
      contract_["passes"].push_back({{"name", pass.name},
                                     {"nodes_before", pass.nodes_before},
                                     {"nodes_after", pass.nodes_after},
                                     {"rewrites", pass.rewrites}});
    }
    return std::move(built_);
  }

 private:
  [[nodiscard]] route::Routed routed(const Module& module) const {
    if (source_.infer_only || source_.request == route::Request()) return {module};
    return in_context(flags_.path, [&] { return route::plan(module, source_.request); });
  }

  [[nodiscard]] SampleSet samples() const {
    const SampleFlags& given = flags_.target_flags.samples;
    if (samples_ == nullptr || given != SampleFlags()) {
      SampleSet chosen = choose_samples(flags_, source_.request.image, core_);
      chosen.is_judged_elsewhere = samples_ != nullptr && !given.min_snr;
      return chosen;
    }
    return {{*samples_}, "", true};
  }

  void for_tosa() {
    if (kind_of(flags_.path) == FileKind::tosa) invalid("{} is a TOSA graph already", flags_.path);
    const TosaGraph graph = in_context(flags_.path, [&] {
      return compile_for_tosa(
          core_, flags_, [&] { return samples(); }, passes_, contract_);
    });
    built_.tosa = graph.bytes;
    built_.rejection = graph.rejection;
    if (!source_.infer_only) add_port_stages(routed_, graph.ports, flags_.route.pack_outputs);
    describe_route(contract_,
                   {flags_, source_.request, routed_, source_.infer_only, contract_["inputs"], contract_["outputs"]});
  }

  /// The stages come after this, as they keep their floats whatever the model's precision.
  Module in_lower_precision() {
    const bool is_bf16 = flags_.target_flags.precision == "bf16";
    contract_["route"]["selection"]["precision"] = is_bf16 ? "bf16" : quantizes(flags_) ? "int8" : "f32";
    if (!is_bf16 && !quantizes(flags_)) return routed_.module;
    Pipeline pipeline = common_pipeline();
    pipeline.push_back({is_bf16 ? "bf16" : "quantize", [&](const Module& given) {
                          const auto lower = is_bf16 ? round_to_bf16 : quantize_for_cpu;
                          const LossyModule lossy = lower(
                              given, flags_, [&] { return samples(); }, contract_);
                          built_.rejection = lossy.rejection;
                          return lossy.module;
                        }});
    return routed(in_context(flags_.path, [&] { return passes_.run(core_, pipeline); })).module;
  }

  void for_cpu() {
    const bool has_plan = flags_.target == "tape" || flags_.target == "native";
    built_.module = has_plan ? in_lower_precision() : routed_.module;
    RouteFacts facts{flags_, source_.request, routed_, source_.infer_only, contract_["inputs"], contract_["outputs"]};
    if (!routed_.before.empty() || !routed_.after.empty()) {
      set_ports(contract_, built_.module);
      keep_figures(facts.core_inputs, contract_["inputs"]);
      keep_figures(facts.core_outputs, contract_["outputs"]);
    }
    if (flags_.route.pack_outputs) {
      routed_.after.push_back(
          {"pack", route::kPackedName, fmt::format("{} outputs into one", built_.module.output_names.size())});
      built_.module = in_context(flags_.path, [&] { return route::pack_outputs(built_.module); });
      mark_packed(contract_["outputs"]);
    }
    if (has_plan) facts.plan = &plan().plan;
    describe_route(contract_, facts);
  }

  const cpu::Compiled& plan() {
    // What `fuse` is given is known only once the pass before it has run.
    Module before = built_.module;
    const auto observer = passes_.after_pass;
    passes_.after_pass = [&](const std::string& pass, const Module& module) {
      if (pass == "fuse") contract_["fusions"] = fusion_entries(report_fusions(before, passes_.options.fusion));
      before = module;
      if (observer) observer(pass, module);
    };
    const cpu::Compiled& compiled = built_.compiled.emplace(compile_for_cpu(flags_.path, built_.module, passes_));
    passes_.after_pass = observer;
    add_cpu_plan(contract_, compiled.plan);
    if (flags_.target == "native") contract_.update({{"isa", isa_name(flags_.build)}, {"emit", flags_.build.emit}});
    return compiled;
  }

  const BuildFlags& flags_;
  const Source& source_;
  const Module& core_;
  PassManager& passes_;
  const quant::Samples* samples_;
  Build built_;
  Json& contract_ = built_.contract;
  route::Routed routed_;
};

}  // namespace

Build build(const BuildFlags& flags, const Source& source, PassManager& passes, const quant::Samples* samples) {
  return TargetBuilder(flags, source, passes, samples).run();
}

void add_identity(Json& contract, const BuildFlags& flags, const Source& source) {
  Json settings = Json::object();
  Json hashed{flags.target == "native" ? isa_name(flags.build) : "", request_to_json(source.request)};
  for (const Setting& setting : flags.settings) {
    if (setting.group == Group::command || setting.name == "cxx" || setting.name == "accuracy") continue;
    const std::filesystem::path path = std::filesystem::path(setting.value).lexically_normal();
    const std::string value =
        !setting.is_path ? setting.value : (path.has_filename() ? path : path.parent_path()).filename().string();
    settings[setting.name] =
        settings.contains(setting.name) ? settings[setting.name].get<std::string>() + " " + value : value;
    // The import's options are hashed as they came out, and files by their contents.
    if (setting.group != Group::model) hashed.push_back({setting.name, setting.is_path ? "" : value});
  }
  contract["settings"] = settings;
  add_hashes(contract, source.imported.module, source.options, to_line(hashed));
}

void add_circumstances(Json& contract, const BuildFlags& flags, const PassManager& passes, double milliseconds) {
  for (size_t i = 0; i < passes.records().size(); ++i) contract["passes"][i]["ms"] = passes.records()[i].milliseconds;
  contract["stats"]["compile_ms"] = milliseconds;
  contract["origins"] = Json::array();
  for (const Setting& setting : flags.settings) {
    if (setting.group != Group::command || setting.name == "preset")
      contract["origins"].push_back({{"name", setting.name}, {"value", setting.value}, {"from", setting.origin}});
  }
}

std::string write_artifact(const std::string& path, const Build& built, const BuildFlags& flags) {
  if (is_tosa(flags.target)) {
    write_tosa_file(path, built.tosa, built.contract);
    return fmt::format("{} operators, {}; its contract is {}.json", built.contract["stats"]["instructions"].dump(),
                       byte_text(std::ssize(built.tosa)), path);
  }
  if (!built.compiled) {
    json::write_model(path, built.module);
    return fmt::format("{} nodes", node_count(*built.module.program));
  }
  const cpu::Plan& plan = built.compiled->plan;
  // Compact, because in native code it counts against the size of a program.
  const std::string contract = to_line(built.contract);
  if (flags.target == "native") {
    native::build(path, *built.compiled, flags.build.emit == "source" ? contract : with_plan(contract, plan),
                  flags.build);
  } else {
    tape::write(path, *built.compiled, contract);
  }
  return fmt::format("{} instructions, {} of weights, an arena of {}", plan.instructions.size(),
                     byte_text(plan.weight_bytes), byte_text(plan.arena_bytes));
}

}  // namespace ingot::cli

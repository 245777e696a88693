#include "backends/cpu/plan/listing.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "backends/tape/tape.h"
#include "cli/build.h"
#include "cli/flags.h"
#include "cli/loaded.h"
#include "cli/native_file.h"
#include "cli/output_files.h"
#include "cli/page.h"
#include "cli/plan_report.h"
#include "cli/routes.h"
#include "cli/summary.h"
#include "cli/tosa_file.h"
#include "cli/tosa_target.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// A contract, with the CPU plan or the TOSA graph that it is about, if there is one.
struct Subject {
  Json contract;
  std::optional<cpu::Plan> plan = {};
  std::string tosa = {};
};

Subject of_artifact(const BuildFlags& flags, FileKind kind) {
  if (kind == FileKind::tosa) {
    check_target_flags(flags);
    if (!flags.target.empty()) require_valid_tosa(flags.path, tosa_settings(flags).target);
    return {tosa_contract(flags.path), std::nullopt, std::string(MappedFile(flags.path).bytes())};
  }
  if (kind == FileKind::native) {
    const NativeArtifact artifact = read_native(flags.path);
    return {artifact.contract, artifact.plan};
  }
  const tape::Tape tape = tape::load(flags.path);
  return {parse_contract(flags.path, tape.contract), tape.interpreter->plan()};
}

Subject of_model(const BuildFlags& flags) {
  const Stopwatch stopwatch;
  const Source source = read_source(flags, route_request(flags));
  const std::vector<tosa::Obstacle> obstacles =
      is_tosa(flags.target) ? in_context(flags.path, [&] { return tosa_obstacles(flags, source.imported.module); })
                            : std::vector<tosa::Obstacle>();
  PassManager passes;
  Build built = obstacles.empty() ? build(flags, source, passes) : Build{model_contract(flags.path, source.imported)};
  Json& contract = built.contract;
  add_circumstances(contract, flags, passes, stopwatch.milliseconds());
  add_identity(contract, flags, source);
  if (is_tosa(flags.target)) contract.update({{"target", flags.target}, {"obstacles", Json::array()}});
  for (const tosa::Obstacle& obstacle : obstacles)
    contract["obstacles"].push_back({{"node", obstacle.nodes.front()}, {"reason", obstacle.reason}});
  if (!obstacles.empty() && kind_of(flags.path) == FileKind::onnx) contract["cut"] = cut_before(flags, obstacles);
  return {contract, built.compiled ? std::optional(built.compiled->plan) : std::nullopt, built.tosa};
}

Subject subject_of(BuildFlags flags, const InspectFlags& own) {
  const FileKind kind = kind_of(flags.path);
  if (kind == FileKind::tape || kind == FileKind::native ||
      (kind == FileKind::tosa && (flags.target.empty() || is_tosa(flags.target)))) {
    Subject subject = of_artifact(flags, kind);
    require_same_route(flags, subject.contract);
    return subject;
  }
  const auto needs_target = [](const Setting& each) {
    return each.group == Group::precision || each.group == Group::passes;
  };
  if (flags.target.empty() &&
      (own.plan || own.fusions || !own.html.empty() || std::ranges::any_of(flags.settings, needs_target)))
    flags.target = "tape";
  return of_model(flags);
}

Json plan_of(const Subject& subject, const std::string& path) {
  if (subject.plan) return in_context(path, [&] { return plan_report(*subject.plan, made_up_sizes(*subject.plan)); });
  if (subject.tosa.empty()) invalid("{}: --plan and --html need a target that the model compiles for", path);
  return plan_report(tosa::read(subject.tosa, nullptr).at(0));
}

std::string tosa_listing(const Json& plan) {
  std::string text;
  for (const Json& each : plan["instructions"]) {
    text += fmt::format("{:<8} {:<20} {:<16} {:<28} # {}\n", each["writes"].dump(), each["kernel"].get<std::string>(),
                        each["reads"].dump(), each["ops"][0].get<std::string>(),
                        display(each["sources"][0].get<std::string>()));
  }
  return text;
}

Status report(Subject subject, const std::string& path, const InspectFlags& own) {
  const bool is_blocked = !subject.contract.value("obstacles", Json::array()).empty();
  if (!own.html.empty() && !is_blocked) {
    Json data{{"contract", subject.contract}, {"plan", plan_of(subject, path)}};
    if (subject.plan)
      data["roofline"] =
          roofline_report(roofline_for(*subject.plan, isa_in_use(subject.contract), cpu::available_threads()));
    write_report(own.html, html_page(data));
  }
  if (own.fusions && !is_blocked && !subject.contract.contains("fusions"))
    invalid("{}: --fusions is for tape and native", path);
  const bool lists_plan = own.plan && !is_blocked;
  if (lists_plan && own.json) subject.contract["plan"] = plan_of(subject, path);
  std::string text = own.json ? to_text(subject.contract) : summary(subject.contract, own.fusions);
  if (lists_plan && !own.json)
    text += "\n" + (subject.plan ? cpu::listing(*subject.plan) : tosa_listing(plan_of(subject, path)));
  fmt::print(results_beside({own.html}), "{}", text);
  return is_blocked ? Status::unsupported : Status::done;
}

}  // namespace

Status inspect(const BuildFlags& flags, const InspectFlags& own) {
  refuse_overwriting({own.html}, files_read(flags, {flags.model.weights}));
  try {
    return report(subject_of(flags, own), flags.path, own);
  } catch (const Json::exception&) {
    invalid("{}: its contract is damaged", flags.path);
  }
}

}  // namespace ingot::cli

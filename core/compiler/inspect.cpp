#include "core/compiler/inspect.h"

#include <algorithm>

#include "core/compiler/applicability.h"
#include "core/compiler/build.h"
#include "core/compiler/describe.h"
#include "core/compiler/hashes.h"
#include "core/compiler/job.h"
#include "core/compiler/routes.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::compiler {
namespace {

Artifact inspect_artifact(const InputFile& file, const Options& options, const Context& context) {
  check_options(options, context.registry);
  const Target* asked = context.registry.find_target(options.target);
  Artifact artifact = asked != nullptr && file.is_artifact_of(*asked)
                          ? asked->inspect(file.path, &options.target_settings, context)
                          : file.makers.at(0)->inspect(file.path, nullptr, context);
  require_same_route(file, artifact.contract, options, context.registry);
  return artifact;
}

std::optional<std::vector<Obstacle>> find_obstacles(const Source& source, const Options& options,
                                                    const Context& context) {
  if (options.target.empty()) return std::nullopt;
  PassManager passes;
  Job job(source, options, passes, context);
  return in_context(source.file.path, [&] { return context.registry.target(options.target).obstacles(job); });
}

std::optional<Strings> cut_before(const std::vector<Obstacle>& obstacles, const InputFile& file,
                                  const Options& options) {
  std::set<std::string> blocked;
  for (const Obstacle& obstacle : obstacles) blocked.insert(obstacle.nodes.begin(), obstacle.nodes.end());
  return file.frontend->values_before(file.path, blocked, options.model.import.outputs);
}

/// Nothing if the fault lies with the options, or if the file cannot be read at all.
std::optional<Inspection> inspect_refused(const Error& refusal, const InputFile& file, const Options& options,
                                          const Context& context) try {
  const std::optional<Outline> outline = file.frontend->outline(file.path, options.model.import);
  if (!outline) return std::nullopt;
  const std::string message = refusal.what();
  std::vector<Obstacle> obstacles = outline->obstacles;
  const auto is_cause = [&](const Obstacle& each) { return message.find(each.reason) != std::string::npos; };
  if (refusal.status() != Status::unsupported && !refusal.needs_inputs() && std::ranges::none_of(obstacles, is_cause))
    return std::nullopt;
  // A later stage has refused it, and names any node only in its message.
  for (const Outline::Node& node : outline->nodes) {
    if (obstacles.empty() && message.find("node " + display(node.name) + " (") != std::string::npos)
      obstacles.push_back({{node.name}, message.substr(message.find("): ") + 3)});
  }
  Inspection result{{describe_outline(file.path, *outline)}, {}, obstacles, {}, refusal};
  if (!options.target.empty()) result.artifact.contract.target = context.registry.target(options.target).info().name;
  if (!obstacles.empty()) result.cut = cut_before(obstacles, file, options);
  return result;
} catch (const Error&) {
  return std::nullopt;
}

Inspection inspect_model(const InputFile& file, const Options& options, const Context& context) {
  const Stopwatch stopwatch;
  const Source source = read_source(file, options, route_request(file, options, context.registry), context);
  Inspection result{.obstacles = find_obstacles(source, options, context)};
  Contract& contract = result.artifact.contract;
  PassManager passes;
  if (result.obstacles && result.is_blocked()) {
    contract = describe_model(file.path, source.imported);
    contract.target = context.registry.target(options.target).info().name;
    result.cut = cut_before(*result.obstacles, file, options);
  } else {
    Build built = build(source, options, passes, context);
    contract = std::move(built.contract);
    if (built.lowered) result.artifact.plan = built.lowered->plan();
  }
  result.times = times_of(passes, stopwatch.milliseconds());
  add_hashes(contract, source, options, context.registry);
  return result;
}

}  // namespace

CompileTimes times_of(const PassManager& passes, double total_ms) {
  CompileTimes times{total_ms};
  for (const PassRecord& record : passes.records()) times.pass_ms.push_back(record.milliseconds);
  return times;
}

bool is_inspected_as_artifact(const InputFile& file, const std::string& target, const Registry& registry) {
  return !file.is_model() || (target.empty() ? !file.makers.empty() : file.is_artifact_of(registry.target(target)));
}

Inspection inspect(const InputFile& file, const Options& options, const Context& context) {
  if (is_inspected_as_artifact(file, options.target, context.registry))
    return {inspect_artifact(file, options, context)};
  try {
    return inspect_model(file, options, context);
  } catch (const Error& error) {
    if (std::optional<Inspection> refused = inspect_refused(error, file, options, context)) return *refused;
    throw;
  }
}

std::optional<Outline> outline(const InputFile& file, const Options& options, const Context& context) {
  if (!file.is_model() || file.is_compiled_model()) return std::nullopt;
  const Activity reading(context.diagnostics, "reading the model's own graph");
  if (std::optional<Outline> own = file.frontend->outline(file.path, options.model.import)) return own;
  return outline_of(file.frontend->import({file.path, options.model.import}, context).module);
}

}  // namespace ingot::compiler

#include "core/compiler/build.h"

#include "core/compiler/artifact_files.h"
#include "core/compiler/hashes.h"
#include "core/compiler/job.h"
#include "core/compiler/routes.h"
#include "core/support/fail.h"

namespace ingot::compiler {

void Build::require_accepted() const {
  if (!verdict.rejection.empty()) throw Error(Status::check_failed, verdict.rejection);
}

Build build(const Source& source, const Options& options, PassManager& passes, const Context& context,
            const quant::Samples* stand_in) {
  const InputFile& file = source.file;
  const Target* target = options.target.empty() ? nullptr : &context.registry.target(options.target);
  if (target != nullptr && file.is_artifact_of(*target))
    invalid("{} is a {} graph already", file.path, file.frontend->info().title);
  const Activity compiling(context.diagnostics, "compiling");
  Job job(source, options, passes, context, stand_in);
  std::unique_ptr<Lowered> lowered;
  in_context(file.path, [&] {
    job.stages();  // so that a route that does not fit is refused before any time goes into calibration
    if (target != nullptr) {
      lowered = target->lower(job);
    } else {
      job.with_stages(job.model());
    }
  });
  Contract& contract = job.contract();
  if (contract.route.placement.empty()) bug("--target {} neither compiled the route in nor left it", options.target);
  for (const PassRecord& pass : passes.records()) {
    context.diagnostics.detail(fmt::format("{:<16} {:8.2f} ms  {} -> {} nodes", pass.name, pass.milliseconds,
                                           pass.nodes_before, pass.nodes_after));
    contract.passes.push_back({pass.name, pass.nodes_before, pass.nodes_after, pass.rewrites});
  }
  return {std::move(contract), std::move(lowered), job.verdict()};
}

Contract compile(const std::string& model, const std::string& output, const Options& options, const Context& context) {
  if (options.target.empty()) invalid("a compile needs a target");
  const InputFile file = context.registry.identify(model);
  const ArtifactFiles artifact(context.registry.target(options.target), options.target_settings, model, output);
  const Source source = read_source(file, options, route_request(file, options, context.registry), context);
  artifact.refuse_losses(files_read(file, options, context.registry, source.imported.files));
  PassManager passes;
  Build built = build(source, options, passes, context);
  built.require_accepted();
  add_hashes(built.contract, source, options, context.registry);
  context.diagnostics.info(fmt::format("wrote {}: {}", artifact.output(), artifact.write(built)));
  return std::move(built.contract);
}

}  // namespace ingot::compiler

#include "core/compiler/load.h"

#include "core/compiler/build.h"
#include "core/compiler/inputs.h"
#include "core/compiler/routes.h"
#include "core/support/fail.h"

namespace ingot::compiler {
namespace {

/// An artifact, and those of the given inputs that it takes. Others have become constants.
struct Opened {
  Artifact artifact;
  NamedTensors inputs;
};

Opened compile_for_host(const InputFile& file, Options options, const InputReader& read_inputs, bool are_all,
                        const Context& context) {
  options.target = context.registry.host;
  const route::Request request = route_request(file, options, context.registry);
  const NamedTensors given = read_inputs(options.route.infer_only ? route::ImageRequest() : request.image);
  const Source source = read_source(file, options, request, context, {given, are_all});
  PassManager passes;
  Build built = build(source, options, passes, context);
  in_context(file.path, [&] { built.require_accepted(); });
  return {{.contract = std::move(built.contract), .program = built.lowered->start()}, source.imported.run_inputs};
}

Opened open_file(const InputFile& file, const Options& options, const InputReader& read_inputs, bool are_all,
                 const Context& context) {
  if (file.is_model()) return compile_for_host(file, options, read_inputs, are_all, context);
  Artifact artifact = file.makers.at(0)->load(file.path, context);
  require_same_route(file, artifact.contract, options, context.registry);
  NamedTensors given = read_inputs(stored_request(file.path, artifact.contract).image);
  return {std::move(artifact), std::move(given)};
}

}  // namespace

Artifact load(const InputFile& file, const Options& options, const Context& context) {
  const auto no_inputs = [](const route::ImageRequest&) { return NamedTensors(); };
  return open_file(file, options, no_inputs, true, context).artifact;
}

PreparedRun prepare_run(const InputFile& file, const Options& options, const InputReader& read_inputs,
                        MissingInputs missing, const Context& context) {
  const bool makes_up = missing == MissingInputs::make_up;
  Opened opened = open_file(file, options, read_inputs, !makes_up, context);
  const Contract& contract = opened.artifact.contract;
  const Signature signature = opened.artifact.program->signature();
  Tensors inputs;
  in_context(file.path, [&] {
    inputs = makes_up ? with_made_up_inputs(opened.inputs, *opened.artifact.program, contract)
                      : signature.match(opened.inputs);
    for (size_t i = 0; i < inputs.size() && !makes_up; ++i)
      refuse_collapsing(inputs[i], signature.inputs[i].name, contract);
  });
  return {std::move(opened.artifact), std::move(inputs)};
}

RunOutputs run(const PreparedRun& prepared, const RunOptions& options, bool unpacks) {
  const Artifact& artifact = prepared.artifact;
  RunResult result = artifact.program->run(prepared.inputs, options);
  RunOutputs outputs{std::move(result.outputs), artifact.program->signature().output_names, result.timing};
  if (outputs.tensors.size() != outputs.names.size())
    invalid("it gave {} outputs, and its plan has {}", outputs.tensors.size(), outputs.names.size());
  if (!unpacks || !artifact.contract.has_packed_outputs() || outputs.tensors.size() != 1) return outputs;
  outputs.tensors = unpack_outputs(outputs.tensors[0], artifact.contract.outputs);
  outputs.names.clear();
  for (const PortEntry& port : artifact.contract.outputs) outputs.names.push_back(port.name);
  return outputs;
}

}  // namespace ingot::compiler

#include "frontends/tosa/frontend.h"

#include <filesystem>

#include "core/compiler/registry.h"
#include "core/support/fail.h"
#include "frontends/tosa/file.h"

namespace ingot::tosa {
namespace {

class TosaFrontend final : public compiler::Frontend {
 public:
  TosaFrontend() : Frontend({.name = "tosa", .title = "TOSA", .is_compiled = true}) {}

  [[nodiscard]] bool recognizes(const std::string& /*path*/, std::string_view start) const override {
    return has_identifier(start);
  }

  /// The module is bare if the request or the contract says so, or if the run's inputs have the graph's own types.
  [[nodiscard]] compiler::ImportedModel import(const compiler::ImportRequest& request,
                                               const compiler::Context& context) const override {
    const ImportOptions& options = request.options;
    if (!options.dims.empty() || !options.input_shapes.empty() || !options.constants.empty() ||
        !options.outputs.empty()) {
      invalid("{} is a TOSA graph; --dim, --input-shape, --const and --outputs are for other models", request.path);
    }
    const GraphFile file(request.path);
    const std::optional<compiler::Contract>& contract = file.contract();
    bool is_bare = request.infer_only || (contract && contract->route.infer_only);
    if (!is_bare && file.is_fed_directly(options.run_inputs)) {
      context.diagnostics.info("the inputs have the graph's own types, so the outputs do too");
      is_bare = true;
    }
    compiler::ImportedModel imported{file.import(contract && !is_bare), is_bare};
    imported.run_inputs = options.run_inputs;
    if (contract && !is_bare) imported.stored_inputs = contract->inputs;
    return imported;
  }

  [[nodiscard]] std::optional<std::string> contract_file(const std::string& path) const override {
    return std::filesystem::exists(contract_path(path)) ? std::optional(contract_path(path)) : std::nullopt;
  }
};

}  // namespace

std::unique_ptr<compiler::Frontend> make_frontend() { return std::make_unique<TosaFrontend>(); }

}  // namespace ingot::tosa

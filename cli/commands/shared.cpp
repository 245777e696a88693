#include "cli/commands/shared.h"

#include <fmt/core.h>

#include "backends/cpu/runtime/run_io.h"
#include "core/compiler/applicability.h"
#include "core/compiler/artifact_files.h"
#include "core/compiler/routes.h"

namespace ingot::cli {

Strings files_read(const Invocation& call, Strings more) {
  more.insert(more.end(), call.option_files.begin(), call.option_files.end());
  return compiler::files_read(call.file, call.options, call.context.registry, more);
}

compiler::PreparedRun prepare_run(const Invocation& call, const Strings& inputs, compiler::MissingInputs missing) {
  const auto read_inputs = [&](const route::ImageRequest& image) {
    const auto read_image = [&](const std::string& path) {
      return in_context(path, [&] { return compiler::read_pixels(path, image); });
    };
    return cpu::read_inputs(inputs, read_image, missing == compiler::MissingInputs::make_up);
  };
  return compiler::prepare_run(call.file, call.options, read_inputs, missing, call.context);
}

compiler::Options with_node_errors(compiler::Options options, const compiler::Registry& registry) {
  options.quantizer.measures_nodes =
      applies(compiler::Feature::quantizer, registry.target(options.target), options.precision);
  return options;
}

bool exceeds_arena(const Invocation& call, int64_t bytes, std::optional<int64_t> limit) {
  if (!limit || bytes <= *limit) return false;
  call.console.error(fmt::format("the arena has {} bytes, and --max-arena allows {}", bytes, *limit));
  return true;
}

}  // namespace ingot::cli

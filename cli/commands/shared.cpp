#include "cli/commands/shared.h"

#include <fmt/core.h>

#include "backends/cpu/runtime/run_io.h"
#include "cli/report/log.h"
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

bool exceeds_arena(int64_t bytes, std::optional<int64_t> limit) {
  if (!limit || bytes <= *limit) return false;
  log_error(fmt::format("the arena has {} bytes, and --max-arena allows {}", bytes, *limit));
  return true;
}

}  // namespace ingot::cli

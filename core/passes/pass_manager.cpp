#include "core/passes/pass_manager.h"

#include "core/base/error.h"
#include "core/ir/verifier.h"
#include "core/support/stopwatch.h"

namespace ingot {

Module PassManager::run(Module module, const Pipeline& pipeline) {
  for (const Pass& pass : pipeline) {
    const Stopwatch stopwatch;
    const int64_t before = node_count(*module.program);
    in_context("pass " + pass.name, [&] {
      module = pass.run(module);
      verify(module);
    });
    records_.push_back({pass.name, stopwatch.milliseconds(), before, node_count(*module.program)});
    if (after_pass) after_pass(pass.name, module);
  }
  return module;
}

}  // namespace ingot

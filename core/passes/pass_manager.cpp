#include "core/passes/pass_manager.h"

#include "core/base/error.h"
#include "core/ir/verifier.h"
#include "core/support/stopwatch.h"

namespace ingot {
namespace {

/// The rules that are not disabled, each counting its rewrites in `record`.
Rules counted(const Rules& rules, const PassOptions& options, PassRecord& record) {
  Rules result;
  for (const Rule& rule : rules) {
    if (options.disabled.contains(rule.name)) continue;
    result.push_back({rule.name, [&rule, &record](Val x) {
                        const Val replacement = rule.apply(x);
                        if (replacement) ++record.rewrites[std::string(rule.name)];
                        return replacement;
                      }});
  }
  return result;
}

}  // namespace

Module PassManager::run(Module module, const Pipeline& pipeline) {
  for (const Pass& pass : pipeline) {
    if (options.disabled.contains(pass.name)) continue;
    const Stopwatch stopwatch;
    PassRecord record{.name = pass.name, .nodes_before = node_count(*module.program)};
    in_context("pass " + pass.name, [&] {
      module = pass.rules.empty() ? pass.run(module) : rewrite(module, counted(pass.rules, options, record));
      if (pass.rules.empty() || !record.rewrites.empty() || records_.empty()) verify(module);
    });
    record.milliseconds = stopwatch.milliseconds();
    record.nodes_after = node_count(*module.program);
    records_.push_back(std::move(record));
    if (after_pass) after_pass(pass.name, module);
  }
  return module;
}

}  // namespace ingot

#include "backends/cpu/compile.h"

#include <algorithm>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/legalize.h"
#include "backends/cpu/own_ops.h"
#include "backends/cpu/plan/planner.h"
#include "backends/cpu/runtime/session.h"
#include "core/passes/passes.h"

namespace ingot::cpu {

Pipeline pipeline(Fusion fusion) {
  const Rules layout =
      joined(joined(layout_rules(), group_norm_rules()), joined(quantized_storage_rules(), {channel_reshape_rule()}));
  return {
      rule_pass("cpu-layout", joined(algebra_rules(), layout)),
      rule_pass("cpu-recognize", joined(biased_attention_rules(), {blend_recognition_rule(), rope_rule()})),
      rule_pass("order-blends", joined(algebra_rules(), {blend_order_rule()})),
      rule_pass("integer-kernels", integer_rules()),
      required(rule_pass("legalize", joined(legalization_rules(), algebra_rules()))),
      rule_pass("sink-concats", {concat_rule()}),
      rule_pass("fold-bias", affine_rules()),
      rule_pass("merge-products", {mean_rule(), shuffle_rule(), projection_rule()}),
      {"cse", eliminate_common_subexpressions},
      {"fuse", [fusion](const Module& module) { return fuse(module, fusion); }},
  };
}

Compiled compile(const Module& module, PassManager& passes, Tuning tuning) {
  tuning.merges_programs = passes.options.fusion == Fusion::full;
  Pipeline steps = pipeline(passes.options.fusion);
  if (tuning.is_small) std::ranges::find(steps, "integer-kernels", &Pass::name)->rules.push_back(byte_average_rule());
  return make_plan(passes.run(module, steps), tuning);
}

Runner make_runner(const Module& module, int threads) {
  PassManager passes;
  const std::shared_ptr<Interpreter> interpreter = Interpreter::in_memory(compile(module, passes));
  const auto session = std::make_shared<Session>(*interpreter, threads > 0 ? threads : available_threads());
  return [interpreter, session](std::span<const Tensor> inputs) {
    session->run(inputs);
    return session->outputs();
  };
}

}  // namespace ingot::cpu

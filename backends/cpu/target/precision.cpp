#include "backends/cpu/target/precision.h"

#include <algorithm>

#include "backends/cpu/bf16.h"
#include "core/compiler/op_precisions.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/quant/input_guard.h"

namespace ingot::cpu {
namespace {

using compiler::NodeProbes;
using compiler::Precision;

constexpr const char* kWiderPrecision = "--precision f32";

Module in_int8(const Module& module, compiler::Job& job, const Tuning& tuning) {
  quant::Options options = job.quantizer();
  const compiler::PrecisionOptions& precisions = job.precisions();
  add_op_precisions(options, precisions.by_class, {Precision::f32, Precision::int8},
                    precisions.usual.value_or(Precision::f32), module);
  const auto& nodes = module.program->nodes;
  if (std::ranges::none_of(nodes, [](const auto& node) { return quant::has_float_weights(*node); })) {
    job.diagnostics().info("no conv or matmul has float weights, so --precision int8 changes nothing");
    return module;
  }
  const compiler::SampleSet samples = job.open_samples();
  samples.calibration.require("the model has float weights, which int8 must calibrate");
  const quant::QuantizedProducts result =
      quant::quantize_products(module, samples.calibration, job.host(), options, tuning.is_small);
  job.record_calibration(samples, samples.calibration.count);
  const auto probes = [&](const quant::Samples& inputs) {
    return std::vector<NodeProbes>{{result.reference, result.products, result.probes, inputs}};
  };
  job.judge({.reference = module,
             .candidate = result.module,
             .probes = probes,
             .wider = kWiderPrecision,
             .calibrated_on = samples.calibration.count,
             .made_up = samples.validation},
            samples);
  return quant::with_input_guards(result.module, samples.ranges);
}

Module in_bf16(const Module& module, compiler::Job& job) {
  Module rounded = with_bf16_products(module);
  // Rounding keeps the nodes' names, and adds only casts.
  const auto probes = [&](const quant::Samples& inputs) {
    std::map<Sources, const Value*> products;
    for (const auto& node : rounded.program->nodes) {
      if (takes_epilogue(*node->op)) products[node->sources] = node->output();
    }
    NodeProbes result{.reference = module, .samples = inputs};
    std::vector<const Value*> counterparts;
    for (const auto& node : module.program->nodes) {
      if (!takes_epilogue(*node->op) || products.at(node->sources)->type != node->type()) continue;
      result.values.push_back(node->output());
      counterparts.push_back(products.at(node->sources));
    }
    result.candidate = with_outputs(rounded, counterparts);
    return std::vector{result};
  };
  job.judge({.reference = module, .candidate = rounded, .probes = probes, .wider = kWiderPrecision},
            job.open_samples());
  return rounded;
}

}  // namespace

Module in_lower_precision(compiler::Job& job, const Tuning& tuning) {
  const bool is_bf16 = job.precision() == Precision::bf16;
  Pipeline passes = common_pipeline();
  passes.push_back({is_bf16 ? "bf16" : "quantize", [&](const Module& module) {
                      return is_bf16 ? in_bf16(module, job) : in_int8(module, job, tuning);
                    }});
  return job.passes().run(job.model(), passes);
}

}  // namespace ingot::cpu

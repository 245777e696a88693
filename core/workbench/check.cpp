#include "core/workbench/check.h"

#include <algorithm>
#include <fstream>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/compiler/applicability.h"
#include "core/compiler/source.h"
#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "core/workbench/ir_comparison.h"
#include "core/workbench/layers.h"

namespace ingot::workbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& message) { throw Error(Status::check_failed, message); }

void check_ir(const fs::path& path, const std::string& actual, bool update, compiler::Diagnostics& diagnostics) {
  std::ifstream file(path);
  std::string expected(without_byte_order_mark(std::string(std::istreambuf_iterator<char>(file), {})));
  std::erase(expected, '\r');
  const std::optional<IrDifference> difference = first_difference(expected, actual);
  if (!difference || (!file.is_open() && !update)) return;
  if (update) {
    write_file(path, actual);
    return diagnostics.info("wrote " + path.string());
  }
  fail(
      fmt::format("the IR differs from expected.ir at line {}; if that is meant, rewrite it with --update\n  expected: "
                  "{}\n  found:    {}",
                  difference->line, difference->expected, difference->found));
}

/// In the model's order: by the names that the files carry, where those are its outputs' names.
std::vector<fs::path> expected_files(const fs::path& folder, const std::vector<PortGroup>& outputs) {
  std::vector<fs::path> files = numbered_files(folder, "output");
  Strings names;
  for (const PortGroup& output : outputs) names.push_back(output.name);
  Strings carried;
  for (const fs::path& file : files) carried.push_back(tensor_name(file));
  if (carried == names || !std::ranges::is_permutation(carried, names)) return files;
  std::vector<fs::path> ordered;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(carried, name);
    ordered.push_back(files[found - carried.begin()]);
    files.erase(files.begin() + (found - carried.begin()));
    carried.erase(found);
  }
  return ordered;
}

/// The tensors for the ports of one output.
Tensors read_expected(const fs::path& file, const PortGroup& output, const Module& module) {
  const NamedTensor value = read_value(file);
  return in_context(file.filename(), [&] {
    if (output.container.is_tensor()) return Tensors{value.plain()};
    const DType dtype = module.program->outputs[output.first + output.count - 1]->type.dtype;
    return to_ports(output.container, value.contents.value_or(Contents{true, {value.tensor}}), dtype);
  });
}

Tensors expected_outputs(const fs::path& folder, const Module& module) {
  const std::vector<PortGroup> outputs = group_ports(module.output_names);
  const std::vector<fs::path> files = expected_files(folder, outputs);
  if (files.size() != outputs.size())
    invalid("the model has {} outputs, and {} are expected", outputs.size(), files.size());
  Tensors expected;
  for (size_t i = 0; i < files.size(); ++i)
    std::ranges::copy(read_expected(files[i], outputs[i], module), std::back_inserter(expected));
  return expected;
}

/// From the reference evaluator, so that no fault of a pass or a kernel can be written down as right.
void update_outputs(const fs::path& folder, const Module& module, const Tensors& reference, const Tolerance& tolerance,
                    compiler::Diagnostics& diagnostics) {
  const std::vector<PortGroup> outputs = group_ports(module.output_names);
  const std::vector<fs::path> old = expected_files(folder, outputs);
  const auto agrees = [&](const Tensor& actual, const Tensor& expected) {
    return mismatch(actual, expected, tolerance).empty();
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, container, first, count] = outputs[i];
    if (i < old.size() && std::ranges::equal(std::span(reference).subspan(first, count),
                                             read_expected(old[i], outputs[i], module), agrees))
      continue;
    const fs::path path =
        (i < old.size() ? fs::path(old[i]) : folder / fmt::format("output_{}", i)).replace_extension(".pb");
    write_file(path, container.is_tensor() ? to_tensor_proto(reference[first], name)
                                           : to_container_proto(container, contents_of(outputs[i], reference), name));
    if (i < old.size() && old[i] != path) fs::remove(old[i]);
    diagnostics.info("wrote " + path.string());
  }
  for (size_t i = outputs.size(); i < old.size(); ++i) {
    fs::remove(old[i]);
    diagnostics.info("removed " + old[i].string());
  }
}

std::string first_mismatch(const Module& module, const Tensors& outputs, const Tensors& expected,
                           const Tolerance& tolerance) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string difference = mismatch(outputs[i], expected[i], tolerance);
    if (!difference.empty()) return fmt::format("output {}: {}", display(module.output_names[i]), difference);
  }
  return "";
}

/// expected.ir is the final IR for the CPU, with the first data set's shapes and no flags.
bool has_usual_ir(const Trial& trial) {
  return trial.target().plans_kernels && !is_lossy(trial.target(), trial.options.precision) &&
         trial.options.passes == compiler::PassChoices();
}

Tolerance reference_tolerance(const GoldenCase& golden, const compiler::Registry& registry) {
  const Strings names = registry.targets_where([](const compiler::Target& each) { return each.info().is_reference; });
  return rules_of(golden, names.empty() ? "" : names[0], compiler::Precision::f32, registry).tolerance;
}

void check_data_set(const GoldenCase& golden, const fs::path& folder, const Tolerance& tolerance, const Trial& trial,
                    const CheckOptions& check) {
  const compiler::Context& context = trial.context;
  compiler::GivenInputs given;
  const std::vector<fs::path> files = numbered_files(folder, "input");
  for (const fs::path& file : files) {
    given.tensors.push_back(read_value(file));
    if (files.size() > 1) given.tensors.back().name = tensor_name(file);
  }
  const Imported imported = read_source(trial.file, trial.options, {}, context, given).imported;
  const Module& module = imported.module;
  const Tensors inputs = compiler::signature_of(module).match(imported.run_inputs);
  if (check.updates)
    update_outputs(folder, module, evaluate(module, inputs), reference_tolerance(golden, context.registry),
                   context.diagnostics);
  const Tensors expected = expected_outputs(folder, module);

  Module final_ir;
  PassManager passes;
  passes.after_pass = [&](const std::string&, const Module& each) { final_ir = each; };
  const std::string wrong = first_mismatch(module, trial.run(module, inputs, passes), expected, tolerance);
  if (check.compares_layers) {
    if (const std::optional<FaultyLayer> layer = find_faulty_layer(trial, module, inputs, tolerance))
      fail((wrong.empty() ? "" : wrong + "\n  ") + explanation(*layer, trial.target().name));
    if (!wrong.empty())
      fail(wrong +
           "\n  every node agrees with the reference evaluator, so the cause is in the import or in the expected "
           "outputs");
  }
  if (!wrong.empty()) fail(wrong);
  if (folder == golden.data_sets[0] && has_usual_ir(trial))
    check_ir(golden.folder / "expected.ir", print(final_ir), check.updates, context.diagnostics);
}

}  // namespace

void require_checkable(const compiler::Options& options, const CheckOptions& check,
                       const compiler::Registry& registry) {
  check_options(options, registry);
  const compiler::TargetInfo& target = registry.target(options.target).info();
  if (check.compares_layers && (target.is_reference || quantizes(target, options.precision)))
    invalid(
        "--layers holds a float target against the reference; for int8, `ingot compile --accuracy` lists each node's "
        "error");
}

CaseResult check_case(const GoldenCase& golden, const compiler::Options& options, const CheckOptions& check,
                      const compiler::Context& context) {
  const Stopwatch stopwatch;
  CaseResult result{golden.folder};
  try {
    const compiler::TargetInfo& target = context.registry.target(options.target).info();
    const CaseRules rules = rules_of(golden, target.name, precision_of(target, options.precision), context.registry);
    if (!rules.skip.empty()) return {golden.folder, Status::done, rules.skip};
    require_complete(golden, context.registry);
    const compiler::InputFile file = context.registry.identify(golden.model);
    for (const fs::path& each : golden.data_sets)
      in_context(each.filename(), [&] {
        check_data_set(golden, each, rules.tolerance, {file, options, context}, check);
      });
  } catch (const Error& error) {
    result.status = error.status();
    result.message = error.what();
  }
  result.seconds = stopwatch.milliseconds() / 1000;
  return result;
}

Status worst_status(const std::vector<CaseResult>& results) {
  for (const Status status : {Status::bug, Status::check_failed, Status::invalid, Status::unsupported}) {
    if (std::ranges::count(results, status, &CaseResult::status) > 0) return status;
  }
  return Status::done;
}

}  // namespace ingot::workbench

#include <algorithm>
#include <fstream>

#include "cli/flags.h"
#include "cli/golden_case.h"
#include "cli/ir_comparison.h"
#include "cli/junit.h"
#include "cli/layers.h"
#include "cli/log.h"
#include "cli/output_files.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "core/support/fail.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& message) { throw Error(Status::check_failed, message); }

void check_ir(const fs::path& path, const std::string& actual, bool update) {
  std::ifstream file(path);
  std::string expected(without_byte_order_mark(std::string(std::istreambuf_iterator<char>(file), {})));
  std::erase(expected, '\r');
  const std::optional<IrDifference> difference = first_difference(expected, actual);
  if (!difference || (!file.is_open() && !update)) return;
  if (update) {
    write_file(path, actual);
    return log_info("wrote " + path.string());
  }
  fail(
      fmt::format("the IR differs from expected.ir at line {}; if that is meant, rewrite it with --update\n  expected: "
                  "{}\n  found:    {}",
                  difference->line, difference->expected, difference->found));
}

/// In the model's order: by the names that the files carry, where those are its outputs' names.
std::vector<fs::path> expected_files(const fs::path& folder, const Strings& names) {
  std::vector<fs::path> files = numbered_files(folder, "output");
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

/// From the reference evaluator, so that no fault of a pass or a kernel can be written down as right.
void update_outputs(const fs::path& folder, const Strings& names, const Tensors& reference,
                    const Tolerance& tolerance) {
  const std::vector<fs::path> old = expected_files(folder, names);
  for (size_t i = 0; i < reference.size(); ++i) {
    if (i < old.size() && mismatch(reference[i], read_tensor(old[i]), tolerance).empty()) continue;
    const fs::path path =
        (i < old.size() ? fs::path(old[i]) : folder / fmt::format("output_{}", i)).replace_extension(".pb");
    write_file(path, to_tensor_proto(reference[i], names[i]));
    if (i < old.size() && old[i] != path) fs::remove(old[i]);
    log_info("wrote " + path.string());
  }
  for (size_t i = reference.size(); i < old.size(); ++i) {
    fs::remove(old[i]);
    log_info("removed " + old[i].string());
  }
}

std::string first_mismatch(const Module& module, const Tensors& outputs, const Tensors& expected,
                           const Tolerance& tolerance) {
  if (expected.size() != outputs.size())
    invalid("the model has {} outputs, and {} are expected", outputs.size(), expected.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string difference = mismatch(outputs[i], expected[i], tolerance);
    if (!difference.empty()) return fmt::format("output {}: {}", display(module.output_names[i]), difference);
  }
  return "";
}

/// expected.ir is the final IR for the CPU, with the first data set's shapes and no flags.
bool has_usual_ir(const BuildFlags& flags) {
  return (flags.target == "tape" || flags.target == "native") && precision_of(flags) == "f32" &&
         flags.passes.switches.empty() && flags.passes.fusion == PassFlags().fusion;
}

void check_data_set(const GoldenCase& golden, const fs::path& folder, const Tolerance& tolerance,
                    const BuildFlags& flags, const CheckFlags& own) {
  GivenInputs given;
  const std::vector<fs::path> files = numbered_files(folder, "input");
  for (const fs::path& file : files)
    given.tensors.push_back({files.size() > 1 ? tensor_name(file) : "", read_tensor(file)});
  const Imported imported = read_source(flags, {}, given).imported;
  const Module& module = imported.module;
  std::vector<cpu::NamedTensor> unfrozen;
  for (const auto& [name, tensor] : imported.run_inputs) unfrozen.push_back({name, tensor});
  const Tensors inputs = cpu::match_inputs(unfrozen, module.input_names);
  if (own.update)
    update_outputs(folder, module.output_names, evaluate(module, inputs),
                   rules_of(golden, {.target = "reference"}).tolerance);
  Tensors expected;
  for (const fs::path& file : expected_files(folder, module.output_names)) expected.push_back(read_tensor(file));

  Module final_ir;
  PassManager passes;
  passes.after_pass = [&](const std::string&, const Module& each) { final_ir = each; };
  const std::string wrong = first_mismatch(module, run_on_target(flags, module, inputs, passes), expected, tolerance);
  if (own.layers) {
    const std::string layer = find_faulty_layer(flags, module, inputs, tolerance);
    if (!layer.empty()) fail(wrong.empty() ? layer : wrong + "\n  " + layer);
    if (!wrong.empty())
      fail(wrong +
           "\n  every node agrees with the reference evaluator, so the cause is in the import or in the expected "
           "outputs");
  }
  if (!wrong.empty()) fail(wrong);
  if (folder == golden.data_sets[0] && has_usual_ir(flags))
    check_ir(golden.folder / "expected.ir", print(final_ir), own.update);
}

CaseResult check_case(const GoldenCase& golden, BuildFlags flags, const CheckFlags& own) {
  const Stopwatch stopwatch;
  CaseResult result{golden.folder};
  flags.path = golden.model;
  try {
    const CaseRules rules = rules_of(golden, flags);
    if (!rules.skip.empty()) return {golden.folder, Status::done, rules.skip};
    require_complete(golden);
    for (const fs::path& each : golden.data_sets)
      in_context(each.filename(), [&] { check_data_set(golden, each, rules.tolerance, flags, own); });
  } catch (const Error& error) {
    result.status = error.status();
    result.message = error.what();
  }
  result.seconds = stopwatch.milliseconds() / 1000;
  return result;
}

}  // namespace

Status check(const BuildFlags& given, const CheckFlags& own) {
  BuildFlags flags = given;
  if (flags.target.empty()) flags.target = "tape";
  check_target_flags(flags);
  pass_options(flags.passes);
  if (own.layers && (flags.target == "reference" || quantizes(flags)))
    invalid(
        "--layers holds a float target against the reference; for int8, `ingot compile --accuracy` lists each node's "
        "error");
  std::vector<GoldenCase> cases;
  for (const std::string& folder : own.folders) std::ranges::move(find_cases(folder), std::back_inserter(cases));

  if (!own.junit.empty()) {
    Strings read;
    for (const GoldenCase& golden : cases) std::ranges::move(files_of(golden), std::back_inserter(read));
    read.push_back(flags.config);
    refuse_overwriting({own.junit}, read);
  }
  std::FILE* const lines = results_beside({own.junit});
  std::vector<CaseResult> results;
  std::vector<Status> failures;
  for (const GoldenCase& golden : cases) {
    const CaseResult& result = results.emplace_back(check_case(golden, flags, own));
    if (result.status != Status::done) failures.push_back(result.status);
    fmt::print(lines, "{:<5} {}{}\n",
               result.is_skipped()             ? "skip"
               : result.status == Status::done ? "ok"
                                               : "FAIL",
               result.name, result.message.empty() ? "" : ": " + result.message);
    std::fflush(lines);
  }
  const auto skipped = std::ranges::count_if(results, &CaseResult::is_skipped);
  fmt::print(lines, "{} passed, {} failed{}\n", std::ssize(results) - std::ssize(failures) - skipped, failures.size(),
             skipped > 0 ? fmt::format(", {} skipped", skipped) : "");
  if (!own.junit.empty()) write_report(own.junit, junit_report("ingot." + flags.target, results));
  // A bug outranks all else, and a wrong result outranks a case that could not be run.
  if (std::ranges::count(failures, Status::bug) > 0) return Status::bug;
  return failures.empty() ? Status::done : std::ranges::min(failures);
}

}  // namespace ingot::cli

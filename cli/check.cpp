#include <algorithm>
#include <fstream>

#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/compare.h"
#include "cli/driver.h"
#include "cli/loaded.h"
#include "cli/tosa_target.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/process.h"
#include "core/support/text.h"
#include "frontends/tosa/import.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<Tensor>;

std::vector<fs::path> sorted_folders_in(const fs::path& folder) {
  std::vector<fs::path> folders;
  std::ranges::copy_if(fs::directory_iterator(folder), std::back_inserter(folders),
                       [](const auto& entry) { return entry.is_directory(); });
  std::ranges::sort(folders);
  return folders;
}

fs::path model_in(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.gguf", "model.tosa"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  return folder / "model.json";
}

void find_cases(const fs::path& folder, std::vector<fs::path>& cases) {
  if (fs::exists(model_in(folder))) return cases.push_back(folder);
  for (const fs::path& inner : sorted_folders_in(folder)) find_cases(inner, cases);
}

/// PREFIX_0, PREFIX_1, … as far as they exist, as .pb or .npy.
Tensors read_numbered(const fs::path& folder, const char* prefix) {
  for (Tensors tensors;;) {
    fs::path path = folder / fmt::format("{}_{}.pb", prefix, tensors.size());
    if (!fs::exists(path) && !fs::exists(path.replace_extension(".npy"))) return tensors;
    tensors.push_back(read_tensor(path));
  }
}

Tensors run_tape(const cpu::Compiled& compiled, const Tensors& inputs) {
  const TemporaryFolder scratch;
  tape::write(scratch.path() / "model.tape", compiled, "");
  const tape::Tape tape = tape::load(scratch.path() / "model.tape");
  cpu::Session session(*tape.interpreter, cpu::available_threads());
  session.run(inputs);
  return session.outputs();
}

Tensors run_native(const cpu::Compiled& compiled, const Tensors& inputs) {
  const TemporaryFolder scratch;
  Strings arguments{scratch.path() / "model", "--output-dir", scratch.path()};
  native::build(arguments[0], compiled, "{}", {});
  for (const Tensor& input : inputs)
    arguments.push_back(write_tensor(scratch.path() / std::to_string(arguments.size()), input));
  Process process(arguments, scratch.path() / "log");
  if (const int status = process.wait(); status != 0)
    throw Error(status > 3 ? Status::bug : static_cast<Status>(status), process.output());
  return read_numbered(scratch.path(), "output");
}

Tensors run_float_tosa(const Module& module, const Tensors& inputs) {
  PassManager passes;
  const tosa::Artifact artifact =
      tosa::compile(passes.run(module, common_pipeline()), {{tosa::kProFp}}, {}, {}, passes);
  return cpu::make_runner(tosa::import_graph(tosa::read(artifact.bytes, nullptr), &artifact.ports))(inputs);
}

/// The final IR, for the first data set's shapes, against the case's expected.ir if it has one.
void check_ir(const fs::path& path, const std::string& actual, bool update) {
  if (!fs::exists(path)) return;
  if (update) return write_file(path, actual);
  std::ifstream file(path);
  std::string expected(std::istreambuf_iterator<char>(file), {});
  std::erase(expected, '\r');
  if (expected.starts_with("\xEF\xBB\xBF")) expected.erase(0, 3);
  if (expected == actual) return;
  const auto line = std::count(actual.begin(), std::ranges::mismatch(actual, expected).in1, '\n') + 1;
  throw Error(
      Status::check_failed,
      fmt::format("the IR differs from expected.ir at line {}; if that is meant, rewrite it with --update", line));
}

void check_data_set(const fs::path& folder, bool is_first, const CheckFlags& flags) {
  const std::string model = model_in(folder.parent_path());
  std::vector<cpu::NamedTensor> given;
  for (const Tensor& tensor : read_numbered(folder, "input")) given.push_back({"", tensor});
  const Imported imported = import_for_run(model, {}, given);
  Tensors inputs;
  for (const auto& [name, tensor] : imported.run_inputs) inputs.push_back(tensor);
  Tensors outputs;
  std::string final_ir;
  if (flags.target == "reference") {
    outputs = evaluate(imported.module, inputs);
  } else if (flags.target == "tosa-fp") {
    outputs = run_float_tosa(imported.module, inputs);
  } else {
    PassManager passes;
    passes.after_pass = [&](const std::string& pass, const Module& module) {
      if (is_first && pass == cpu::pipeline().back().name) final_ir = print(module);
    };
    const cpu::Compiled compiled = compile_for_cpu(model, imported.module, passes);
    outputs = flags.target == "tape" ? run_tape(compiled, inputs) : run_native(compiled, inputs);
  }
  const Tensors expected = read_numbered(folder, "output");
  if (expected.size() != outputs.size())
    invalid("the model has {} outputs, and {} are expected", outputs.size(), expected.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string difference = mismatch(outputs[i], expected[i]);
    if (!difference.empty())
      throw Error(Status::check_failed,
                  fmt::format("output {}: {}", display(imported.module.output_names[i]), difference));
  }
  if (!final_ir.empty()) check_ir(folder.parent_path() / "expected.ir", final_ir, flags.update);
}

void check_case(const fs::path& folder, const CheckFlags& flags) {
  std::vector<fs::path> data_sets = sorted_folders_in(folder);
  std::erase_if(data_sets, [](const fs::path& each) { return !each.filename().string().starts_with("test_data_set"); });
  if (data_sets.empty()) invalid("it has no test_data_set_N folder");
  for (const fs::path& each : data_sets)
    in_context(each.filename(), [&] { check_data_set(each, each == data_sets[0], flags); });
}

}  // namespace

Status check(const CheckFlags& flags) {
  std::vector<fs::path> cases;
  for (const std::string& folder : flags.folders) {
    const size_t before = cases.size();
    find_cases(folder, cases);
    if (cases.size() == before)
      invalid("{}: no case is here; a case is a folder with model.onnx, .gguf, .json or .tosa, and test_data_set_N", folder);
  }
  std::vector<Status> failures;
  for (const fs::path& each : cases) {
    try {
      check_case(each, flags);
      fmt::print("ok    {}\n", each.string());
    } catch (const Error& error) {
      fmt::print("FAIL  {}: {}\n", each.string(), error.what());
      failures.push_back(error.status());
    }
  }
  fmt::print("{} passed, {} failed\n", cases.size() - failures.size(), failures.size());
  // A bug outranks all else, and a wrong result outranks a case that could not be run.
  if (std::ranges::count(failures, Status::bug) > 0) return Status::bug;
  return failures.empty() ? Status::done : std::ranges::min(failures);
}

}  // namespace ingot::cli

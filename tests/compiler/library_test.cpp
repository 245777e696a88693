// The compiler as a library. Nothing of cli/ is linked here.
#include <filesystem>

#include "builtin/registry.h"
#include "core/base/tensor_file.h"
#include "core/compiler/applicability.h"
#include "core/compiler/build.h"
#include "core/compiler/inspect.h"
#include "core/compiler/load.h"
#include "core/support/process.h"
#include "core/workbench/check.h"
#include "core/workbench/trial.h"
#include "tests/compiler/toy_target.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using compiler::Options;

const fs::path kFashion = fs::path(INGOT_SOURCE_FOLDER) / "golden/fashion";
const std::string kFashionModel = kFashion / "model.onnx";

struct Recorded final : compiler::Diagnostics {
  Strings warnings, stages;

  void warning(const Warning& warning) override { warnings.push_back(warning.code); }
  void progress(std::string_view stage, int64_t /*done*/, int64_t /*total*/) override { stages.emplace_back(stage); }
};

struct Library {
  compiler::Registry registry = builtin_registry();
  Recorded diagnostics;
  compiler::Context context{registry, diagnostics};
  TemporaryFolder folder;

  [[nodiscard]] std::string path(const std::string& name) const { return folder.path() / name; }
  [[nodiscard]] compiler::Contract compile(const std::string& model, const Options& options) const {
    return compiler::compile(model, path("out." + options.target), options, context);
  }
  [[nodiscard]] compiler::Artifact load(const std::string& target) const {
    return compiler::load(registry.identify(path("out." + target)), {}, context);
  }
};

struct LibraryWithToy : Library {
  std::string model = path("model.json");

  LibraryWithToy() {
    registry.add(std::make_unique<toy::TableTarget>());
    write_file(model, R"({"inputs": {"x": "u8[]"},
                          "nodes": [{"op": "cast", "dtype": "f32"}, {"out": "y", "op": "sqrt"}],
                          "outputs": "y"})");
  }
};

Tensor scalar_of(DType dtype, double value) { return Tensor::of_reals(dtype, {}, std::vector{value}); }

}  // namespace

TEST_CASE_FIXTURE(Library, "every target compiles a model whose artifact loads and gives ONNX Runtime's outputs") {
  const Tensors inputs{read_tensor(kFashion / "test_data_set_0/input_0.pb")};
  const Tensor expected = read_tensor(kFashion / "test_data_set_0/output_0.pb");
  for (const char* name : {"tosa-bi", "tosa-fp", "tape", "native", "json", "reference"})
    REQUIRE(registry.find_target(name) != nullptr);
  for (const auto& target : registry.targets()) {
    const compiler::TargetInfo& info = target->info();
    CAPTURE(info.name);
    const Options options{.target = info.name};
    std::shared_ptr<compiler::Program> program;
    if (info.is_reference) {
      PassManager passes;
      const compiler::Source source = read_source(registry.identify(kFashionModel), options, {}, context);
      program = build(source, options, passes, context).lowered->start();
    } else {
      CHECK(compile(kFashionModel, options).target == info.name);
      program = load(info.name).program;
    }
    CHECK(program->signature().input_names() == Strings{"image"});
    const workbench::Tolerance tolerance =
        workbench::rules_of({kFashion}, info.name, precision_of(info, {}), registry).tolerance;
    for (int turn = 0; turn < 2; ++turn)
      CHECK(workbench::mismatch(program->run(inputs, {}).outputs.at(0), expected, tolerance) == "");
  }
}

TEST_CASE_FIXTURE(LibraryWithToy, "a target of one file compiles, is recognized, loads and runs") {
  const compiler::Contract contract = compile(model, {.target = "toy"});
  CHECK(load("toy").program->run({scalar_of(DType::u8, 225)}, {}).outputs.at(0).real(0) == 15);
  const compiler::Inspection inspection = inspect(registry.identify(path("out.toy")), {}, context);
  CHECK(inspection.artifact.contract.target == "toy");
  CHECK(inspection.artifact.contract.hashes == contract.hashes);
}

TEST_CASE_FIXTURE(LibraryWithToy, "a new target's own option reaches it, the hash, and no other target") {
  const compiler::TargetSettings small{{{"entries", {"16"}}}};
  const std::string usual_hash = compile(model, {.target = "toy"}).hash("options");
  CHECK(compile(model, {.target = "toy", .target_settings = small}).hash("options") != usual_hash);
  CHECK_THROWS_WITH(load("toy").program->run({scalar_of(DType::u8, 16)}, {}), "the table has no entry 16");
  CHECK_THROWS_WITH(check_options({.target = "tape", .target_settings = small}, registry),
                    "--entries is for --target toy");
  CHECK_THROWS_WITH(check_options({.target = "toy", .passes = {Fusion::none}}, registry),
                    "--fusion is for tape and native");
}

TEST_CASE_FIXTURE(LibraryWithToy, "golden cases and their case.json know a new target") {
  const fs::path data = folder.path() / "test_data_set_0";
  fs::create_directory(data);
  write_tensor(data / "input_0", scalar_of(DType::u8, 9));
  write_tensor(data / "output_0", scalar_of(DType::f32, 3.5));
  const auto status = [&] {
    return check_case(workbench::find_cases(folder.path(), registry).at(0), {.target = "toy"}, {}, context).status;
  };
  CHECK(status() == Status::check_failed);
  write_file(path("case.json"), R"({"toy": {"atol": 0.6}})");
  CHECK(status() == Status::done);
}

TEST_CASE_FIXTURE(Library, "a new composite op needs nothing from the back ends") {
  const OpDef cube{.name = "cube",
                   .infer = [](const Node& node, Constraints&) { return std::vector{node.input_type(0)}; },
                   .decompose = [](const Node&, const Vals& in) { return in[0] * in[0] * in[0]; }};
  Builder builder;
  const Module module = builder.finish({builder.emit(cube, {builder.input("x", {DType::f32, {3}})})}, {"y"});
  const auto vector_of = [](const std::vector<double>& values) { return Tensor::of_reals(DType::f32, {3}, values); };
  const compiler::InputFile file{"cube"};
  for (const std::string target : {"tape", "tosa-fp", "tosa-bi"}) {
    CAPTURE(target);
    const Options options{.target = target};
    PassManager passes;
    const Tensors found = workbench::Trial{file, options, context}.run(module, {vector_of({1, 2, -3})}, passes);
    const workbench::Tolerance tolerance{.of_range = target == "tosa-bi" ? 0.02 : 0};
    CHECK(workbench::mismatch(found.at(0), vector_of({1, 8, -27}), tolerance) == "");
  }
}

TEST_CASE_FIXTURE(Library, "warnings and progress go to the caller's sink") {
  const compiler::Contract contract = compile(kFashionModel, {.target = "tosa-bi", .samples = {.is_synthetic = true}});
  CHECK(diagnostics.warnings == Strings{"synthetic-calibration"});
  CHECK(contract.warnings.size() == 1);
  CHECK(std::ranges::count(diagnostics.stages, "calibrating") > 0);
}

TEST_CASE_FIXTURE(Library, "the options hash follows what the options mean") {
  const auto hash = [&](const Options& options) { return compile(kFashionModel, options).hash("options"); };
  const std::string usual = hash({.target = "tape"});
  CHECK(hash({.target = "tape", .precision = {compiler::Precision::f32}, .passes = {.switches = {{"cse", true}}}}) ==
        usual);
  const std::string unfused = hash({.target = "tape", .passes = {Fusion::none}});
  CHECK(unfused != usual);
  CHECK(hash({.target = "tape", .passes = {.switches = {{"fuse", false}}}}) == unfused);
}

TEST_CASE_FIXTURE(Library, "a contract that is read and written again loses nothing") {
  for (const char* target : {"tosa-bi", "tape"}) {
    Options options{.target = target, .precision = {compiler::Precision::int8}, .quantizer = {.measures_nodes = true}};
    options.route.request.softmax = true;
    options.route.pack_outputs = true;
    const std::string text = compact_text(compile(kFashionModel, options));
    CHECK(compact_text(compiler::parse_contract("contract", text)) == text);
  }
}

TEST_CASE_FIXTURE(LibraryWithToy, "a compile does not replace its own model") {
  CHECK_THROWS_WITH(compiler::compile(model, model, {.target = "json"}, context),
                    doctest::Contains("the output would replace the model"));
}

}  // namespace ingot::test

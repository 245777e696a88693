#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>

#include "backends/cpu/runtime/thread_pool.h"
#include "cli/commands.h"
#include "cli/generate.h"
#include "cli/log.h"
#include "frontends/onnx/import.h"

namespace ingot::cli {
namespace {

struct Flags {
  CompileFlags compile;
  RunFlags run;
  InspectFlags inspect;
  ProfileFlags profile;
  CheckFlags check;
  bool quiet = false;
  bool verbose = false;
};

auto one_of(const Strings& choices) { return CLI::IsMember(choices, CLI::ignore_case); }

void add_model_flags(CLI::App& command, ModelFlags& flags) {
  command.add_option("--dim", flags.dims, "Fix or bound a symbolic dimension")
      ->type_name("NAME=N|MIN..MAX")
      ->allow_extra_args(false);
  command.add_option("--input-shape", flags.input_shapes, "Fix an input's shape")
      ->type_name("NAME=1x3x224x224")
      ->allow_extra_args(false);
  command.add_option("--const", flags.constants, "Freeze an input to a .npy or .pb file")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  command.add_option("--weights", flags.weights, "New weights, by name: .safetensors, .npz or GGUF")->type_name("FILE");
  command.add_option("--context", flags.context, "How many tokens a language model can hold")
      ->check(CLI::Range(1, 1 << 20));
  command.add_option("--outputs", flags.outputs, "Cut the graph at these values")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_run_flags(CLI::App& command, RunFlags& flags) {
  command.add_option("file", flags.path, "A model or an artifact")->required();
  command.add_option("-i,--input", flags.inputs, "A .npy or .pb file; without names, in the model's order")
      ->type_name("[NAME=]FILE");
  command.add_option("--threads", flags.threads, "Default: every available core")
      ->check(CLI::Range(1, cpu::kMaxThreads));
  command.add_option("--repeat", flags.repeat, "Run the whole inference N times")->check(CLI::Range(1, INT32_MAX));
  add_model_flags(command, flags.model);
}

CLI::Option* add_target(CLI::App& command, std::string& target, TargetFlags& flags, const std::string& help) {
  command.add_option("--level", flags.level, "TOSA's limits on sizes; default: 8k")->transform(one_of({"8k", "none"}));
  command
      .add_option("--extension", flags.extensions, "For tosa-bi: 16-bit activations, 4-bit weights, double rounding")
      ->transform(one_of({"int16", "int4", "doubleround"}))
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--npu", flags.npu, "Keep to what this device takes")
      ->transform(one_of({"ethos-u55", "ethos-u85"}));
  // The transform that is added last runs first.
  return command.add_option("--target", target, help)
      ->transform([](const std::string& name) { return name == "tosa-int" ? "tosa-bi" : name; })
      ->transform(one_of({"tosa-bi", "tosa-int", "tosa-fp", "tape", "native", "json"}));
}

void add_quantizer_flags(CLI::App& command, QuantizerFlags& flags) {
  CLI::App& group = *command.add_option_group("Quantizer", "For --target tosa-bi and --precision int8");
  group.add_option("--calibrate", flags.calibrate, "Samples: .npy, .npz, or a folder of these or of images")
      ->type_name("PATH");
  group.add_option("--image-mean", flags.image_mean, "Subtracted from pixels in 0..1")
      ->delimiter(',')
      ->allow_extra_args(false);
  group.add_option("--image-std", flags.image_std, "Divides pixels after that")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::PositiveNumber);
  group.add_option("--ranges", flags.ranges, "How the range of an activation is chosen; default: minmax")
      ->transform(one_of({"minmax", "percentile", "mse"}));
  group.add_option("--percentile", flags.percentile, "Percentile ranges, with this in place of 99.99")
      ->check(CLI::Range(90.0, 100.0));
  group.add_option("--override", flags.overrides, "LOW..HIGH, a kind of range, w4, w8 or precise; * matches any text")
      ->type_name("NODE=CHOICE")
      ->allow_extra_args(false);
  group.add_flag("--no-equalize", flags.no_equalize, "Leave out cross-layer equalization");
  group.add_flag("--no-smooth", flags.no_smooth, "Leave out the smoothing of outliers before matmuls");
  group.add_flag("--no-bias-correction", flags.no_bias_correction, "Leave out bias correction");
  group.add_flag("--accuracy", flags.accuracy, "Print each node's signal-to-noise ratio, worst first");
}

void add_compile(CLI::App& app, CompileFlags& flags) {
  CLI::App& command = *app.add_subcommand("compile", "Compile a model to an artifact");
  command.footer("Example:\n  ingot compile bert.onnx --target native --dim batch=1 --dim seq=1..512 -o bert");
  command.add_option("model", flags.path, "An ONNX, GGUF, JSON or TOSA file")->required();
  add_target(command, flags.target, flags.target_flags, "What to make")->required();
  command
      .add_option("--precision", flags.target_flags.precision,
                  "int8 for tape and native, f16 for tosa-fp; default: f32")
      ->transform(one_of({"f32", "f16", "int8"}));
  add_quantizer_flags(command, flags.target_flags.quantizer);
  command.add_option("-o,--output", flags.output, "Default: the model's stem, with the target's extension");
  add_model_flags(command, flags.model);
  command.add_option("--cpu", flags.build.cpu, "The oldest CPU that native code must run on; default: host")
      ->transform(one_of(native::cpu_choices()));
  command.add_option("--emit", flags.build.emit, "The form of native code; default: exe")
      ->transform(one_of(native::emit_choices()));
  command.add_option("--prefix", flags.build.prefix,
                     "What a library's C symbols start with; default: the output's stem");
  command.add_option("--cxx", flags.build.compiler, "The C++ compiler for native; default: $CXX, or c++");
  command
      .add_option("--dump-ir", flags.dump_ir,
                  "Print the IR after `import`, a pass or `all`; or the `plan`; or native's `source`")
      ->type_name("STAGE");
  command.add_flag("--strict", flags.strict, "Fail on a warning");
}

void add_commands(CLI::App& app, Flags& flags) {
  add_compile(app, flags.compile);

  CLI::App& run = *app.add_subcommand("run", "Run a model or an artifact");
  run.footer("Example:\n  ingot run model.tape --input image=photo.npy --output-dir out");
  add_run_flags(run, flags.run);
  run.add_option("-o,--output-dir", flags.run.output_dir,
                 "Where output_0.npy, ... go; without it, the first values are printed");

  CLI::App& inspect = *app.add_subcommand("inspect", "Describe a model or an artifact");
  inspect.footer("Example:\n  ingot inspect model.tape --json");
  inspect.add_option("file", flags.inspect.path, "A model or an artifact")->required();
  add_target(inspect, flags.inspect.target, flags.inspect.target_flags,
             "Describe a model as it would be compiled; for TOSA, list what cannot be lowered");
  inspect.add_flag("--json", flags.inspect.json, "Print the contract");
  add_model_flags(inspect, flags.inspect.model);

  CLI::App& profile = *app.add_subcommand("profile", "Time a model or a tape, kernel by kernel");
  profile.footer("Inputs that are not given are made up. Example:\n  ingot profile model.onnx --threads 1");
  add_run_flags(profile, flags.profile.run);
  profile.add_flag("--json", flags.profile.json, "Print JSON");

  CLI::App& check = *app.add_subcommand("check", "Compare golden cases with their expected outputs");
  check.footer(
      "A case is model.onnx beside test_data_set_N/{input,output}_K.pb. Example:\n  ingot check golden --target "
      "native");
  check.add_option("folders", flags.check.folders, "Cases, or folders that hold them")->required();
  check.add_option("--target", flags.check.target, "`reference` is the plain evaluator, with no passes")
      ->transform(one_of({"tape", "native", "tosa-fp", "reference"}));
  check.add_flag("--update", flags.check.update, "Rewrite each case's expected.ir, where it has one");

  app.add_subcommand("generate", "Write text with a language model")
      ->prefix_command()
      ->fallthrough(false)
      ->set_help_flag();
  app.add_subcommand("tokenize", "Print the token ids of a text")
      ->prefix_command()
      ->fallthrough(false)
      ->set_help_flag();
  app.add_subcommand("operators", "List the ONNX operators that are supported");
}

Status dispatch(const CLI::App& app, const Flags& flags) {
  if (app.got_subcommand("compile")) return compile(flags.compile);
  if (app.got_subcommand("run")) return run(flags.run);
  if (app.got_subcommand("inspect")) return inspect(flags.inspect);
  if (app.got_subcommand("profile")) return profile(flags.profile);
  if (app.got_subcommand("check")) return check(flags.check);
  if (app.got_subcommand("generate")) return generate(app.get_subcommand("generate")->remaining());
  if (app.got_subcommand("tokenize")) return tokenize(app.get_subcommand("tokenize")->remaining());
  std::fputs(onnx_import::operator_table().c_str(), stdout);
  return Status::done;
}

Status run_command_line(int argc, char** argv) {
  CLI::App app("Ingot compiles ONNX models to TOSA, to a tape or to a native executable.", "ingot");
  Flags flags;
  app.require_subcommand(1)->fallthrough();
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.add_flag("-q,--quiet", flags.quiet, "Log errors only");
  app.add_flag("-v,--verbose", flags.verbose, "Log each pass and its time");
  add_commands(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::done : Status::invalid;
  }
  start_logging(flags.quiet ? Verbosity::quiet : flags.verbose ? Verbosity::verbose : Verbosity::normal);
  try {
    return dispatch(app, flags);
  } catch (const Error& error) {
    log_error((error.status() == Status::bug ? "this is a bug in Ingot: " : "") + std::string(error.what()));
    return error.status();
  } catch (const std::filesystem::filesystem_error& error) {
    log_error(error.path1().string() + ": " + error.code().message());
    return Status::invalid;
  } catch (const std::bad_alloc&) {
    log_error("not enough memory");
    return Status::invalid;
  } catch (const std::exception& error) {
    log_error(std::string("this is a bug in Ingot: ") + error.what());
    return Status::bug;
  }
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) { return static_cast<int>(ingot::cli::run_command_line(argc, argv)); }

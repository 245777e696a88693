#include "cli/options.h"

#include <cfloat>
#include <cstdio>
#include <filesystem>

#include "backends/cpu/runtime/thread_pool.h"
#include "backends/cpu/text/flags.h"
#include "cli/completion.h"
#include "cli/config.h"
#include "cli/flags.h"
#include "cli/generate.h"
#include "cli/option_table.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/onnx/import.h"

namespace ingot::cli {
namespace {

void add_target(OptionTable& table, std::string& target, bool has_reference, const char* help) {
  table.group = Group::target;
  Strings targets{"tosa-bi", "tosa-fp", "tape", "native", "json"};
  if (has_reference) targets.emplace_back("reference");
  Option& option = table.choice("target", targets, target, help);
  // TOSA 1.0 renamed its integer profile.
  option.take = [take = option.take](const std::string& name) {
    return take(lower_case(name) == "tosa-int" ? "tosa-bi" : name);
  };
  table.group = Group::command;
}

void add_model_flags(OptionTable& table, ModelFlags& flags) {
  table.group = Group::model;
  table.list("dim", "NAME=N|MIN..MAX", flags.dims, "Fix or bound a symbolic dimension").joiner = "..";
  table.text("batch", "N|MIN..MAX", flags.batch, "The same for the inputs' first axis, whatever its name").joiner =
      "..";
  table.text("tokens", "N|MIN..MAX", flags.tokens, "The same for the length of the input sequence").joiner = "..";
  table.list("input-shape", "NAME=1x3x224x224", flags.input_shapes, "Fix an input's shape").joiner = "x";
  table.list("const", "NAME=FILE", flags.constants, "Freeze an input to a .npy or .pb file");
  table.list("outputs", "NAME,...", flags.outputs, "Cut the graph at these values");
  table.text("weights", "FILE", flags.weights, "New weights, by name: .safetensors, .npz or GGUF");
  table.integer("context", 1, 1 << 20, into(flags.context), "How many tokens a language model can hold");
}

void add_sample_flags(OptionTable& table, SampleFlags& flags) {
  table.group = Group::samples;
  Option& calibrate = table.text("calibrate", "PATH", flags.calibrate,
                                 "Samples: .npy, .npz, a folder of these or of images, or `synthetic`; default: those "
                                 "beside the model");
  calibrate.keyword = "synthetic";
  calibrate.take = [&flags](const std::string& text) {
    flags.is_synthetic = lower_case(text) == "synthetic";
    if (flags.is_synthetic && std::filesystem::exists(text))
      invalid("this is also the name of a file or folder here; write ./{} for that, or rename it", text);
    flags.calibrate = flags.is_synthetic ? "" : text;
    return flags.is_synthetic ? lower_case(text) : text;
  };
  table
      .real("min-snr", 0, 200, into(flags.min_snr),
            "Fail below this many dB against float; default: about 15; 0 turns the check off")
      .placeholder = "DB";
}

void add_compiler_flags(OptionTable& table, BuildFlags& flags) {
  TargetFlags& target = flags.target_flags;
  table.group = Group::precision;
  table.choice("precision", {"f32", "bf16", "f16", "int8"}, target.precision,
               "bf16 or int8 for tape and native, f16 for tosa-fp; default: f32");
  table.list("op-precision", "CLASS=TYPE,...", target.op_precisions,
             "For conv, depthwise or matmul: f32 or int8; on tosa-bi, int8 or int4");
  table.group = Group::passes;
  table.choice("fusion", {"full", "elementwise", "none"}, flags.passes.fusion,
               "What may share a CPU kernel; default: full");
  table.list("passes", "NAME=on|off,...", flags.passes.switches, "Switch a pass or one of its rules");

  QuantizerFlags& quantizer = target.quantizer;
  add_sample_flags(table, target.samples);
  table.group = Group::quantizer;
  table.choice("ranges", {"minmax", "percentile", "mse"}, quantizer.ranges,
               "How the range of an activation is chosen; default: minmax");
  table.real("percentile", 90, 100, into(quantizer.percentile), "Percentile ranges, with this in place of 99.99");
  table
      .list("override", "NODE=CHOICE", quantizer.overrides,
            "LOW..HIGH, a kind of range, w4, w8 or precise; * matches any text")
      .joiner = "..";
  table.toggle("no-equalize", quantizer.no_equalize, "Leave out cross-layer equalization");
  table.toggle("no-smooth", quantizer.no_smooth, "Leave out the smoothing of outliers before matmuls");
  table.toggle("no-bias-correction", quantizer.no_bias_correction, "Leave out bias correction");
}

void add_tosa_flags(OptionTable& table, TargetFlags& flags) {
  table.group = Group::tosa;
  table.choice("level", {"8k", "none"}, flags.level, "TOSA's limits on sizes; default: 8k");
  table.choices("narrow", {"i64", "f64"}, flags.narrow, "Compute these in 32 bits even where results may change");
  table.choices("extension", {"int16", "int4", "doubleround"}, flags.extensions,
                "For tosa-bi: 16-bit activations, 4-bit weights, double rounding");
  table.choice("npu", {"ethos-u55", "ethos-u85"}, flags.npu, "For tosa-bi: keep to what this device takes");
}

void add_native_flags(OptionTable& table, native::BuildOptions& flags) {
  table.group = Group::native;
  table.choice("cpu", native::cpu_choices(), flags.cpu, "The oldest CPU that native code must run on; default: host");
  table.text("cxx", "COMPILER", flags.compiler, "The C++ compiler for native; default: $CXX, or c++");
}

void add_image_flags(OptionTable& table, route::ImageRequest& image) {
  table.choice("image", {"rgb", "bgr", "gray", "nv12"}, image.format, "The caller has u8 pixels of this format");
  table.text("image-input", "NAME", image.input, "The input that they are for, if several may be");
  Option& size = table.text("image-size", "HEIGHTxWIDTH", image.input, "Their size; default: any up to 4096x4096");
  size.joiner = "x";
  size.take = [&image](const std::string& text) {
    image.size = parse_shape(text);
    return lower_case(text);
  };
  table.choice("resize", {"stretch", "letterbox", "crop", "none"}, image.resize,
               "How they get the model's size; default: stretch, if that size is fixed");
  table.choice("interpolation", {"bilinear", "bicubic", "nearest"}, image.interpolation,
               "As Pillow does it; default: bilinear");
  table.toggle("no-antialias", image.no_antialias, "Bilinear as OpenCV and torch.nn.functional do it");
  table.real("crop-fraction", 0.01, 1, into(image.crop_fraction),
             "How much of the shorter side a crop keeps; default: 1");
  table.real("letterbox-fill", 0, 255, into(image.fill), "The gray of a letterbox's bars; default: 114");
  table.choice("color", {"rgb", "bgr"}, image.color, "The order of channels that the model takes; default: rgb");
  table.real("image-range", DBL_MIN, DBL_MAX, into(image.range),
             "What white becomes before the mean is taken off; default: 1");
  table.reals("image-mean", -DBL_MAX, image.mean, "Subtracted from pixels, also those of --calibrate");
  table.reals("image-std", DBL_MIN, image.deviation, "Divides pixels after that");
}

void add_box_flags(OptionTable& table, RouteFlags& flags) {
  route::BoxRequest& boxes = flags.request.boxes;
  table.choice("boxes", {"xyxy", "cxcywh", "deltas"}, boxes.coding, "Decode a detector's boxes of this form, with NMS");
  table.text("box-output", "NAME", boxes.output, "The output that holds them, if several may");
  table.choice("box-units", {"pixels", "fraction"}, boxes.units, "Of the model's input; default: pixels");
  table.text("anchors", "FILE", flags.anchors, "For deltas: a .npy file of [n, 4] corners");
  table.reals("box-weights", DBL_MIN, boxes.weights, "Divide the four deltas; default: 1,1,1,1");
  table.choice("box-scores", {"probabilities", "sigmoid", "softmax", "objectness"}, boxes.scores,
               "What makes the scores probabilities; default: they are");
  table.choice("background", {"none", "first", "last"}, boxes.background, "The class that is no object; default: none");
  table.real("score-threshold", 0, 1, into(boxes.score_threshold), "Keep boxes that score above this; default: 0.25");
  table.real("iou-threshold", 0, 1, into(boxes.iou_threshold),
             "Drop a box that overlaps a better one by more; default: 0.45");
  table.integer("max-candidates", 1, 1 << 20, into(boxes.max_candidates), "Of each class, before NMS; default: 400");
  table.integer("max-boxes", 1, 1 << 20, into(boxes.max_boxes), "In all, after NMS; default: 100");
}

void add_route_flags(OptionTable& table, RouteFlags& flags) {
  route::Request& request = flags.request;
  table.group = Group::route;
  add_image_flags(table, request.image);
  table.list("input-dtype", "[NAME=]TYPE", request.input_dtypes, "The element type that the caller has");
  table.list("input-layout", "[NAME=]nhwc|nchw", request.input_layouts,
             "The layout that the caller has, where the model takes the other");
  table.list("output-dtype", "[NAME=]TYPE", request.output_dtypes, "The element type that the caller wants");
  table.list("output-layout", "[NAME=]nhwc|nchw", request.output_layouts,
             "The layout that the caller wants, where the model gives the other");
  table.toggle("softmax", request.softmax, "Turn the scores into probabilities");
  table.integer("top-k", 1, 1 << 20, into(request.top_k), "Give the best N scores and their classes");
  table.text("labels", "FILE", flags.labels, "Name the classes: one a line, or JSON");
  table.text("score-output", "NAME", request.score_output, "The output that holds the scores, if several may");
  add_box_flags(table, flags);
  table.toggle("infer-only", flags.infer_only, "Leave out every stage before and after the model");
}

void add_packing(OptionTable& table, RouteFlags& flags) {
  table.toggle("pack-outputs", flags.pack_outputs, "Give all outputs in one flat tensor");
}

void add_run_flags(OptionTable& table, RunFlags& flags, const char* repeat_help) {
  Option& input = table.list("input", "[NAME=]FILE", flags.inputs,
                             "A .npy, .pb or image file; without a name here or in the file, in the model's order");
  input.letter = 'i';
  table.integer("threads", 1, cpu::kMaxThreads, into(flags.threads), "Default: every available core");
  table.integer("repeat", 1, INT32_MAX, into(flags.repeat), repeat_help);
}

/// Starts a command that reads models, and so takes a config.
OptionTable begin(Command& command, Flags& flags) {
  OptionTable table(command);
  table.text("config", "FILE", flags.build.config, "Flags as JSON; the command line wins");
  table.choice("preset", preset_names(), flags.preset, "A named set of flags");
  table.toggle("quiet", flags.quiet, "Log errors only").letter = 'q';
  table.toggle("verbose", flags.verbose, "Log each setting and pass").letter = 'v';
  return table;
}

void add_file(OptionTable& table, Flags& flags, const char* name, const char* help) {
  table.text(name, "FILE", flags.build.path, help);
  table.as_operand();
}

void add_compile(Command& command, Flags& flags) {
  command = {"compile",
             "Compile a model to an artifact",
             {"ingot compile bert.onnx --target native --dim batch=1 --dim seq=1..512 -o bert",
              "ingot compile resnet.onnx --target tosa-bi --calibrate photos/ --config resnet.json",
              "ingot compile smollm2.gguf --target tape --report report.json --depfile model.d"}};
  command.run = [&flags](const Strings&) { return compile(flags.build, flags.compile); };
  CompileFlags& own = flags.compile;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "model", "An ONNX, GGUF, JSON or TOSA file");
  add_target(table, flags.build.target, false, "What to make; required");
  table.text("output", "FILE", own.output, "Default: the model's stem, with the target's extension").letter = 'o';
  table.text("report", "FILE", own.report, "Write the contract as JSON, with times and the files read");
  table.text("depfile", "FILE", own.depfile, "Write the files read as a rule for Make or Ninja");
  table.text("dump-ir", "STAGE", own.dump_ir,
             "Print the IR after `import`, a pass or `all`; or the `plan`; or native's `source`");
  table.text("max-arena", "SIZE", own.max_arena, "Fail if the arena is larger than this, such as 512kB");
  table.toggle("strict", own.strict, "Fail on a warning");
  add_model_flags(table, flags.build.model);
  add_compiler_flags(table, flags.build);
  table.toggle("accuracy", flags.build.target_flags.quantizer.accuracy,
               "Print each node's signal-to-noise ratio, worst first");
  add_tosa_flags(table, flags.build.target_flags);
  add_native_flags(table, flags.build.build);
  table.choice("emit", native::emit_choices(), flags.build.build.emit, "The form of native code; default: exe");
  table.text("prefix", "NAME", flags.build.build.prefix,
             "What a library's C symbols start with; default: the output's stem");
  add_route_flags(table, flags.build.route);
  add_packing(table, flags.build.route);
}

void add_run(Command& command, Flags& flags) {
  command = {"run",
             "Run a model or an artifact",
             {"ingot run model.tape --input image=photo.npy --output-dir out",
              "ingot run resnet.onnx --config resnet.json --input photo.jpg"}};
  command.run = [&flags](const Strings&) { return run(flags.build, flags.run); };
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_run_flags(table, flags.run, "Run the whole inference N times");
  table
      .text("output-dir", "DIR", flags.run.output_dir,
            "Where output_0.npy, ... go; without it, the first values are printed")
      .letter = 'o';
  add_model_flags(table, flags.build.model);
  add_compiler_flags(table, flags.build);
  add_route_flags(table, flags.build.route);
}

void add_inspect(Command& command, Flags& flags) {
  command = {"inspect",
             "Describe a model or an artifact",
             {"ingot inspect model.tape --json", "ingot inspect model.onnx --target tape --fusions --html model.html",
              "ingot inspect model.onnx --target tosa-bi --npu ethos-u55"}};
  command.run = [&flags](const Strings&) {
    flags.build.only_describes = true;
    return inspect(flags.build, flags.inspect);
  };
  InspectFlags& own = flags.inspect;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_target(table, flags.build.target, false,
             "Describe a model as it would be compiled; for TOSA, list what cannot be lowered");
  table.toggle("json", own.json, "Print the contract");
  table.toggle("plan", own.plan, "List the instructions, and the arena's slots with their lifetimes");
  table.toggle("fusions", own.fusions, "List the fusions made, and those missed with the reason");
  table.text("html", "FILE", own.html, "Write a page with the graph, the arena and the roofline");
  add_model_flags(table, flags.build.model);
  add_compiler_flags(table, flags.build);
  add_tosa_flags(table, flags.build.target_flags);
  add_route_flags(table, flags.build.route);
  add_packing(table, flags.build.route);
}

void add_profile(Command& command, Flags& flags) {
  command = {
      "profile",
      "Time a model or an artifact, kernel by kernel; inputs that are not given are made up",
      {"ingot profile model.onnx --threads 1 --html profile.html", "ingot profile model.tape --json > baseline.json",
       "ingot profile model.tape --baseline baseline.json --max-regression 5% --max-arena 8MB"}};
  command.run = [&flags](const Strings&) {
    flags.build.only_describes = true;
    return profile(flags.build, flags.profile);
  };
  ProfileFlags& own = flags.profile;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_run_flags(table, own.run, "Time N runs; default: as many as fit in 1.5 s; for a slow model, 10 to 50");
  table.integer("warm-up", 0, INT32_MAX, into(own.warm_up), "Runs before those; default: as many as fit in 0.2 s");
  table.toggle("json", own.json, "Print JSON");
  table.text("html", "FILE", own.html, "Write a page with the graph, the arena and the roofline");
  table.text("trace", "FILE", own.trace, "Write the median run for Perfetto");
  table.text("baseline", "FILE", own.baseline, "Compare with an earlier `profile --json`");
  table.text("max-regression", "PERCENT", own.max_regression,
             "Fail if the median is slower than that by more; default: 5%");
  table.text("max-arena", "SIZE", own.max_arena, "Fail if the arena is larger than this, such as 8MB");
  add_model_flags(table, flags.build.model);
  add_compiler_flags(table, flags.build);
  add_route_flags(table, flags.build.route);
}

void add_check(Command& command, Flags& flags) {
  command = {"check",
             "Compare golden cases with their expected outputs",
             {"ingot check golden --target native --junit results.xml", "ingot check golden/encoder --layers"}};
  command.run = [&flags](const Strings&) { return check(flags.build, flags.check); };
  CheckFlags& own = flags.check;
  OptionTable table = begin(command, flags);
  table.list("folders", "DIR", own.folders, "Folders of cases: model.* beside test_data_set_N/{input,output}_K.pb");
  table.as_operand();
  add_target(table, flags.build.target, true, "Default: tape. `reference` is the plain evaluator, with no passes");
  table.toggle("layers", own.layers, "Name the first node that leaves the reference, and the pass that causes it");
  table.toggle("update", own.update, "Write expected.ir, and the reference's outputs where others are expected");
  table.text("junit", "FILE", own.junit, "Write the results as JUnit XML");
  add_compiler_flags(table, flags.build);
  add_tosa_flags(table, flags.build.target_flags);
  add_native_flags(table, flags.build.build);
}

Status print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  return Status::done;
}

void add_completion(Command& command, Flags& flags) {
  command = {"completion",
             "Print a script that completes commands in a shell, or the JSON Schema of configs",
             {"source <(ingot completion bash)", "ingot completion fish > ~/.config/fish/completions/ingot.fish"}};
  command.run = [&flags](const Strings&) {
    Flags unused;
    const Commands commands = make_commands(unused);
    return print(flags.shell == "config" ? config_schema(commands) : completion_script(flags.shell, commands));
  };
  OptionTable table(command);
  table.choice("shell", {"bash", "zsh", "fish", "config"}, flags.shell, "What to complete");
  table.as_operand();
}

}  // namespace

Commands make_commands(Flags& flags) {
  Commands commands;
  for (const auto add : {add_compile, add_run, add_inspect, add_profile, add_check})
    add(commands.emplace_back(), flags);
  commands.push_back({.name = "generate",
                      .summary = "Write text with a language model",
                      .own_flags = cpu::describe_text_flags(cpu::TextCommand::generate),
                      .run = generate});
  commands.push_back({.name = "tokenize",
                      .summary = "Print the token ids of a text",
                      .own_flags = cpu::describe_text_flags(cpu::TextCommand::tokenize),
                      .run = tokenize});
  commands.push_back({.name = "operators",
                      .summary = "List the ONNX operators that are supported",
                      .examples = {"ingot operators | grep Conv"},
                      .run = [](const Strings&) { return print(onnx_import::operator_table()); }});
  add_completion(commands.emplace_back(), flags);
  return commands;
}

const char* title_of(Group group) {
  switch (group) {
    case Group::model: return "Model";
    case Group::precision:
    case Group::passes: return "Compiler";
    case Group::tosa: return "TOSA";
    case Group::samples: return "Samples, for tosa-bi, int8, f16 and bf16";
    case Group::quantizer: return "Quantizer, for tosa-bi and int8";
    case Group::native: return "Native";
    case Group::route: return "Route";
    default: return "Options";
  }
}

}  // namespace ingot::cli

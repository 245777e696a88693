#include "cli/options/command_table.h"

#include <cstdio>

#include "backends/cpu/runtime/thread_pool.h"
#include "backends/cpu/text/flags.h"
#include "cli/options/compiler_flags.h"
#include "cli/options/config.h"
#include "cli/options/config_schema.h"
#include "cli/options/parser.h"
#include "cli/options/values.h"
#include "frontends/onnx/import.h"

namespace ingot::cli {
namespace {

using Stage = compiler::TargetOption::Stage;

void add_packing(OptionTable& table, compiler::RouteOptions& options) {
  table.toggle("pack-outputs", options.pack_outputs, "Give all outputs in one flat tensor");
}

void add_arena_limit(OptionTable& table, std::optional<int64_t>& limit, const char* help) {
  table.text(
      "max-arena", "SIZE", [&limit](const std::string& text) { limit = parse_bytes(text); }, help);
}

void add_device_flags(OptionTable& table, DeviceFlags& flags) {
  table.integer("max-cycles", 1, INT64_MAX, into(flags.max_cycles), "With --npu: fail if Vela expects more cycles");
  table.text(
      "max-sram", "SIZE", [&flags](const std::string& text) { flags.max_sram = parse_bytes(text); },
      "With --npu: fail if Vela needs more SRAM, such as 256KiB");
  table.text("vela", "COMMAND", into(flags.vela), "Vela, with any flags of its own for your system; default: vela")
      .describes_artifact = false;
}

void add_run_flags(OptionTable& table, RunFlags& flags, const char* repeat_help) {
  Option& input = table.list("input", "[NAME=]FILE", onto(flags.inputs),
                             "A .npy, .pb or image file; without a name here or in the file, in the model's order");
  input.letter = 'i';
  table.integer(
      "threads", 1, cpu::kMaxThreads, [&flags](int64_t count) { flags.threads = static_cast<int>(count); },
      "Default: every available core");
  table.integer("repeat", 1, INT32_MAX, into(flags.repeat), repeat_help);
}

/// Starts a command that reads models, and so takes a config.
OptionTable begin(Command& command, Flags& flags) {
  OptionTable table(command);
  table.text("config", "FILE", into(flags.config), "Flags as JSON; the command line wins");
  table.choice("preset", preset_names(), into(flags.preset), "A named set of flags");
  table.toggle("quiet", flags.quiet, "Log errors only").letter = 'q';
  table.toggle("verbose", flags.verbose, "Log each setting and pass").letter = 'v';
  return table;
}

void add_file(OptionTable& table, Flags& flags, const char* name, const char* help) {
  table.text(name, "FILE", into(flags.call.file.path), help);
  table.as_operand();
}

void add_compile(Command& command, Flags& flags) {
  command = {"compile",
             "Compile a model to an artifact",
             {"ingot compile bert.onnx --target native --dim batch=1 --dim seq=1..512 -o bert",
              "ingot compile resnet.onnx --target tosa-bi --calibrate photos/ --config resnet.json",
              "ingot compile smollm2.gguf --target tape --report report.json --depfile model.d"}};
  command.run = [&flags](const Strings&) { return compile(flags.call, flags.compile); };
  CompileFlags& own = flags.compile;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "model", "An ONNX, GGUF, JSON or TOSA file");
  add_target(table, flags.call, false, "What to make; required");
  table.text("output", "FILE", into(own.output), "Default: the model's stem, with the target's extension").letter = 'o';
  table.text("report", "FILE", into(own.report), "Write the contract as JSON, with times and the files read");
  table.text("depfile", "FILE", into(own.depfile), "Write the files read as a rule for Make or Ninja");
  table.text("dump-ir", "STAGE", into(own.dump_ir),
             "Print the IR after `import`, a pass or `all`; or the `plan`; or native's `source`");
  add_arena_limit(table, own.max_arena, "Fail if the arena is larger than this, such as 512kB");
  add_device_flags(table, own.device);
  table.toggle("strict", own.strict, "Fail on a warning");
  add_model_flags(table, flags);
  add_compiler_flags(table, flags.call.options);
  table
      .toggle("accuracy", flags.call.options.quantizer.measures_nodes,
              "Print each node's signal-to-noise ratio, worst first")
      .describes_artifact = false;
  add_target_options(table, flags.call, Stage::packaging);
  add_route_flags(table, flags.call.options.route);
  add_packing(table, flags.call.options.route);
}

void add_run(Command& command, Flags& flags) {
  command = {"run",
             "Run a model or an artifact",
             {"ingot run model.tape --input image=photo.npy --output-dir out",
              "ingot run resnet.onnx --config resnet.json --input photo.jpg"}};
  command.run = [&flags](const Strings&) { return run(flags.call, flags.run); };
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_run_flags(table, flags.run, "Run the whole inference N times");
  table
      .text("output-dir", "DIR", into(flags.run.output_dir),
            "Where output_0.npy, ... go; without it, the first values are printed")
      .letter = 'o';
  add_model_flags(table, flags);
  add_compiler_flags(table, flags.call.options);
  add_route_flags(table, flags.call.options.route);
}

void add_inspect(Command& command, Flags& flags) {
  command = {"inspect",
             "Describe a model or an artifact",
             {"ingot inspect model.tape --json", "ingot inspect model.onnx --target tape --fusions --html model.html",
              "ingot inspect model.onnx --target tosa-bi --npu ethos-u55"}};
  command.run = [&flags](const Strings&) { return inspect(flags.call, flags.inspect); };
  InspectFlags& own = flags.inspect;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_target(table, flags.call, false,
             "Describe a model as it would be compiled; for TOSA, list what cannot be lowered");
  table.toggle("json", own.json, "Print the contract");
  table.toggle("plan", own.plan, "List the instructions, and the arena's slots with their lifetimes");
  table.toggle("fusions", own.fusions, "List the fusions made, and those missed with the reason");
  table.text("html", "FILE", into(own.html), "Write a page with the graph, the arena and the roofline");
  add_device_flags(table, own.device);
  add_model_flags(table, flags);
  add_compiler_flags(table, flags.call.options);
  add_target_options(table, flags.call, Stage::lowering);
  add_route_flags(table, flags.call.options.route);
  add_packing(table, flags.call.options.route);
}

void add_profile(Command& command, Flags& flags) {
  command = {
      "profile",
      "Time a model or an artifact, kernel by kernel; inputs that are not given are made up",
      {"ingot profile model.onnx --threads 1 --html profile.html", "ingot profile model.tape --json > baseline.json",
       "ingot profile model.tape --baseline baseline.json --max-regression 5% --max-arena 8MB"}};
  command.run = [&flags](const Strings&) { return profile(flags.call, flags.profile); };
  ProfileFlags& own = flags.profile;
  OptionTable table = begin(command, flags);
  add_file(table, flags, "file", "A model or an artifact");
  add_run_flags(table, own.run, "Time N runs; default: as many as fit in 1.5 s; for a slow model, 10 to 50");
  table.integer("warm-up", 0, INT32_MAX, into(own.warm_up), "Runs before those; default: as many as fit in 0.2 s");
  table.toggle("json", own.json, "Print JSON");
  table.text("html", "FILE", into(own.html), "Write a page with the graph, the arena and the roofline");
  table.text("trace", "FILE", into(own.trace), "Write the median run for Perfetto");
  table.text("baseline", "FILE", into(own.baseline), "Compare with an earlier `profile --json`");
  const auto store_limit = [&own](const std::string& text) { own.max_regression = parse_percentage(text); };
  table.text("max-regression", "PERCENT", store_limit, "Fail if the median is slower than that by more; default: 5%");
  add_arena_limit(table, own.max_arena, "Fail if the arena is larger than this, such as 8MB");
  add_device_flags(table, own.device);
  add_model_flags(table, flags);
  add_compiler_flags(table, flags.call.options);
  add_route_flags(table, flags.call.options.route);
}

void add_check(Command& command, Flags& flags) {
  command = {"check",
             "Compare golden cases with their expected outputs",
             {"ingot check golden --target native --junit results.xml", "ingot check golden/encoder --layers"}};
  command.run = [&flags](const Strings&) { return check(flags.call, flags.check); };
  CheckFlags& own = flags.check;
  OptionTable table = begin(command, flags);
  table.list("folders", "DIR", onto(own.folders),
             "Folders of cases: model.* beside test_data_set_N/{input,output}_K.pb");
  table.as_operand();
  add_target(table, flags.call, true, "Default: tape. `reference` is the plain evaluator, with no passes");
  table.toggle("layers", own.options.compares_layers,
               "Name the first node that leaves the reference, and the pass that causes it");
  table.toggle("update", own.options.updates,
               "Write expected.ir, and the reference's outputs where others are expected");
  table.text("junit", "FILE", into(own.junit), "Write the results as JUnit XML");
  add_compiler_flags(table, flags.call.options);
  add_target_options(table, flags.call, Stage::building);
}

Command text_command(const char* name, const char* summary, cpu::TextCommand kind) {
  Command command{.name = name, .summary = summary, .parses_itself = true};
  for (const cpu::TextFlag& flag : cpu::list_text_flags({kind})) {
    command.options.push_back({.name = flag.name.substr(2),
                               .kind = flag.value.empty() ? Option::Kind::toggle : Option::Kind::text,
                               .placeholder = flag.value,
                               .help = flag.help,
                               .group = Group::command,
                               .heading = "Options"});
  }
  return command;
}

Status print_text(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  return Status::done;
}

void add_completion(Command& command, Flags& flags) {
  command = {"completion",
             "Print a script that completes commands in a shell, or the JSON Schema of configs",
             {"source <(ingot completion bash)", "ingot completion fish > ~/.config/fish/completions/ingot.fish"}};
  command.run = [&flags](const Strings&) {
    Flags unused{{flags.call.context, flags.call.console}};
    const Commands commands = make_commands(unused);
    return print_text(flags.shell == "config" ? config_schema(commands)
                                              : completion_script(flags.shell, syntax_of(commands)));
  };
  OptionTable table(command);
  table.choice("shell", {"bash", "zsh", "fish", "config"}, into(flags.shell), "What to complete");
  table.as_operand();
}

}  // namespace

Commands make_commands(Flags& flags) {
  Commands commands;
  for (const auto add : {add_compile, add_run, add_inspect, add_profile, add_check})
    add(commands.emplace_back(), flags);
  commands.push_back(text_command("generate", "Write text with a language model", cpu::TextCommand::generate));
  commands.back().run = [&flags](const Strings& words) { return generate(words, flags.call.context); };
  commands.push_back(text_command("embed", "Print the embeddings of texts", cpu::TextCommand::embed));
  commands.back().run = [&flags](const Strings& words) { return embed(words, flags.call.context); };
  commands.push_back(text_command("tokenize", "Print the token ids of a text", cpu::TextCommand::tokenize));
  commands.back().run = [&flags](const Strings& words) { return tokenize(words, flags.call.context); };
  commands.push_back({.name = "operators",
                      .summary = "List the ONNX operators that are supported",
                      .examples = {"ingot operators | grep Conv"},
                      .run = [](const Strings&) { return print_text(onnx_import::operator_table()); }});
  add_completion(commands.emplace_back(), flags);
  return commands;
}

}  // namespace ingot::cli

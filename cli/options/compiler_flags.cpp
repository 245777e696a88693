#include "cli/options/compiler_flags.h"

#include <algorithm>
#include <filesystem>

#include "backends/cpu/runtime/run_io.h"
#include "cli/options/values.h"
#include "core/support/fail.h"

namespace ingot::cli {
namespace {

using compiler::Feature;

void add_precision_and_pass_flags(OptionTable& table, compiler::PrecisionOptions& precision,
                                  compiler::PassChoices& passes) {
  using enum compiler::Precision;
  table.begin_group(Group::compiler, "Compiler");
  table
      .choice_of("precision", std::vector{f32, bf16, f16, int8}, precision.usual,
                 "bf16 or int8 for tape and native, f16 for tosa-fp; default: f32")
      .feature = Feature::precision;
  const auto store_class = [&precision](const std::string& text) { store_op_precision(text, precision.by_class); };
  table
      .list("op-precision", "CLASS=TYPE,...", store_class,
            "For conv, depthwise or matmul: f32 or int8; on tosa-bi, int8 or int4")
      .feature = Feature::op_precisions;
  table
      .choice_of("fusion", std::vector{Fusion::full, Fusion::elementwise, Fusion::none}, passes.fusion,
                 "What may share a CPU kernel; default: full")
      .feature = Feature::fusion;
  const auto store_switch = [&passes](const std::string& text) { store_pass_switch(text, passes); };
  table.list("passes", "NAME=on|off,...", store_switch, "Switch a pass or one of its rules").feature =
      Feature::pass_switches;
}

void add_sample_flags(OptionTable& table, compiler::SampleOptions& samples) {
  table.begin_group(Group::samples, "Samples, for tosa-bi, int8, f16 and bf16", Feature::samples);
  Option& calibrate = table.text("calibrate", "PATH", nullptr,
                                 "Samples: .npy, .npz, a folder of these or of images, or `synthetic`; default: those "
                                 "beside the model");
  calibrate.keyword = "synthetic";
  calibrate.take = [&samples](const std::string& text) {
    samples.is_synthetic = lower_case(text) == "synthetic";
    if (samples.is_synthetic && std::filesystem::exists(text))
      invalid("this is also the name of a file or folder here; write ./{} for that, or rename it", text);
    samples.path = samples.is_synthetic ? "" : text;
    return samples.is_synthetic ? lower_case(text) : text;
  };
  table
      .real("min-snr", 0, 200, into(samples.min_snr),
            "Fail below this many dB against float; default: about 15; 0 turns the check off")
      .placeholder = "DB";
  table.list("state", "INPUT=OUTPUT", onto(samples.states),
             "A recurrent state, where its names and the samples do not show it");
}

void add_quantizer_flags(OptionTable& table, compiler::QuantizerChoices& quantizer) {
  using enum quant::RangeMethod;
  table.begin_group(Group::quantizer, "Quantizer, for tosa-bi and int8", Feature::quantizer);
  table.choice_of("ranges", std::vector{min_max, percentile, mse}, quantizer.ranges,
                  "How the range of an activation is chosen; default: minmax, or as the search finds");
  table.real("percentile", 90, 100, into(quantizer.percentile), "Percentile ranges, with this in place of 99.99");
  const auto store_override = [&quantizer](const std::string& text) {
    quantizer.overrides.push_back(parse_override(text));
  };
  table
      .list("override", "NODE=CHOICE", store_override,
            "LOW..HIGH, a kind of range, w4, w8, a16, int16, precise or host; * matches any text")
      .joiner = "..";
  table.toggle("no-equalize", quantizer.no_equalize, "Leave out cross-layer equalization");
  table.toggle("no-smooth", quantizer.no_smooth, "Leave out the smoothing of outliers before matmuls");
  table.toggle("no-bias-correction", quantizer.no_bias_correction, "Leave out bias correction");
  table.toggle("no-adaptive-rounding", quantizer.no_adaptive_rounding, "Round each weight to the nearest step");
  table.toggle("no-search", quantizer.no_search, "Do not search for better ranges and for tensors that need 16 bits");
}

/// Targets may share an option's name, each with values of its own.
Strings choices_of_all(const compiler::Registry& registry, const std::string& name,
                       compiler::TargetOption::Stage last) {
  Strings choices;
  for (const auto& target : registry.targets()) {
    const compiler::TargetOption* own = declared_option(*target, name);
    if (own == nullptr || own->stage > last) continue;
    std::ranges::copy_if(own->choices, std::back_inserter(choices),
                         [&](const std::string& choice) { return std::ranges::count(choices, choice) == 0; });
  }
  return choices;
}

void read_constants(const Strings& arguments, ImportOptions& import) {
  for (const NamedTensor& constant : cpu::read_inputs(arguments)) {
    if (constant.name.empty()) invalid("--const: expected NAME=FILE");
    if (!import.constants.emplace(constant.name, constant.plain()).second)
      invalid("--const names {} twice", constant.name);
  }
}

}  // namespace

void add_target(OptionTable& table, Invocation& call, bool has_reference, const char* help) {
  const compiler::Registry& registry = call.context.registry;
  const auto is_offered = [&](const compiler::Target& each) { return has_reference || !each.info().is_reference; };
  table.begin_group(Group::target);
  Option& option = table.choice("target", registry.targets_where(is_offered), into(call.options.target), help);
  option.take = [take = option.take, &registry](const std::string& name) {
    const compiler::Target* aliased = registry.find_target(lower_case(name));
    return take(aliased != nullptr ? aliased->info().name : name);
  };
  table.begin_group(Group::command);
}

void add_model_flags(OptionTable& table, Flags& flags) {
  compiler::ModelOptions& model = flags.call.options.model;
  ImportOptions& import = model.import;
  const auto dim = [&import](const std::string& text) { store_dim(text, import.dims); };
  const auto shape = [&import](const std::string& text) { store_shape(text, import.input_shapes); };
  const auto bounds = [](std::optional<compiler::AxisBounds>& axis) {
    return [&axis](const std::string& text) { axis = {parse_bounds(text)}; };
  };
  table.begin_group(Group::model, "Model");
  table.list("dim", "NAME=N|MIN..MAX", dim, "Fix or bound a symbolic dimension").joiner = "..";
  table.text("batch", "N|MIN..MAX", bounds(model.batch), "The same for the inputs' first axis, whatever its name")
      .joiner = "..";
  table.text("tokens", "N|MIN..MAX", bounds(model.tokens), "The same for the length of the input sequence").joiner =
      "..";
  table.list("input-shape", "NAME=1x3x224x224", shape, "Fix or bound an input's shape: each size is N, MIN..MAX or ?")
      .joiner = "x";
  table.list("const", "NAME=FILE", onto(flags.constants), "Freeze an input to a .npy or .pb file");
  table.list("outputs", "NAME,...", onto(import.outputs), "Cut the graph at these values");
  table.text("weights", "FILE", into(model.weights), "New weights, by name: .safetensors, .npz or GGUF");
  table.integer("context", 1, 1 << 20, into(import.context), "How many tokens a language model can hold");
  table.choice(
      "kv-cache", {"f16", "f32"},
      [&import](const std::string& name) { import.cache_type = name == "f16" ? DType::f16 : DType::f32; },
      "The type of its keys and values; default: f32 if its weights are, else f16");
  table.list("keep-state", "auto|none|INPUT=OUTPUT", onto(import.kept_states),
             "Keep an ONNX decoder's cache, or this recurrent state, inside the instance");
}

void add_compiler_flags(OptionTable& table, compiler::Options& options) {
  add_precision_and_pass_flags(table, options.precision, options.passes);
  add_sample_flags(table, options.samples);
  add_quantizer_flags(table, options.quantizer);
}

void add_target_options(OptionTable& table, Invocation& call, compiler::TargetOption::Stage last) {
  for (const auto& target : call.context.registry.targets()) {
    for (const compiler::TargetOption& own : target->info().options) {
      if (own.stage > last || table.has(own.name)) continue;
      const auto store = [&values = call.options.target_settings.values, &own](const std::string& value) {
        values[own.name].push_back(value);
      };
      table.begin_group(Group::target_option, own.heading);
      const Strings choices = choices_of_all(call.context.registry, own.name, last);
      Option& option = !choices.empty() ? (own.is_list ? table.choices(own.name, choices, store, own.help)
                                                       : table.choice(own.name, choices, store, own.help))
                       : own.is_list    ? table.list(own.name, own.placeholder, store, own.help)
                                        : table.text(own.name, own.placeholder, store, own.help);
      option.describes_artifact = own.describes_artifact;
    }
  }
}

void complete_options(Flags& flags) {
  Invocation& call = flags.call;
  compiler::ModelOptions& model = call.options.model;
  read_constants(flags.constants, model.import);
  call.option_files = cpu::paths_in(flags.constants);
  if (!flags.config.empty()) call.option_files.insert(call.option_files.begin(), flags.config);

  // What a config or a preset gives is meant for many models, so it is not held against this one.
  if (model.batch) model.batch->is_binding = call.is_on_command_line("batch");
  if (model.tokens) model.tokens->is_binding = call.is_on_command_line("tokens");
  compiler::RouteOptions& route = call.options.route;
  route.needs_scaling_used = call.is_on_command_line("image-mean") || call.is_on_command_line("image-std");
  for (const Setting& setting : call.settings) {
    if (setting.group == Group::route) route.given.insert(setting.name);
  }
}

}  // namespace ingot::cli

#include "cli/flags.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/compile.h"
#include "backends/cpu/runtime/run_io.h"
#include "cli/log.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

std::optional<int64_t> parse_size(std::string_view digits) {
  const std::optional<int64_t> number = parse_number<int64_t>(digits);
  return number && *number >= 0 && *number <= kMaxTensorElements ? number : std::nullopt;
}

template <class Value>
void store_named(std::string_view flag, const std::string& text, Value (*parse)(std::string_view), const char* form,
                 std::map<std::string, Value>& settings) {
  const size_t equals = text.rfind('=');
  const std::string name(trimmed(text.substr(0, equals)));
  std::optional<Value> value;
  try {
    if (equals != std::string::npos && equals > 0) value = parse(text.substr(equals + 1));
  } catch (const Error&) {
    value.reset();  // the message below shows the whole form
  }
  if (!value) invalid("{} {}: expected {}", flag, text, form);
  if (!settings.emplace(name, *value).second) invalid("{} names {} twice", flag, name);
}

/// The passes and rules without which a model still compiles.
Strings optional_passes() {
  Strings names;
  for (const Pipeline& pipeline : {common_pipeline(), cpu::pipeline()}) {
    for (const Pass& pass : pipeline) {
      if (pass.name == "fold-constants" || pass.name == "legalize") continue;
      names.push_back(pass.name);
      for (const Rule& rule : pass.rules) names.emplace_back(rule.name);
    }
  }
  std::erase(names, "fold-constant");
  return names;
}

}  // namespace

bool BuildFlags::is_on_command_line(std::string_view name) const {
  return std::ranges::any_of(settings,
                             [&](const Setting& each) { return each.name == name && each.origin == kCommandLine; });
}

Interval parse_bounds(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> least = parse_size(text.substr(0, dots));
  const std::optional<int64_t> most = dots == std::string_view::npos ? least : parse_size(text.substr(dots + 2));
  if (!least || !most || *least > *most) invalid("expected N or MIN..MAX, found {}", display(text));
  return {*least, *most};
}

Ints parse_shape(std::string_view text) {
  Ints shape;
  for (const std::string& part : text.empty() ? Strings() : split(text, "xX,")) {
    const std::optional<int64_t> size = parse_size(part);
    if (!size) invalid("expected sizes such as 480x640, found {}", display(text));
    shape.push_back(*size);
  }
  return shape;
}

ImportOptions import_options(const ModelFlags& flags) {
  ImportOptions options;
  for (const std::string& text : flags.dims)
    store_named("--dim", text, parse_bounds, "NAME=N or NAME=MIN..MAX", options.dims);
  for (const std::string& text : flags.input_shapes)
    store_named("--input-shape", text, parse_shape, "NAME=1x3x224x224 or the like", options.input_shapes);
  for (const cpu::NamedTensor& constant : cpu::read_inputs(flags.constants)) {
    if (constant.name.empty()) invalid("--const: expected NAME=FILE");
    if (!options.constants.emplace(constant.name, constant.tensor).second)
      invalid("--const names {} twice", constant.name);
  }
  options.outputs = flags.outputs;
  options.context = flags.context;
  return options;
}

PassOptions pass_options(const PassFlags& flags) {
  PassOptions options;
  options.fusion = flags.fusion == "full" ? Fusion::full : flags.fusion == "none" ? Fusion::none : Fusion::elementwise;
  for (const std::string& text : flags.switches) {
    const Strings parts = split(lower_case(text), "=");
    if (parts.size() != 2 || (parts[1] != "on" && parts[1] != "off"))
      invalid("--passes {}: expected NAME=on or NAME=off", text);
    if (const Strings known = optional_passes(); std::ranges::count(known, parts[0]) == 0)
      invalid("--passes: no optional pass or rule is named {}{}", display(parts[0]), suggestion(parts[0], known));
    if (parts[1] == "off") options.disabled.insert(parts[0]);
    if (parts[1] == "on") options.disabled.erase(parts[0]);
  }
  if (options.disabled.erase("fuse") > 0) options.fusion = Fusion::none;
  return options;
}

bool quantizes(const BuildFlags& flags) {
  const auto is_int8 = [](const std::string& choice) { return lower_case(choice).ends_with("=int8"); };
  return flags.target == "tosa-bi" || flags.target_flags.precision == "int8" ||
         std::ranges::any_of(flags.target_flags.op_precisions, is_int8);
}

bool is_lossy(const BuildFlags& flags) {
  return quantizes(flags) || flags.target_flags.precision == "f16" || flags.target_flags.precision == "bf16";
}

void check_target_flags(const BuildFlags& flags) {
  const std::string& target = flags.target;
  const TargetFlags& narrowed = flags.target_flags;
  const QuantizerFlags& q = narrowed.quantizer;
  const bool has_passes = target != "json" && target != "reference";
  const Strings precisions = target == "tosa-bi"   ? Strings{"int8"}
                             : target == "tosa-fp" ? Strings{"f32", "f16"}
                             : has_passes          ? Strings{"f32", "bf16", "int8"}
                                                   : Strings{"f32"};
  if (!narrowed.precision.empty() && std::ranges::count(precisions, narrowed.precision) == 0)
    invalid("--precision {}: --target {} takes {}", narrowed.precision, target.empty() ? "tape" : target,
            join(precisions, " or "));
  if (!narrowed.op_precisions.empty() && (target == "tosa-fp" || !has_passes || narrowed.precision == "bf16"))
    invalid("--op-precision is for --target tosa-bi, and for f32 and int8 on tape and native");
  if (!has_passes && !flags.passes.switches.empty()) invalid("--target {} runs no passes", target);
  if ((!has_passes || is_tosa(target)) && flags.passes.fusion != PassFlags().fusion)
    invalid("--fusion is for tape and native");
  if (target != "native" && flags.build != native::BuildOptions())
    invalid("--cpu, --cxx, --emit and --prefix are for --target native");
  if (!is_tosa(target) && (!narrowed.level.empty() || !narrowed.narrow.empty()))
    invalid("--level and --narrow are for the TOSA targets");
  if (target != "tosa-bi" && (!narrowed.npu.empty() || !narrowed.extensions.empty()))
    invalid("--npu and --extension are for --target tosa-bi");
  if (!narrowed.npu.empty() && narrowed.level == "none")
    invalid("--npu keeps to level 8K, so it cannot go with --level none");
  if (q != QuantizerFlags() && !quantizes(flags))
    invalid("the quantizer's flags are for --target tosa-bi and --precision int8");
  if (narrowed.samples != SampleFlags() && !is_lossy(flags))
    invalid("--calibrate and --min-snr are for --target tosa-bi, and for --precision int8, f16 and bf16");
  const bool takes_percentile = q.ranges.empty() || q.ranges == "percentile";
  if (q.percentile && !takes_percentile) invalid("--percentile cannot go with --ranges {}", q.ranges);
}

std::optional<int64_t> arena_limit(const std::string& limit) {
  if (limit.empty()) return std::nullopt;
  const std::map<std::string, double> units{{"", 1},          {"b", 1},         {"k", 1e3},      {"kb", 1e3},
                                            {"m", 1e6},       {"mb", 1e6},      {"g", 1e9},      {"gb", 1e9},
                                            {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const size_t digits = std::min(limit.find_first_not_of("0123456789. "), limit.size());
  const std::optional<double> number = parse_number<double>(limit.substr(0, digits));
  const auto unit = units.find(lower_case(limit.substr(digits)));
  if (!number || unit == units.end())
    invalid("--max-arena: expected a size such as 512kB or 8MiB, found {}", display(limit));
  return std::llround(std::min(*number * unit->second, 1e18));
}

bool exceeds_arena(int64_t bytes, std::optional<int64_t> limit) {
  if (!limit || bytes <= *limit) return false;
  log_error(fmt::format("the arena has {} bytes, and --max-arena allows {}", bytes, *limit));
  return true;
}

}  // namespace ingot::cli

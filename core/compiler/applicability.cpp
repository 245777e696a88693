#include "core/compiler/applicability.h"

#include <algorithm>

#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/suggest.h"

namespace ingot::compiler {
namespace {

Strings owners_of(const std::string& option, const Registry& registry) {
  return registry.targets_where([&](const Target& each) { return declared_option(each, option) != nullptr; });
}

[[noreturn]] void refuse_foreign_option(const std::string& name, const Registry& registry) {
  const Strings owners = owners_of(name, registry);
  if (owners.empty()) invalid("no target has the option {}", display(name));
  Strings flags;
  for (const TargetOption& option : registry.target(owners[0]).info().options) {
    if (owners_of(option.name, registry) == owners) flags.push_back("--" + option.name);
  }
  invalid("{} {} for --target {}", enumerated(flags, "and"), flags.size() > 1 ? "are" : "is",
          enumerated(owners, "and"));
}

void check_target_settings(const TargetSettings& settings, const Target& target, const Registry& registry) {
  for (const auto& [name, values] : settings.values) {
    const TargetOption* own = declared_option(target, name);
    for (const std::string& value : values) {
      if (takes_value(own, value, settings)) continue;
      const auto is_default = [&, &option = name](const Target& other) {
        const TargetOption* theirs = declared_option(other, option);
        return theirs != nullptr && theirs->default_value == value;
      };
      if (!registry.targets_where(is_default).empty()) continue;
      if (own == nullptr) refuse_foreign_option(name, registry);
      if (const auto& [other, wanted] = own->only_with; !other.empty() && !settings.has(other, wanted))
        invalid("with --target {}, --{} is for --{} {}", target.info().name, name, other, wanted);
      invalid("--{}: expected one of {}, found {}", name, join(own->choices), display(value));
    }
  }
  target.check(settings);
}

void check_pass_names(const PassChoices& passes, const Registry& registry) {
  if (passes.switches.empty()) return;
  const Strings known = optional_pass_names(registry);
  for (const auto& [name, is_on] : passes.switches) {
    if (std::ranges::count(known, name) == 0)
      invalid("--passes: no optional pass or rule is named {}{}", display(name), suggestion(name, known));
  }
}

}  // namespace

bool applies(Feature feature, const Target& target, const PrecisionOptions& precision) {
  const TargetInfo& info = target.info();
  switch (feature) {
    case Feature::precision: return info.precisions != std::vector{Precision::f32};
    case Feature::op_precisions:
      return info.takes_op_precisions && precision.usual != Precision::bf16 && precision.usual != Precision::f16;
    case Feature::fusion: return info.plans_kernels;
    case Feature::pass_switches: return !target.pipeline().empty();
    case Feature::samples: return is_lossy(info, precision);
    case Feature::quantizer: return quantizes(info, precision);
  }
  return false;
}

const TargetOption* declared_option(const Target& target, std::string_view name) {
  const std::vector<TargetOption>& options = target.info().options;
  const auto found = std::ranges::find(options, name, &TargetOption::name);
  return found == options.end() ? nullptr : &*found;
}

bool takes_value(const TargetOption* option, const std::string& value, const TargetSettings& settings) {
  if (option == nullptr) return false;
  const auto& [other, wanted] = option->only_with;
  return (option->choices.empty() || std::ranges::count(option->choices, value) > 0) &&
         (other.empty() || settings.has(other, wanted));
}

void check_options(const Options& options, const Registry& registry) {
  const Target& target = registry.target(options.target);
  const TargetInfo& info = target.info();
  const auto lacks = [&](Feature feature) { return !applies(feature, target, options.precision); };
  // The targets to which it applies in their default precision.
  const auto those_with = [&](Feature feature) {
    return enumerated(registry.targets_where([&](const Target& each) { return applies(feature, each, {}); }), "and");
  };

  if (const std::optional<Precision> usual = options.precision.usual;
      usual && std::ranges::count(info.precisions, *usual) == 0)
    invalid("--precision {}: --target {} takes {}", name_of(*usual), info.name,
            join(names_of(info.precisions), " or "));
  if (!options.precision.by_class.empty() && lacks(Feature::op_precisions))
    invalid("--op-precision is for --target {}, in f32 and int8", those_with(Feature::op_precisions));
  if (!options.passes.switches.empty() && lacks(Feature::pass_switches))
    invalid("--target {} runs no passes", info.name);
  check_pass_names(options.passes, registry);
  if (options.passes.fusion != PassChoices().fusion && lacks(Feature::fusion))
    invalid("--fusion is for {}", those_with(Feature::fusion));
  check_target_settings(options.target_settings, target, registry);
  const QuantizerChoices& quantizer = options.quantizer;
  if (!quantizer.is_default() && lacks(Feature::quantizer))
    invalid("the quantizer's flags are for --target {} and --precision int8", those_with(Feature::quantizer));
  if (options.samples != SampleOptions() && lacks(Feature::samples))
    invalid("--calibrate and --min-snr are for --target {}, and for --precision int8, f16 and bf16",
            those_with(Feature::samples));
  if (quantizer.percentile && quantizer.ranges && quantizer.ranges != quant::RangeMethod::percentile)
    invalid("--percentile cannot go with --ranges {}", name_of(*quantizer.ranges));
}

Strings optional_pass_names(const Registry& registry) {
  std::set<std::string> names;
  for (const auto& target : registry.targets()) {
    for (const Pass& pass : target->pipeline()) {
      if (pass.is_required) continue;
      names.insert(pass.name);
      for (const Rule& rule : pass.rules) names.emplace(rule.name);
    }
  }
  names.erase(kFoldingRule);
  return {names.begin(), names.end()};
}

}  // namespace ingot::compiler

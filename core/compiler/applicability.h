// Which options mean something for which target. Refusals and configs both follow from this one place.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// The parts of Options that not every compile uses.
enum class Feature { precision, op_precisions, fusion, pass_switches, samples, quantizer };

bool applies(Feature feature, const Target& target, const PrecisionOptions& precision);
/// Null if the target has no such option of its own.
const TargetOption* declared_option(const Target& target, std::string_view name);
/// Whether an option, which may be null, can have this value beside those other settings.
bool takes_value(const TargetOption* option, const std::string& value, const TargetSettings& settings);

/// Refuses options that would do nothing for their target, or that it does not have.
void check_options(const Options& options, const Registry& registry);

/// The passes and rules, of any target, without which a model still compiles.
Strings optional_pass_names(const Registry& registry);

}  // namespace ingot::compiler

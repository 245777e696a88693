// The TOSA targets' own options.
#pragma once

#include "backends/tosa/compile.h"
#include "core/compiler/job.h"

namespace ingot::tosa {

/// `profile` is kProInt or kProFp.
std::vector<compiler::TargetOption> options_for(Features profile);
/// The rules that a graph must keep to.
Target rules_for(Features profile, const compiler::TargetSettings& given);
Settings settings_for(Features profile, const compiler::Job& job);

}  // namespace ingot::tosa

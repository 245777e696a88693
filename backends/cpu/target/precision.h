#pragma once

#include "backends/cpu/plan/tuning.h"
#include "core/compiler/job.h"

namespace ingot::cpu {

/// The job's model after common_pipeline(), with its products in int8 or bf16 as the job asks. The job judges it.
Module in_lower_precision(compiler::Job& job, const Tuning& tuning);

}  // namespace ingot::cpu

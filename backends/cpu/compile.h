#pragma once

#include <functional>
#include <span>

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/plan/tuning.h"
#include "core/passes/pass_manager.h"

namespace ingot::cpu {

/// What follows common_pipeline() on the CPU.
Pipeline pipeline(Fusion fusion = Fusion::full);

/// Runs pipeline() and plans the result.
Compiled compile(const Module& module, PassManager& passes, Tuning tuning = {});

using Runner = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// Compiles in memory. With 0 threads, it takes all that are available.
Runner make_runner(const Module& module, int threads = 0);

}  // namespace ingot::cpu

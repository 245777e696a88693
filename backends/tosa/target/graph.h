// Takes a compiler's job through the TOSA back end.
#pragma once

#include "backends/tosa/compile.h"
#include "core/compiler/job.h"

namespace ingot::tosa {

std::vector<Obstacle> find_obstacles(compiler::Job& job, const Settings& settings);

/// Returns the file's bytes. The job judges a lossy graph, and its contract describes the graph.
std::string make_graph(compiler::Job& job, const Settings& settings);

}  // namespace ingot::tosa

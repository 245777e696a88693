// The folder of a run's output_0.npy, output_1.npy, …
#pragma once

#include <string>
#include <vector>

#include "core/base/containers.h"

namespace ingot::cpu {

/// The user did not type `path`, so it may replace only a tensor that a run wrote, and none of the files `read`.
void require_replaceable_tensor(const std::string& path, const std::vector<std::string>& read);

/// Afterwards the folder holds these outputs and none of an earlier run. Returns the path of each group.
std::vector<std::string> write_outputs(const std::string& folder, const std::vector<PortGroup>& groups,
                                       const Tensors& outputs, const std::vector<std::string>& read);

}  // namespace ingot::cpu

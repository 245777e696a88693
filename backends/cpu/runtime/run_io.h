// The files that `ingot run` and native executables read and write.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/named_tensors.h"

namespace ingot::cpu {

/// Reads each `NAME=FILE` or `FILE`. A name or a path may itself hold `=`: the split is where a file exists.
/// Without `NAME=`, a .pb file goes by the name that it carries. A lone file can only be the model's one input, unless
/// the arguments `are_some` of its inputs. An image file goes to `read_image`, and is refused without that.
NamedTensors read_inputs(const std::vector<std::string>& arguments,
                         const std::function<Tensor(const std::string& path)>& read_image = nullptr,
                         bool are_some = false);
std::string path_in(const std::string& argument);
std::vector<std::string> paths_in(const std::vector<std::string>& arguments);

/// Writes output_0.npy, … into `folder`, unless that is empty, and prints a line about each output.
/// What a route's top-k or box stages gave is printed as a table. No output may replace a file that was `read`.
void report_outputs(const std::vector<Tensor>& outputs, const std::vector<std::string>& names,
                    const std::string& folder, const std::vector<std::string>& read);

/// For a main(): runs `body`, and reports its failure on stderr.
int exit_status_of(const std::function<void()>& body);

/// Calls `run` that often. With more than one run, returns a line with the best and the median time.
std::string run_repeatedly(int64_t repeat, const std::function<void()>& run);

}  // namespace ingot::cpu

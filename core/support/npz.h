#pragma once

#include <map>
#include <string>

#include "core/base/tensor.h"

namespace ingot {

inline bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4"); }

/// The arrays of a .npz file, without ".npy" in their names.
std::map<std::string, Tensor> read_npz(const std::string& path);

}  // namespace ingot

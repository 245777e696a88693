#pragma once

#include <string>

#include "core/base/tensor.h"

namespace ingot {

/// u8[height, width, channels] of a JPEG, PNG, BMP, GIF, TGA or PNM file. One channel is gray; three are RGB.
Tensor decode_image(const std::string& path, int channels);

}  // namespace ingot

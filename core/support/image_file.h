#pragma once

#include <string>

#include "core/base/tensor.h"

namespace ingot {

/// For messages.
inline constexpr const char* kImageFormats = "JPEG, PNG, WebP, BMP, GIF, TGA or PNM";

/// By its first bytes or its name. Also true of formats that cannot be read, such as TIFF and HEIC.
bool is_image(const std::string& path);

/// u8[height, width, channels], upright as its EXIF orientation says. One channel is gray, three are RGB, and a second
/// or a fourth is alpha. An animation gives its first frame. A file that is cut off is refused.
Tensor decode_image(const std::string& path, int channels);

}  // namespace ingot

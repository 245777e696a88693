#pragma once

#include <string>

#include "core/base/tensor.h"

namespace ingot {

/// For messages.
inline constexpr const char* kImageFormats = "JPEG, PNG, WebP, BMP, GIF, TGA or PNM";

/// Whether the file is of a format that decode_image() reads: by its first bytes, or for TGA by its name.
bool is_readable_image(const std::string& path);
/// Also true of other formats, such as TIFF and HEIC, and of a damaged file with an image's name.
bool is_image(const std::string& path);

/// u8[height, width, channels], upright as its EXIF orientation says. One channel is gray, three are RGB, and a second
/// or a fourth is alpha. An animation gives its first frame. A file that is cut off is refused.
Tensor decode_image(const std::string& path, int channels);

}  // namespace ingot

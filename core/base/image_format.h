#pragma once

#include <string>

namespace ingot {

/// `other` is an image, by its content or its name, of no format that Ingot reads.
enum class ImageFormat { none, other, jpeg, png, webp, gif, bmp, pnm, tga };

/// By the file's first bytes. TGA has no signature, and goes by its name.
ImageFormat image_format_of(const std::string& path);

}  // namespace ingot

#include "core/support/image_file.h"

#include "core/base/file.h"
#include "core/base/image_format.h"
#include "core/support/image/decoders.h"

namespace ingot {
namespace {

image::Decoded decode(ImageFormat format, std::string_view bytes) {
  switch (format) {
    case ImageFormat::jpeg: return image::decode_jpeg(bytes);
    case ImageFormat::png: return image::decode_png(bytes);
    case ImageFormat::webp: return image::decode_webp(bytes);
    case ImageFormat::gif: return image::decode_gif(bytes);
    case ImageFormat::bmp: return image::decode_bmp(bytes);
    case ImageFormat::pnm: return image::decode_pnm(bytes);
    case ImageFormat::tga: return image::decode_tga(bytes);
    default: image::refuse(std::string("its format is not ") + kImageFormats + "; convert it to one of these");
  }
}

/// BT.601, rounded as in Pillow.
uint8_t gray(image::Pixel pixel) {
  return (pixel.red * 19595 + pixel.green * 38470 + pixel.blue * 7471 + 0x8000) >> 16;
}

/// EXIF's orientations 2 to 4 mirror the stored image, and 5 to 8 also swap its axes.
Tensor upright(const image::Decoded& stored, int orientation, int channels) {
  const bool swaps = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t height = swaps ? stored.width : stored.height;
  const int64_t width = swaps ? stored.height : stored.width;
  const int64_t across = from_right ? -1 : 1;
  const int64_t down = from_bottom ? -stored.width : stored.width;
  const image::Pixel* corner = stored.row(from_bottom ? stored.height - 1 : 0) + (from_right ? stored.width - 1 : 0);

  Tensor result(DType::u8, {height, width, channels});
  auto* next = result.mutable_data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, next += channels) {
      const image::Pixel pixel = corner[swaps ? x * down + y * across : y * down + x * across];
      if (channels < 3) {
        next[0] = gray(pixel);
      } else {
        next[0] = pixel.red;
        next[1] = pixel.green;
        next[2] = pixel.blue;
      }
      if (channels % 2 == 0) next[channels - 1] = pixel.alpha;
    }
  }
  return result;
}

}  // namespace

bool is_image(const std::string& path) { return image_format_of(path) != ImageFormat::none; }

Tensor decode_image(const std::string& path, int channels) {
  const image::Decoded stored = decode(image_format_of(path), CopiedFile(path).bytes());
  return upright(stored, image::orientation_of(stored), channels);
}

}  // namespace ingot

// A decoder for each format of image_file.h. Each gives Pillow's pixels, and refuses a file that is cut off.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/tensor.h"

namespace ingot::image {

struct Pixel {
  uint8_t red = 0, green = 0, blue = 0, alpha = 255;
};

/// An image as it is stored, with the metadata that may turn it.
struct Decoded {
  /// Refuses a size past the limit.
  Decoded(int64_t rows, int64_t columns);

  int64_t height, width;
  Tensor pixels;
  std::string exif, xmp;

  Pixel* row(int64_t y) { return pixels.mutable_data<Pixel>() + y * width; }
  [[nodiscard]] const Pixel* row(int64_t y) const { return pixels.data<Pixel>() + y * width; }
};

[[noreturn]] void refuse(const std::string& reason);
inline constexpr const char* kCutOff = "the file is cut off";

/// EXIF's number, from 1 to 8.
int orientation_of(const Decoded& image);

/// Reads little-endian fields in turn, and refuses to pass the end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) refuse(kCutOff);
    rest_.remove_prefix(count);
    return {rest_.data() - count, count};
  }
  uint32_t number(int bytes) {
    uint32_t value = 0;
    for (int shift = 0; const uint8_t byte : take(bytes)) value |= uint32_t{byte} << 8 * shift++;
    return value;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// The bits of `value` that `mask` selects, stretched to 0..255.
inline uint8_t channel(uint32_t value, uint32_t mask) { return mask == 0 ? 0 : uint64_t{value & mask} * 255 / mask; }

Decoded decode_jpeg(std::string_view bytes);
Decoded decode_png(std::string_view bytes);
Decoded decode_webp(std::string_view bytes);
Decoded decode_gif(std::string_view bytes);
// These three are little more than a header and pixels, and no small library reads them strictly.
Decoded decode_bmp(std::string_view bytes);
Decoded decode_pnm(std::string_view bytes);
Decoded decode_tga(std::string_view bytes);

}  // namespace ingot::image

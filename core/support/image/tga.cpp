#include <vector>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

enum Kind { indexed = 1, direct = 2, gray = 3, with_runs = 8 };

bool is_color_depth(uint32_t bits) { return bits == 15 || bits == 16 || bits == 24 || bits == 32; }

Pixel read_color(Cursor& cursor, uint32_t bits) {
  const uint32_t value = cursor.number(static_cast<int>(bits + 7) / 8);
  if (bits <= 16) return {channel(value, 0x7C00), channel(value, 0x3E0), channel(value, 0x1F)};
  return {channel(value, 0xFF0000), channel(value, 0xFF00), channel(value, 0xFF),
          bits == 32 ? channel(value, 0xFF000000) : Pixel().alpha};
}

Pixel read_gray(Cursor& cursor, uint32_t bits) {
  const auto level = static_cast<uint8_t>(cursor.number(1));
  return {level, level, level, static_cast<uint8_t>(bits == 16 ? cursor.number(1) : 255)};
}

}  // namespace

Decoded decode_tga(std::string_view bytes) {
  constexpr uint32_t kFromRight = 0x10, kFromTop = 0x20, kRepeats = 0x80;
  Cursor cursor(bytes);
  const uint32_t name_length = cursor.number(1);
  const uint32_t has_palette = cursor.number(1);
  const uint32_t type = cursor.number(1);
  const uint32_t first_index = cursor.number(2);
  const uint32_t colors = cursor.number(2);
  const uint32_t color_bits = cursor.number(1);
  cursor.take(4);
  const uint32_t width = cursor.number(2);
  const uint32_t height = cursor.number(2);
  const uint32_t bits = cursor.number(1);
  const uint32_t order = cursor.number(1);
  cursor.take(name_length);

  const uint32_t kind = type & ~with_runs;
  const bool has_known_depth = kind == direct ? is_color_depth(bits) : bits == 8 || bits == 16;
  if (kind < indexed || kind > gray || !has_known_depth || has_palette > 1 ||
      (has_palette == 1 && !is_color_depth(color_bits)))
    refuse("its header is not that of a TGA file that Ingot reads");
  std::vector<Pixel> palette(has_palette * colors);
  for (Pixel& color : palette) color = read_color(cursor, color_bits);
  const auto read_pixel = [&] {
    if (kind != indexed) return kind == gray ? read_gray(cursor, bits) : read_color(cursor, bits);
    const uint32_t index = cursor.number(static_cast<int>(bits) / 8) - first_index;
    if (index >= palette.size()) refuse("a pixel is not in its palette");
    return palette[index];
  };

  Decoded image(height, width);
  Pixel pixel;
  uint32_t left_in_packet = 0;
  bool repeats = false;
  for (uint32_t y = 0; y < height; ++y) {
    Pixel* row = image.row((order & kFromTop) != 0 ? y : height - 1 - y);
    for (uint32_t x = 0; x < width; ++x, --left_in_packet) {
      const bool starts_packet = left_in_packet == 0;
      if (starts_packet) {
        const uint32_t packet = (type & with_runs) != 0 ? cursor.number(1) : 0;
        repeats = packet >= kRepeats;
        left_in_packet = packet % kRepeats + 1;
      }
      if (starts_packet || !repeats) pixel = read_pixel();
      row[(order & kFromRight) != 0 ? width - 1 - x : x] = pixel;
    }
  }
  return image;
}

}  // namespace ingot::image

// Netpbm's bitmaps, gray maps and pixmaps: P1 to P3 as text, and P4 to P6 as bytes.
#include <cctype>
#include <cmath>
#include <vector>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

/// A comment reads as the line break that ends it.
int next_letter(Cursor& cursor) {
  uint32_t letter = cursor.number(1);
  if (letter != '#') return static_cast<int>(letter);
  while (letter != '\n' && letter != '\r') letter = cursor.number(1);
  return static_cast<int>(letter);
}

int next_digit(Cursor& cursor) {
  int letter = ' ';
  while (std::isspace(letter) != 0) letter = next_letter(cursor);
  if (std::isdigit(letter) == 0) refuse("expected a number");
  return letter - '0';
}

/// With the blank after it, without which it may have been cut.
int64_t next_number(Cursor& cursor) {
  int64_t number = next_digit(cursor);
  for (int letter; std::isspace(letter = next_letter(cursor)) == 0; number = number * 10 + letter - '0') {
    if (std::isdigit(letter) == 0 || number > INT32_MAX) refuse("expected a number");
  }
  return number;
}

void read_bitmap(Cursor cursor, bool is_text, Decoded& image) {
  for (int64_t y = 0; y < image.height; ++y) {
    const std::string_view bits = cursor.take(is_text ? 0 : (image.width + 7) / 8);
    for (int64_t x = 0; x < image.width; ++x) {
      const int ink = is_text ? next_digit(cursor) : bits[x / 8] >> (7 - x % 8) & 1;
      if (ink > 1) refuse("a sample is above its maximum value, 1");
      image.row(y)[x] = ink == 1 ? Pixel{} : Pixel{255, 255, 255};
    }
  }
}

void read_samples(Cursor cursor, bool is_text, bool is_color, Decoded& image) {
  const int64_t white = next_number(cursor);
  if (white < 1 || white > 65535) refuse("its maximum value is not from 1 to 65535");
  std::vector<uint8_t> levels(white + 1);
  for (int64_t value = 0; value <= white; ++value)
    levels[value] = static_cast<uint8_t>(std::nearbyint(static_cast<double>(value) / static_cast<double>(white) * 255));
  const auto next_level = [&] {
    int64_t value = is_text ? next_number(cursor) : cursor.number(1);
    if (!is_text && white > 255) value = value << 8 | cursor.number(1);
    if (value > white) refuse("a sample is above its maximum value, " + std::to_string(white));
    return levels[value];
  };
  for (int64_t i = 0; i < image.height * image.width; ++i) {
    const uint8_t first = next_level();
    image.row(0)[i] = is_color ? Pixel{first, next_level(), next_level()} : Pixel{first, first, first};
  }
}

}  // namespace

Decoded decode_pnm(std::string_view bytes) {
  Cursor cursor(bytes);
  const char kind = cursor.take(2)[1];
  const int64_t width = next_number(cursor);
  Decoded image(next_number(cursor), width);
  const bool is_text = kind <= '3';
  kind == '1' || kind == '4' ? read_bitmap(cursor, is_text, image)
                             : read_samples(cursor, is_text, kind == '3' || kind == '6', image);
  return image;
}

}  // namespace ingot::image

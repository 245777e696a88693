#include <algorithm>
#include <array>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

enum Compression { plain = 0, runs_of_8 = 1, runs_of_4 = 2, masked = 3, masked_with_alpha = 6 };

struct Header {
  int64_t width = 0, height = 0;
  bool is_top_down = false;
  int bits = 0;
  uint32_t compression = plain;
  std::array<uint32_t, 4> masks{};  // red, green, blue, alpha
  std::array<Pixel, 256> palette;
  std::string_view data;
};

void read_masks(Header& header, Cursor masks, bool has_alpha) {
  if (header.compression == masked || header.compression == masked_with_alpha) {
    for (int i = 0; i < (has_alpha ? 4 : 3); ++i) header.masks[i] = masks.number(4);
  } else {
    header.masks =
        header.bits == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU, 0U} : std::array{0xFF0000U, 0xFF00U, 0xFFU, 0U};
  }
}

Header read_header(std::string_view bytes) {
  constexpr uint32_t kFileHeader = 14, kOldest = 12, kUsual = 40, kWithAlpha = 56;
  Cursor cursor(bytes);
  cursor.take(10);
  const uint32_t data_offset = cursor.number(4);
  const uint32_t size = cursor.number(4);
  if (size != kOldest && size < kUsual) refuse("its header is of no known size");
  Header header;
  const int side_bytes = size == kOldest ? 2 : 4;
  header.width = static_cast<int32_t>(cursor.number(side_bytes));
  header.height = static_cast<int32_t>(cursor.number(side_bytes));
  header.is_top_down = header.height < 0;
  header.height = std::abs(header.height);
  cursor.take(2);
  header.bits = static_cast<int>(cursor.number(2));
  uint32_t colors = 0;
  if (size != kOldest) {
    header.compression = cursor.number(4);
    cursor.take(12);
    colors = cursor.number(4);
    cursor.take(4);
  }
  const bool is_direct = header.bits == 16 || header.bits == 24 || header.bits == 32;
  const bool is_indexed = header.bits == 1 || header.bits == 2 || header.bits == 4 || header.bits == 8;
  const bool is_known = header.compression == plain       ? is_direct || is_indexed
                        : header.compression == runs_of_8 ? header.bits == 8
                        : header.compression == runs_of_4
                            ? header.bits == 4
                            : is_direct && (header.compression == masked || header.compression == masked_with_alpha);
  if (!is_known) refuse("its depth or its compression is not one that Ingot reads");
  if (is_direct) read_masks(header, cursor, size >= kWithAlpha || header.compression == masked_with_alpha);

  Cursor palette(bytes);
  palette.take(uint64_t{kFileHeader} + size);
  if (data_offset < uint64_t{kFileHeader} + size) refuse("its pixels start inside its header");
  // The palette may be shorter than the header says.
  const int entry_bytes = size == kOldest ? 3 : 4;
  colors =
      is_direct
          ? 0
          : std::min({colors == 0 ? 256 : colors, 1U << header.bits, (data_offset - kFileHeader - size) / entry_bytes});
  if (is_indexed && colors == 0) refuse("it has no palette");
  for (uint32_t i = 0; i < colors; ++i) {
    const uint32_t color = palette.number(entry_bytes);
    header.palette[i] = {channel(color, 0xFF0000), channel(color, 0xFF00), channel(color, 0xFF)};
  }
  Cursor data(bytes);
  data.take(data_offset);
  header.data = data.rest();
  return header;
}

/// The `index`th group of `bits`, from the high ones down.
int packed_index(std::string_view bytes, int64_t index, int bits) {
  return static_cast<uint8_t>(bytes[index * bits / 8]) >> (8 - bits - index * bits % 8) & ((1 << bits) - 1);
}

Pixel* stored_row(Decoded& image, const Header& header, int64_t y) {
  return image.row(header.is_top_down ? y : image.height - 1 - y);
}

void read_rows(const Header& header, Decoded& image) {
  const auto& [red, green, blue, alpha] = header.masks;
  Cursor rows(header.data);
  for (int64_t y = 0; y < image.height; ++y) {
    Cursor cursor(rows.take((image.width * header.bits + 31) / 32 * 4));
    Pixel* row = stored_row(image, header, y);
    for (int64_t x = 0; x < image.width; ++x) {
      if (header.bits <= 8) {
        row[x] = header.palette[packed_index(cursor.rest(), x, header.bits)];
        continue;
      }
      const uint32_t value = cursor.number(header.bits / 8);
      row[x] = {channel(value, red), channel(value, green), channel(value, blue)};
      if (alpha != 0) row[x].alpha = channel(value, alpha);
    }
  }
}

void read_runs(const Header& header, Decoded& image) {
  enum Escape { end_of_row, end_of_image, jump };
  std::fill_n(image.row(0), image.height * image.width, header.palette[0]);
  Cursor cursor(header.data);
  for (int64_t x = 0, y = 0; y < image.height;) {
    const auto put = [&](int index) {
      if (x < image.width) stored_row(image, header, y)[x++] = header.palette[index];
    };
    const uint32_t count = cursor.number(1);
    const std::string_view byte = cursor.take(1);
    const auto escape = static_cast<uint8_t>(byte[0]);
    if (count > 0) {
      for (uint32_t i = 0; i < count; ++i) put(packed_index(byte, i % (8 / header.bits), header.bits));
    } else if (escape == end_of_image) {
      return;
    } else if (escape == end_of_row) {
      x = 0;
      ++y;
    } else if (escape == jump) {
      x += cursor.number(1);
      y += cursor.number(1);
    } else {
      const std::string_view literal = cursor.take((escape * header.bits + 15) / 16 * 2);
      for (int i = 0; i < escape; ++i) put(packed_index(literal, i, header.bits));
    }
  }
}

}  // namespace

Decoded decode_bmp(std::string_view bytes) {
  const Header header = read_header(bytes);
  Decoded image(header.height, header.width);
  header.compression == runs_of_8 || header.compression == runs_of_4 ? read_runs(header, image)
                                                                     : read_rows(header, image);
  return image;
}

}  // namespace ingot::image

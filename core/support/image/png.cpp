#include <spng.h>

#include <charconv>
#include <vector>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

void require(int status) {
  if (status != 0) refuse(status == SPNG_IO_EOF ? kCutOff : spng_strerror(status));
}

/// ImageMagick keeps EXIF as text: an empty line, a name, a length, and then lines of hexadecimal.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string digits(text);
  std::erase(digits, '\n');
  std::string bytes(digits.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[2 * i] + 2, reinterpret_cast<unsigned char&>(bytes[i]), 16);
  return bytes;
}

void read_metadata(spng_ctx* context, Decoded& image) {
  if (spng_exif exif{}; spng_get_exif(context, &exif) == 0) image.exif.assign(exif.data, exif.length);
  uint32_t count = 0;
  if (spng_get_text(context, nullptr, &count) != 0) return;
  std::vector<spng_text> texts(count);
  require(spng_get_text(context, texts.data(), &count));
  for (const spng_text& each : texts) {
    const std::string_view keyword = each.keyword;
    if (each.text == nullptr) continue;
    if (keyword == "XML:com.adobe.xmp") image.xmp = each.text;
    if (keyword == "Raw profile type exif" && image.exif.empty()) image.exif = from_raw_profile(each.text);
  }
}

}  // namespace

Decoded decode_png(std::string_view bytes) {
  constexpr size_t kMostMetadata = 256 << 20;
  // The library lets a file end anywhere after its pixels, where its orientation may still be to come.
  constexpr std::string_view kLastChunk = "IEND\xAE\x42\x60\x82";
  if (bytes.rfind(kLastChunk) == std::string_view::npos) refuse(kCutOff);
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> context(spng_ctx_new(0), spng_ctx_free);
  require(spng_set_chunk_limits(context.get(), kMostMetadata, kMostMetadata));
  require(spng_set_png_buffer(context.get(), bytes.data(), bytes.size()));
  spng_ihdr header{};
  require(spng_get_ihdr(context.get(), &header));
  Decoded image(header.height, header.width);
  require(spng_decode_image(context.get(), image.row(0), image.pixels.byte_size(), SPNG_FMT_RGBA8, SPNG_DECODE_TRNS));
  require(spng_decode_chunks(context.get()));
  read_metadata(context.get(), image);
  return image;
}

}  // namespace ingot::image

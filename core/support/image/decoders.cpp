#include "core/support/image/decoders.h"

#include <libexif/exif-data.h>

#include <optional>

#include "core/support/fail.h"

namespace ingot::image {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

std::optional<int> exif_orientation(std::string exif) {
  constexpr std::string_view kMark{"Exif\0\0", 6};
  if (exif.empty()) return std::nullopt;
  if (!exif.starts_with(kMark)) exif.insert(0, kMark);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()), exif.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->data == nullptr || entry->components == 0) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
  return entry->format == EXIF_FORMAT_LONG ? std::optional<int>(exif_get_long(entry->data, order)) : std::nullopt;
}

/// As an attribute or as an element.
int xmp_orientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const size_t at = xmp.find(key);
    if (at != std::string_view::npos && at + key.size() < xmp.size()) return xmp[at + key.size()] - '0';
  }
  return 1;
}

}  // namespace

Decoded::Decoded(int64_t rows, int64_t columns) : height(rows), width(columns) {
  if (height < 1 || width < 1) refuse("it has no pixels");
  if (height > kMaxPixels / width)
    invalid("this image is {} by {}, past the limit of {} pixels", width, height, kMaxPixels);
  pixels = Tensor(DType::u8, {height, width, sizeof(Pixel)});
}

void refuse(const std::string& reason) { invalid("this image cannot be decoded: {}", reason); }

int orientation_of(const Decoded& image) {
  const int orientation = exif_orientation(image.exif).value_or(xmp_orientation(image.xmp));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace ingot::image

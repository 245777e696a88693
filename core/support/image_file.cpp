#include "core/support/image_file.h"

#include <stb/stb_image.h>
#include <turbojpeg.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "core/base/file.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

Tensor blank(int64_t height, int64_t width, int channels) {
  if (height * width > kMaxPixels)
    invalid("this image is {} by {}, past the limit of {} pixels", width, height, kMaxPixels);
  return {DType::u8, {height, width, channels}};
}

/// libjpeg's pixels are the ones that models were trained on, and it notices a file that is cut off.
/// Nothing for a file that is no JPEG, or is one in CMYK.
std::optional<Tensor> decode_jpeg(const unsigned char* bytes, size_t size, int channels) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  int width = 0;
  int height = 0;
  int sampling = 0;
  int space = 0;
  tjDecompressHeader3(decoder.get(), bytes, size, &width, &height, &sampling, &space);
  if (width < 1 || height < 1 || space == TJCS_CMYK || space == TJCS_YCCK || channels == 2) return std::nullopt;
  Tensor image = blank(height, width, channels);
  const int format = channels == 1 ? TJPF_GRAY : channels == 3 ? TJPF_RGB : TJPF_RGBA;
  if (tjDecompress2(decoder.get(), bytes, size, image.mutable_data<unsigned char>(), width, 0, height, format, 0) !=
      0) {
    // Other warnings are about stray bytes, which cameras write and every viewer skips.
    const std::string_view reason = tjGetErrorStr2(decoder.get());
    if (tjGetErrorCode(decoder.get()) == TJERR_FATAL || reason.find("remature end") != std::string_view::npos)
      invalid("this image cannot be decoded: {}", reason);
  }
  return image;
}

}  // namespace

Tensor decode_image(const std::string& path, int channels) {
  const MappedFile file(path);
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.bytes().data());
  const auto size = static_cast<int>(std::min<size_t>(file.bytes().size(), INT_MAX));
  if (const std::optional<Tensor> jpeg = decode_jpeg(bytes, size, channels)) return *jpeg;
  int width = 0;
  int height = 0;
  int own_channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &own_channels) == 0)
    invalid("this image cannot be decoded: expected a whole JPEG, PNG, BMP, GIF, TGA or PNM file");
  Tensor image = blank(std::abs(height), width, channels);
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(bytes, size, &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels) invalid("this image cannot be decoded: {}", stbi_failure_reason());
  std::copy_n(pixels.get(), image.count(), image.mutable_data<stbi_uc>());
  return image;
}

}  // namespace ingot

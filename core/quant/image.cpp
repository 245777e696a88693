#include <stb/stb_image_resize.h>

#include <utility>

#include "core/quant/samples.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"

namespace ingot::quant {

Tensor read_image(const std::string& path, const Type& type, const ImageScaling& scaling) {
  if (scaling.prepare) return scaling.prepare(path);
  const Ints shape = to_ints(type.shape);
  Ints sizes(shape.end() - std::min<int64_t>(type.rank(), 3), shape.end());
  if (sizes.size() == 2) sizes.insert(sizes.begin(), 1);
  const auto counts_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  if (sizes.size() != 3 || (!counts_channels(sizes[0]) && !counts_channels(sizes[2]))) {
    invalid("an image cannot be an input of {}; give the samples as .npy", type.text());
  }
  const bool channels_first = counts_channels(sizes[0]);
  const auto channels = static_cast<int>(sizes[channels_first ? 0 : 2]);
  const auto height = static_cast<int>(sizes[channels_first ? 1 : 0]);
  const auto width = static_cast<int>(sizes[channels_first ? 2 : 1]);
  for (const size_t given : {scaling.mean.size(), scaling.deviation.size()}) {
    if (given != 1 && std::cmp_not_equal(given, channels))
      invalid("--image-mean and --image-std take 1 or {} numbers", channels);
  }

  const Tensor decoded = decode_image(path, channels);
  const auto file_height = static_cast<int>(decoded.shape()[0]);
  const auto file_width = static_cast<int>(decoded.shape()[1]);
  std::vector<uint8_t> pixels(element_count(sizes));
  if (file_width == width && file_height == height) {
    std::copy_n(decoded.data<uint8_t>(), pixels.size(), pixels.begin());
  } else if (stbir_resize_uint8(decoded.data<uint8_t>(), file_width, file_height, 0, pixels.data(), width, height, 0,
                                channels) == 0) {
    invalid("this image cannot be resized to {} by {}", width, height);
  }

  Tensor image(type.dtype, {height, width, channels});
  for (int64_t i = 0; i < image.count(); ++i) {
    const auto of_channel = [&](const std::vector<double>& values) { return values[i % values.size()]; };
    const double real = (pixels[i] / 255.0 - of_channel(scaling.mean)) / of_channel(scaling.deviation);
    image.set_real(i,
                   is_float(type.dtype) ? real : pixels[i] + lowest_integer(type.dtype) * (size_of(type.dtype) == 1));
  }
  if (channels_first) image = image.transposed(Ints{2, 0, 1});
  // For a fixed batch size above 1, the image is repeated.
  return image.strided({element_count(shape) / image.count(), image.count()}, Ints{0, 1}).reshaped(shape);
}

}  // namespace ingot::quant

#include <gif_lib.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

/// Record by record, because DGifSlurp would keep every frame in memory.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    file_ = DGifOpen(this, read, &error);
    if (file_ == nullptr) fail(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(file_, nullptr); }

  /// The later frames are read too, to see that the file is whole.
  Decoded first_frame() {
    std::optional<Decoded> image;
    for (GifRecordType record{}; record != TERMINATE_RECORD_TYPE;) {
      require(DGifGetRecordType(file_, &record));
      if (record == EXTENSION_RECORD_TYPE) read_extension();
      if (record != IMAGE_DESC_RECORD_TYPE) continue;
      require(DGifGetImageDesc(file_));
      image ? skip_frame() : void(image = read_frame());
    }
    if (!image) refuse("it has no frame");
    return *image;
  }

 private:
  static int read(GifFileType* file, GifByteType* place, int count) {
    auto& self = *static_cast<GifReader*>(file->UserData);
    const size_t copied = self.rest_.copy(reinterpret_cast<char*>(place), count);
    self.rest_.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  [[noreturn]] void fail(int error) const {
    refuse(rest_.empty() ? kCutOff : GifErrorString(error) != nullptr ? GifErrorString(error) : "the file is damaged");
  }

  void require(int status) const {
    if (status == GIF_ERROR) fail(file_->Error);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    require(DGifGetExtension(file_, &code, &block));
    if (GraphicsControlBlock control; code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      transparent_ = control.TransparentColor;
    while (block != nullptr) require(DGifGetExtensionNext(file_, &block));
  }

  void skip_frame() {
    int code_size = 0;
    GifByteType* block = nullptr;
    require(DGifGetCode(file_, &code_size, &block));
    while (block != nullptr) require(DGifGetCodeNext(file_, &block));
  }

  [[nodiscard]] Pixel color(int index) const {
    const ColorMapObject* map = file_->Image.ColorMap != nullptr ? file_->Image.ColorMap : file_->SColorMap;
    const auto level = static_cast<uint8_t>(index);
    const GifColorType found = map == nullptr            ? GifColorType{level, level, level}
                               : index < map->ColorCount ? map->Colors[index]
                                                         : GifColorType{};
    return {found.Red, found.Green, found.Blue, static_cast<uint8_t>(index == transparent_ ? 0 : 255)};
  }

  Decoded read_frame() {
    const GifImageDesc& frame = file_->Image;
    if (frame.Width < 1 || frame.Height < 1) refuse("it has no pixels");
    Decoded image(std::max(file_->SHeight, frame.Top + frame.Height),
                  std::max(file_->SWidth, frame.Left + frame.Width));
    std::fill_n(image.row(0), image.height * image.width, color(std::max(transparent_, 0)));
    // Each pass's first row and step.
    using Passes = std::vector<std::pair<int, int>>;
    std::vector<GifPixelType> line(frame.Width);
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int y = first; y < frame.Height; y += step) {
        require(DGifGetLine(file_, line.data(), frame.Width));
        std::ranges::transform(line, image.row(frame.Top + y) + frame.Left, [&](int index) { return color(index); });
      }
    }
    return image;
  }

  std::string_view rest_;
  GifFileType* file_ = nullptr;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

}  // namespace

Decoded decode_gif(std::string_view bytes) { return GifReader(bytes).first_frame(); }

}  // namespace ingot::image

// libjpeg's pixels are the ones that models were trained on.
#include <csetjmp>
#include <cstdio>
#include <span>

// The first defines what the second needs.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

class Decompressor {
 public:
  jpeg_decompress_struct state{};

  Decompressor() {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = [](j_common_ptr common) {
      std::longjmp(static_cast<Decompressor*>(common->client_data)->failure_, 1);
    };
    errors_.emit_message = [](j_common_ptr common, int level) {
      // These are about bytes that cameras write and every viewer skips. After other warnings, pixels are made up.
      const int code = common->err->msg_code;
      const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                               code == JWRN_ADOBE_XFORM;
      if (level < 0 && !is_harmless) common->err->error_exit(common);
    };
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&state); }

  /// libjpeg fails by a jump, so `calls` may own nothing.
  template <class Calls>
  void run(Calls calls) {
    if (setjmp(failure_) == 0) return calls();
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state), reason);
    refuse(errors_.msg_code == JWRN_JPEG_EOF ? kCutOff : reason);
  }

 private:
  jpeg_error_mgr errors_{};
  std::jmp_buf failure_{};
};

/// Inks are stored inverted, as Adobe's programs write them.
void cmyk_to_rgb(Pixel& pixel) {
  const int white = pixel.alpha;
  const auto lit = [&](int stored) { return static_cast<uint8_t>(white - ((255 - stored) * white + 127) / 255); };
  pixel = {lit(pixel.red), lit(pixel.green), lit(pixel.blue)};
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes) {
  Decompressor decompressor;
  jpeg_decompress_struct& state = decompressor.state;
  decompressor.run([&] {
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&state, TRUE);
  });
  Decoded image(state.image_height, state.image_width);
  for (const jpeg_marker_struct* marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (text.starts_with("Exif") && image.exif.empty()) image.exif = text;
    if (text.starts_with("http://ns.adobe.com/xap/")) image.xmp = text;
  }
  const bool has_inks = state.out_color_space == JCS_CMYK;
  if (!has_inks) state.out_color_space = JCS_EXT_RGBA;
  decompressor.run([&] {
    jpeg_start_decompress(&state);
    while (state.output_scanline < state.output_height) {
      auto* row = reinterpret_cast<JSAMPROW>(image.row(state.output_scanline));
      jpeg_read_scanlines(&state, &row, 1);
    }
    jpeg_finish_decompress(&state);
  });
  for (Pixel& pixel : std::span(image.row(0), has_inks ? image.height * image.width : 0)) cmyk_to_rgb(pixel);
  return image;
}

}  // namespace ingot::image

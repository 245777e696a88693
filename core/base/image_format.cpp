#include "core/base/image_format.h"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/base/file.h"
#include "core/base/tensor_file.h"

namespace ingot {

ImageFormat image_format_of(const std::string& path) {
  struct stat status {};
  const bool is_empty = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
  const std::string start = is_empty ? "" : file_start(path, 12);
  const auto has = [&](size_t offset, std::string_view text) {
    return start.size() >= offset && std::string_view(start).substr(offset).starts_with(text);
  };
  const auto has_one_of = [&](size_t offset, std::string_view letters) {
    return offset < start.size() && letters.find(start[offset]) != std::string_view::npos;
  };
  if (is_npy(start)) return ImageFormat::none;
  if (has(0, "\xFF\xD8\xFF")) return ImageFormat::jpeg;
  if (has(0, "\x89PNG")) return ImageFormat::png;
  if (has(0, "RIFF") && has(8, "WEBP")) return ImageFormat::webp;
  if (has(0, "GIF8")) return ImageFormat::gif;
  // The reserved bytes tell it from text, and from an ONNX tensor that starts with its name.
  if (has(0, "BM") && has(6, {"\0\0\0\0", 4})) return ImageFormat::bmp;
  if (has(0, "P") && has_one_of(1, "123456") && has_one_of(2, " \t\r\n#")) return ImageFormat::pnm;

  const std::string extension = path.substr(std::min(path.rfind('.'), path.size()));
  const auto is_named = [&](const char* known) { return strcasecmp(extension.c_str(), known) == 0; };
  if (has(0, "BM") && is_named(".bmp")) return ImageFormat::bmp;
  if (is_named(".tga")) return ImageFormat::tga;
  constexpr std::array kNames{".jpg", ".jpeg", ".png",  ".webp", ".gif", ".bmp", ".pnm", ".ppm",  ".pgm", ".pbm",
                              ".pam", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".tif", ".tiff", ".psd", ".hdr"};
  const bool is_tiff = has(0, {"II*\0", 4}) || has(0, {"MM\0*", 4});
  const bool is_heif = has(4, "ftyphei") || has(4, "ftypmif1") || has(4, "ftypavi");
  return is_tiff || is_heif || std::ranges::any_of(kNames, is_named) ? ImageFormat::other : ImageFormat::none;
}

}  // namespace ingot

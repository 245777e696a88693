#include "core/support/npz.h"

#include <zip.h>

#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {
namespace {

/// Reads until the entry ends, rather than trusting the size that it declares.
std::string read_entry(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!entry) invalid("{}", zip_strerror(archive));
  std::string bytes;
  std::vector<char> chunk(1 << 16);
  while (const zip_int64_t size = zip_fread(entry.get(), chunk.data(), chunk.size())) {
    if (size < 0) invalid("{}", zip_file_strerror(entry.get()));
    bytes.append(chunk.data(), size);
  }
  return bytes;
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::string& path) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr),
                                                               zip_discard);
  if (!archive) invalid("this is not a .npz file, or it is cut off");
  std::map<std::string, Tensor> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, 0);
    std::string name = entry != nullptr ? entry : "";
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    arrays[name] = in_context("array " + display(name), [&] {
      const auto bytes = std::make_shared<std::string>(read_entry(archive.get(), i));
      if (!is_npy(*bytes)) invalid("it is not in NumPy's format");
      return parse_npy(*bytes, bytes);
    });
  }
  return arrays;
}

}  // namespace ingot

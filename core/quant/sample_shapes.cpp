// Learns an input's shape from samples, before there is a module to read them for.
#include <filesystem>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/quant/samples.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"
#include "core/support/npz.h"

namespace ingot::quant {
namespace {

std::optional<Ints> shape_in_data_set(const std::filesystem::path& folder, const DeclaredInput& input) {
  for (size_t i = 0;; ++i) {
    std::filesystem::path path = folder / fmt::format("input_{}.pb", i);
    if (!exists(path) && !exists(path.replace_extension(".npy"))) return std::nullopt;
    if (const std::string name = tensor_name(path); name.empty() ? i == input.index : name == input.name)
      return read_tensor(path).shape();
  }
}

std::optional<Ints> shape_in_archive(const std::string& path, const DeclaredInput& input) {
  const std::map<std::string, Tensor> arrays = in_context(path, [&] { return read_npz(path); });
  const auto found = arrays.size() == 1 && input.index == 0 ? arrays.begin() : arrays.find(input.name);
  return found == arrays.end() ? std::nullopt : std::optional(found->second.shape());
}

std::optional<Ints> shape_of_images(const std::vector<std::string>& files, const Ints& declared) {
  if (declared.size() != 3 && declared.size() != 4) return std::nullopt;
  Ints pixels;
  for (const std::string& file : files) {
    if (!is_image(file)) continue;
    const Ints own = in_context(file, [&] { return decode_image(file, 1).shape(); });
    if (!pixels.empty() && own != pixels) return std::nullopt;
    pixels = own;
  }
  const auto counts_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (counts_channels(declared.end()[-3])) return Ints{declared.end()[-3], pixels[0], pixels[1]};
  if (counts_channels(declared.back())) return Ints{pixels[0], pixels[1], declared.back()};
  return std::nullopt;
}

}  // namespace

std::optional<Ints> sample_shape(const std::vector<std::string>& places, const DeclaredInput& input) {
  if (places.empty()) return std::nullopt;
  const std::vector<std::string> files = sample_files(places[0]);
  const std::string& first = files[0];
  if (std::filesystem::is_directory(first)) return shape_in_data_set(first, input);
  if (file_start(first, 2) == "PK") return shape_in_archive(first, input);
  if (input.index > 0) return std::nullopt;
  return is_image(first) ? shape_of_images(files, input.shape) : read_tensor(first).shape();
}

}  // namespace ingot::quant

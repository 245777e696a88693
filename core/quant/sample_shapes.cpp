// Learns an input's shape or its one value from samples, before there is a module to read them for.
#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/quant/samples.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"
#include "core/support/npz.h"

namespace ingot::quant {
namespace {

std::optional<Tensor> array_in_data_set(const std::filesystem::path& folder, const DeclaredInput& input) {
  for (size_t i = 0;; ++i) {
    std::filesystem::path path = folder / fmt::format("input_{}.pb", i);
    if (!exists(path) && !exists(path.replace_extension(".npy"))) return std::nullopt;
    if (const std::string name = tensor_name(path); name.empty() ? i == input.index : name == input.name)
      return read_tensor(path);
  }
}

/// Nothing for an image.
std::optional<Tensor> array_in(const std::string& path, const DeclaredInput& input) {
  if (std::filesystem::is_directory(path)) return array_in_data_set(path, input);
  if (file_start(path, 2) != "PK")
    return input.index > 0 || is_image(path) ? std::nullopt : std::optional(read_tensor(path));
  const std::map<std::string, Tensor> arrays = in_context(path, [&] { return read_npz(path); });
  const auto found = arrays.size() == 1 && input.index == 0 ? arrays.begin() : arrays.find(input.name);
  return found == arrays.end() ? std::nullopt : std::optional(found->second);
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
  if (const std::optional<Tensor> array = array_in(files[0], input)) return array->shape();
  const bool are_images = input.index == 0 && !std::filesystem::is_directory(files[0]) && is_image(files[0]);
  return are_images ? shape_of_images(files, input.shape) : std::nullopt;
}

std::optional<int64_t> only_value(const std::string& place, const DeclaredInput& input) {
  std::set<int64_t> values;
  for (const std::string& file : sample_files(place)) {
    const std::optional<Tensor> array = array_in(file, input);
    if (!array || is_float(array->dtype())) return std::nullopt;
    std::ranges::copy(array->integers(), std::inserter(values, values.end()));
  }
  return values.size() == 1 ? std::optional(*values.begin()) : std::nullopt;
}

}  // namespace ingot::quant

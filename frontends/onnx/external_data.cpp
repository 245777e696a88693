#include "frontends/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::onnx_import {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

uint64_t parse_count(const std::string& text, uint64_t if_empty) {
  uint64_t count = if_empty;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (!text.empty() && (error != std::errc() || *end != '\0')) invalid("{} is not an offset or a length", quote(text));
  return count;
}

}  // namespace

void refuse_lfs_pointer(std::string_view bytes) {
  if (bytes.substr(0, 64).find("version https://git-lfs") == std::string_view::npos) return;
  invalid("this is a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`");
}

BindingPtr bind_raw(DType dtype, const Ints& shape, std::string_view raw, const std::shared_ptr<const void>& owner) {
  check_onnx_raw_size(dtype, shape, std::ssize(raw));
  return std::make_shared<Binding>(
      Binding{{dtype, to_shape(shape)}, [=] { return from_onnx_raw(dtype, shape, raw, owner); }});
}

std::shared_ptr<MappedFile> ExternalData::open(const std::string& location) {
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  const fs::path folder = fs::canonical(fs::absolute(model_path_).parent_path());
  const fs::path written = (folder / location).lexically_normal();
  std::error_code unreadable;  // mapping the file reports that
  const fs::path real = fs::weakly_canonical(written, unreadable);
  // The Hugging Face cache links each file of a snapshot, the model included, into one folder of blobs.
  const bool stays =
      unreadable || is_within(real, folder) || real.parent_path() == fs::canonical(model_path_).parent_path();
  if (location.empty() || fs::path(location).is_absolute() || !is_within(written, folder) || !stays) {
    invalid("its data path {} leaves the model's folder", quote(location));
  }
  const auto file = std::make_shared<MappedFile>(written.string());
  in_context(written.string(), [&] { refuse_lfs_pointer(file->bytes()); });
  return files_[location] = file;
}

std::vector<std::string> ExternalData::paths() const {
  std::vector<std::string> found;
  for (const auto& [location, file] : files_) found.push_back(fs::path(model_path_).parent_path() / location);
  return found;
}

BindingPtr ExternalData::bind(DType dtype, const Ints& shape, std::map<std::string, std::string> fields) {
  const std::shared_ptr<MappedFile> file = open(fields["location"]);
  const uint64_t offset = parse_count(fields["offset"], 0);
  const uint64_t length = parse_count(fields["length"], onnx_raw_size(dtype, shape));
  const uint64_t size = file->bytes().size();
  if (offset > size || length > size - offset) {
    invalid("{} is cut off: expected {} bytes at offset {}, but it has {} in all", display(fields["location"]), length,
            offset, size);
  }
  return bind_raw(dtype, shape, file->bytes().substr(offset, length), file);
}

}  // namespace ingot::onnx_import

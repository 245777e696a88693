// Finds the files of a set of samples.
#include <algorithm>
#include <filesystem>

#include "core/quant/samples.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

namespace fs = std::filesystem;

bool is_data_set(const fs::path& path) {
  return fs::is_directory(path) && (fs::exists(path / "input_0.pb") || fs::exists(path / "input_0.npy"));
}

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(path.extension())) > 0;
}

/// An image that cannot be read counts too, so that it is refused and not passed over.
bool is_sample_file(const fs::path& path) { return has_extension(path, {".npy", ".npz", ".pb"}) || is_image(path); }

}  // namespace

std::vector<std::string> sample_files(const std::string& path) {
  if (!fs::is_directory(path) || is_data_set(path)) return {path};
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(path, fs::directory_options::follow_directory_symlink, error), end;
       !error && at != end; at.increment(error)) {
    const bool is_hidden = at->path().filename().string().starts_with('.');
    const bool is_one_sample = !is_hidden && is_data_set(at->path());
    if (is_hidden || is_one_sample) at.disable_recursion_pending();
    if (is_one_sample || (!is_hidden && !at->is_directory() && is_sample_file(at->path()))) files.push_back(at->path());
  }
  if (error) invalid("{}: {}", path, error.message());
  if (files.empty()) invalid("{}: this folder holds no .npy, .npz, .pb or image file", path);
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> places_beside(const std::string& model_path) {
  const fs::path folder = fs::path(model_path).parent_path();
  std::vector<std::string> data_sets;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
    const fs::path path = folder / entry.path().filename();
    const std::string name = lower_case(path.filename());
    if (name == "calibration" && entry.is_directory()) return {path};
    if (name.starts_with("test_data_set_") && is_data_set(path)) data_sets.push_back(path);
  }
  std::ranges::sort(data_sets);
  return data_sets;
}

}  // namespace ingot::quant

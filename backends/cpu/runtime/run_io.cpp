#include "backends/cpu/runtime/run_io.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "backends/cpu/runtime/output_folder.h"
#include "core/base/error.h"
#include "core/base/image_format.h"
#include "core/base/tensor_file.h"

namespace ingot::cpu {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

size_t name_end(const std::string& argument) {
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    if (exists(argument.substr(at + 1))) return at;
  }
  return exists(argument) ? std::string::npos : argument.find('=');
}

std::string first_values(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.count(), kShown); ++i) {
    char number[32];
    std::snprintf(number, sizeof number, " %.*g", is_float(tensor.dtype()) ? 5 : 19, tensor.real(i));
    text += number;
  }
  return text + (tensor.count() > kShown ? " ..." : "");
}

/// "(f32[2], f32[5])", or "none".
std::string contents_text(const Contents& contents) {
  constexpr size_t kShown = 4;
  std::string text;
  for (size_t i = 0; i < std::min(contents.elements.size(), kShown); ++i)
    text.append(i > 0 ? ", " : "").append(describe(contents.elements[i]));
  if (contents.elements.size() > kShown) text += " and " + std::to_string(contents.elements.size() - kShown) + " more";
  return contents.is_present ? "(" + text + ")" : "none";
}

/// The outputs of a route that ends in top-k or in boxes.
class Ranking {
 public:
  Ranking(const std::vector<Tensor>& outputs, const std::vector<std::string>& names) {
    constexpr int64_t kMostRows = 1000;
    const auto find = [&](const char* name, auto fits) -> const Tensor* {
      const size_t index = std::ranges::find(names, name) - names.begin();
      return index < names.size() && fits(outputs[index]) ? &outputs[index] : nullptr;
    };
    classes_ = find("classes", [](const Tensor& each) { return each.rank() > 0 && each.count() <= kMostRows; });
    if (classes_ == nullptr) return;
    const auto has_row_each = [&](const Tensor& each) {
      return each.rank() == classes_->rank() + 1 &&
             std::equal(each.shape().begin(), each.shape().end() - 1, classes_->shape().begin());
    };
    scores_ = find("scores", [&](const Tensor& each) { return each.shape() == classes_->shape(); });
    boxes_ = find("boxes", [&](const Tensor& each) { return has_row_each(each) && each.shape().back() == 4; });
    labels_ = find("labels", [&](const Tensor& each) { return has_row_each(each) && each.dtype() == DType::u8; });
  }

  [[nodiscard]] bool shows(const Tensor& output) const {
    return scores_ != nullptr && std::ranges::count(std::array{scores_, classes_, boxes_, labels_}, &output) > 0;
  }

  void print() const {
    if (scores_ == nullptr) return;
    std::printf("%8s %6s%s%s\n", "score", "class", boxes_ != nullptr ? "       x1       y1       x2       y2" : "",
                labels_ != nullptr ? "  label" : "");
    for (int64_t row = 0; row < classes_->count(); ++row) {
      if (row > 0 && row % classes_->shape().back() == 0) std::putchar('\n');
      std::printf("%8.4f %6.0f", scores_->real(row), classes_->real(row));
      for (int64_t k = 0; boxes_ != nullptr && k < 4; ++k) std::printf(" %8.1f", boxes_->real(4 * row + k));
      std::printf("%s\n", labels_ != nullptr ? ("  " + label(row)).c_str() : "");
    }
  }

 private:
  [[nodiscard]] std::string label(int64_t row) const {
    std::string text(labels_->bytes().substr(row * labels_->shape().back(), labels_->shape().back()));
    std::ranges::replace_if(
        text, [](unsigned char letter) { return letter != 0 && letter < ' '; }, ' ');
    return text;
  }

  const Tensor* scores_ = nullptr;
  const Tensor* classes_ = nullptr;
  const Tensor* boxes_ = nullptr;
  const Tensor* labels_ = nullptr;
};

}  // namespace

NamedTensors read_inputs(const std::vector<std::string>& arguments,
                         const std::function<Tensor(const std::string& path)>& read_image, bool are_some) {
  NamedTensors inputs;
  for (const std::string& argument : arguments) {
    const size_t end = name_end(argument);
    const std::string path = argument.substr(end + 1);
    const bool needs_decoding = image_format_of(path) != ImageFormat::none;
    if (needs_decoding && !read_image) {
      throw Error(Status::invalid, path +
                                       ": expected a .npy or .pb file, found an image; save its pixels as .npy, or use "
                                       "`ingot run`, which decodes images");
    }
    const bool goes_by_own_name = !needs_decoding && (arguments.size() > 1 || are_some);
    const std::string name = end != std::string::npos ? argument.substr(0, end)
                             : goes_by_own_name       ? tensor_name(path)
                                                      : "";
    inputs.push_back(needs_decoding ? NamedTensor{"", read_image(path)} : read_value(path));
    inputs.back().name = name;
  }
  return inputs;
}

std::string path_in(const std::string& argument) { return argument.substr(name_end(argument) + 1); }

std::vector<std::string> paths_in(const std::vector<std::string>& arguments) {
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) paths.push_back(path_in(argument));
  return paths;
}

void report_outputs(const std::vector<Tensor>& outputs, const std::vector<std::string>& names,
                    const std::string& folder, const std::vector<std::string>& read) {
  const std::vector<PortGroup> groups = group_ports(names);
  const std::vector<std::string> paths =
      folder.empty() ? std::vector<std::string>() : write_outputs(folder, groups, outputs, read);
  const Ranking ranking(outputs, names);
  for (size_t i = 0; i < groups.size(); ++i) {
    const Tensor& values = outputs[groups[i].first + groups[i].count - 1];
    if (folder.empty() && ranking.shows(values)) continue;
    const std::string type =
        groups[i].container.is_tensor() ? describe(values) : contents_text(contents_of(groups[i], outputs));
    const std::string detail = folder.empty() ? first_values(values) : " " + paths[i];
    std::printf("%s %s%s\n", groups[i].name.c_str(), type.c_str(), detail.c_str());
  }
  ranking.print();
}

std::string run_repeatedly(int64_t repeat, const std::function<void()>& run) {
  std::vector<double> milliseconds;
  for (int64_t i = 0; i < repeat; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    milliseconds.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  if (repeat < 2) return "";
  std::ranges::sort(milliseconds);
  char line[128];
  std::snprintf(line, sizeof line, "%zu runs: best %.4f ms, median %.4f ms\n", milliseconds.size(), milliseconds[0],
                milliseconds[repeat / 2]);
  return line;
}

}  // namespace ingot::cpu

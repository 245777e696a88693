#include "core/quant/samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/npz.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSyntheticSamples = 8, kUsualLength = 128;

std::string extension_of(const fs::path& path) { return lower_case(path.extension()); }

bool is_image(const fs::path& path) {
  const std::array known{".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tga", ".ppm", ".pgm"};
  return std::ranges::count(known, extension_of(path)) > 0;
}

std::vector<std::string> sample_files(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator at(path, error), end; !error && at != end; at.increment(error)) {
    const std::string extension = extension_of(at->path());
    if (at->path().filename().string().starts_with('.')) {
      at.disable_recursion_pending();
    } else if (!at->is_directory() && (extension == ".npy" || extension == ".npz" || is_image(at->path()))) {
      files.push_back(at->path().string());
    }
  }
  if (error) invalid("{}: {}", path, error.message());
  if (files.empty()) invalid("{}: this folder holds no .npy, .npz or image file", path);
  std::ranges::sort(files);
  return files;
}

/// `type` with fixed sizes: a batch of one, and other axes as in `example`, or else of a usual length.
Type fixed_type(Type type, const Ints& example = {}) {
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const int64_t place = axis + std::ssize(example) - type.rank();
    const bool is_batch = axis == 0 && type.rank() > 1 && place <= 0;
    const Interval bounds = type.shape[axis].bounds();
    type.shape[axis] = std::clamp(is_batch ? 1 : place >= 0 ? example[place] : kUsualLength, bounds.min, bounds.max);
  }
  return type;
}

/// An array is one input, a stack of inputs, or any number of rows to be cut into batches.
int64_t count_samples(const Tensor& array, const Type& type) {
  const Ints shape = to_ints(type.shape);
  const Ints& found = array.shape();
  const auto has_rows_of = [&](int64_t skipped) {
    return !found.empty() && std::equal(found.begin() + 1, found.end(), shape.begin() + skipped, shape.end());
  };
  if (is_float(type.dtype) != is_float(array.dtype())) {
    invalid("expected samples of {}, found {}", name_of(type.dtype), name_of(array.dtype()));
  }
  if (found == shape) return 1;
  if (array.count() > 0 && has_rows_of(0)) return found[0];
  if (array.count() > 0 && !shape.empty() && has_rows_of(1)) return (found[0] + shape[0] - 1) / shape[0];
  invalid("expected samples of {} along a leading axis, found {}", type.text(), describe(array));
}

/// A last batch that is short is filled from the start.
Tensor take_sample(const Tensor& array, const Type& type, int64_t index) {
  Tensor sample(type.dtype, to_ints(type.shape));
  for (int64_t i = 0; i < sample.count(); ++i) {
    const int64_t at = (index * sample.count() + i) % array.count();
    if (is_float(type.dtype) && std::isnan(array.real(at))) invalid("sample {} holds NaN", index);
    is_float(type.dtype) ? sample.set_real(i, array.real(at)) : sample.set_integer(i, array.integer(at));
  }
  return sample;
}

/// Keeps one file open.
class SampleFiles {
 public:
  SampleFiles(const std::string& path, const Module& module, ImageScaling scaling)
      : files_(sample_files(path)), names_(module.input_names), scaling_(std::move(scaling)) {
    for (const Value& input : module.program->inputs) types_.push_back(input.type);
    if (types_.empty()) invalid("the model has no input to calibrate; leave out --calibrate");
    for (size_t file = 0; file < files_.size(); ++file) starts_.push_back(starts_.back() + open(file));
  }

  [[nodiscard]] int64_t count() const { return starts_.back(); }

  Tensors load(int64_t index) {
    const size_t file = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    if (file != open_file_) open(file);
    return in_context(files_[file], [&] {
      if (arrays_.empty()) return Tensors{read_image(files_[file], fixed_type(types_[0]), scaling_)};
      Tensors sample;
      for (size_t i = 0; i < types_.size(); ++i)
        sample.push_back(take_sample(arrays_[i], fixed_type(types_[i], arrays_[i].shape()), index - starts_[file]));
      return sample;
    });
  }

 private:
  /// Returns how many samples it holds.
  int64_t open(size_t file) {
    const std::string& path = files_[file];
    const auto mapped = std::make_shared<MappedFile>(path);
    open_file_ = file;
    arrays_.clear();
    return in_context(path, [&]() -> int64_t {
      if (mapped->bytes().starts_with("PK")) {
        arrays_ = by_input(read_npz(path));
      } else if (!is_npy(mapped->bytes()) && !is_image(path)) {
        invalid("expected samples as .npy, .npz or an image");
      } else if (types_.size() > 1) {
        invalid("the model has several inputs, so it needs a .npz with an array for each of {}", display_all(names_));
      } else if (is_npy(mapped->bytes())) {
        arrays_ = {parse_npy(mapped->bytes(), mapped)};
      } else {
        return 1;
      }
      Ints counts;
      for (size_t i = 0; i < types_.size(); ++i) {
        counts.push_back(in_context("input " + display(names_[i]), [&] {
          return count_samples(arrays_[i], fixed_type(types_[i], arrays_[i].shape()));
        }));
      }
      if (std::ranges::count(counts, counts[0]) != std::ssize(counts))
        invalid("its arrays hold {} samples, which must agree", to_text(counts));
      return counts[0];
    });
  }

  [[nodiscard]] Tensors by_input(const std::map<std::string, Tensor>& arrays) const {
    if (arrays.size() == 1 && names_.size() == 1) return {arrays.begin()->second};
    Tensors ordered;
    for (const std::string& name : names_) {
      if (!arrays.contains(name))
        invalid("it has no array {}; the model's inputs are {}", display(name), display_all(names_));
      ordered.push_back(arrays.at(name));
    }
    return ordered;
  }

  std::vector<std::string> files_, names_;
  std::vector<Type> types_;
  ImageScaling scaling_;
  Ints starts_{0};
  size_t open_file_ = 0;
  Tensors arrays_;
};

/// How many rows the smallest table has that `input` indexes, or 0.
int64_t table_rows(const Graph& graph, const Value& input) {
  int64_t rows = 0;
  for_each_node(graph, [&](const Node& node) {
    if (!node.is(op::gather)) return;
    const Value* indices = node.inputs[1];
    while (produced_by(indices, op::cast) != nullptr || produced_by(indices, op::reshape) != nullptr) {
      indices = indices->producer->inputs[0];
    }
    if (indices != &input) return;
    const int64_t extent = node.input_type(0).shape[node.integer("axis")].bounds().min;
    rows = rows == 0 ? extent : std::min(rows, extent);
  });
  return rows;
}

/// Floats are bell-shaped noise over a level that holds for a while, as in a picture or a signal. Integers
/// are indices or bytes, or else mostly ones, as in a mask.
Tensor synthetic_tensor(const Type& type, int64_t rows, std::mt19937_64& random) {
  const auto uniform = [&] { return std::ldexp(static_cast<double>(random() >> 11), -52) - 1; };
  Tensor tensor(type.dtype, to_ints(type.shape));
  double level = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (is_float(type.dtype)) {
      if (random() % 32 == 0 || i == 0) level = uniform();
      double sum = level;
      for (int term = 0; term < 3; ++term) sum += 0.8 * uniform();
      tensor.set_real(i, sum);
    } else {
      const uint64_t choices = rows > 0 ? rows : is_integer(type.dtype) && size_of(type.dtype) == 1 ? 256 : 0;
      tensor.set_integer(i, choices > 0 ? static_cast<int64_t>(random() % choices) : i == 0 || random() % 8 != 0);
    }
  }
  return tensor;
}

}  // namespace

Samples open_samples(const std::string& path, const Module& module, const ImageScaling& scaling) {
  const auto files = std::make_shared<SampleFiles>(path, module, scaling);
  return {files->count(), [files](int64_t index) { return files->load(index); }};
}

Samples synthetic_samples(const Module& module) {
  const auto load = [program = module.program](int64_t index) {
    std::mt19937_64 random(index);
    Tensors sample;
    for (const Value& input : program->inputs)
      sample.push_back(synthetic_tensor(fixed_type(input.type), table_rows(*program, input), random));
    return sample;
  };
  return {kSyntheticSamples, load, true};
}

}  // namespace ingot::quant

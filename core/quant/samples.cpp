#include "core/quant/samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/image_file.h"
#include "core/support/npz.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUsualLength = 128;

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
Tensor take_sample(const Tensor& array, const Type& type, int64_t index, const Ints& row_order) {
  Tensor sample(type.dtype, to_ints(type.shape));
  const int64_t row = row_order.empty() ? 1 : array.count() / std::ssize(row_order);
  for (int64_t i = 0; i < sample.count(); ++i) {
    int64_t at = (index * sample.count() + i) % array.count();
    if (!row_order.empty()) at = row_order[at / row] * row + at % row;
    if (is_float(type.dtype)) {
      if (std::isnan(array.real(at))) invalid("sample {} holds NaN", index);
      sample.set_real(i, array.real(at));
    } else {
      sample.set_integer(i, array.integer(at));
      if (sample.integer(i) != array.integer(at))
        invalid("sample {} holds {}, which does not fit {}", index, array.integer(at), name_of(type.dtype));
    }
  }
  return sample;
}

/// Where rows are cut into batches, sorts them by their content, so that their order does not decide the batches.
Ints sorted_rows(const Tensors& arrays, int64_t samples) {
  const int64_t rows = arrays[0].rank() > 0 ? arrays[0].shape()[0] : 0;
  const auto has_rows = [&](const Tensor& array) { return array.rank() > 0 && array.shape()[0] == rows; };
  if (samples == 1 || samples == rows || !std::ranges::all_of(arrays, has_rows)) return {};
  std::vector<uint64_t> hashes;
  for (int64_t row = 0; row < rows; ++row) {
    Hasher hasher;
    for (const Tensor& array : arrays)
      hasher.add(array.bytes().substr(row * (array.byte_size() / rows), array.byte_size() / rows));
    hashes.push_back(hasher.low_bits());
  }
  Ints order = axis_range(0, rows);
  std::ranges::sort(order, {}, [&](int64_t row) { return hashes[row]; });
  return order;
}

/// Keeps one file open.
class SampleFiles {
 public:
  SampleFiles(std::vector<std::string> files, const Module& module, ImageScaling scaling, std::vector<bool> optional)
      : files_(std::move(files)),
        names_(module.input_names),
        scaling_(std::move(scaling)),
        optional_(std::move(optional)) {
    optional_.resize(names_.size());
    for (const Value& input : module.program->inputs) types_.push_back(input.type);
    if (types_.empty()) invalid("the model has no input to calibrate; leave out --calibrate");
    for (size_t file = 0; file < files_.size(); ++file) starts_.push_back(starts_.back() + open(file));
  }

  [[nodiscard]] int64_t count() const { return starts_.back(); }
  [[nodiscard]] bool starts_file(int64_t index) const { return std::ranges::binary_search(starts_, index); }

  Tensors load(int64_t index) {
    const size_t file = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    if (file != open_file_) open(file);
    return in_context(files_[file], [&] {
      if (arrays_.empty()) return for_only_input(read_image(files_[file], fixed_type(types_[only_input()]), scaling_));
      Tensors sample;
      for (size_t i = 0; i < types_.size(); ++i) {
        sample.push_back(is_left_out(i) ? arrays_[i]
                                        : take_sample(arrays_[i], fixed_type(types_[i], arrays_[i].shape()),
                                                      index - starts_[file], row_order_));
      }
      return sample;
    });
  }

 private:
  static Tensor left_out() { return {DType::f32, {0}}; }
  [[nodiscard]] bool is_left_out(size_t input) const { return optional_[input] && arrays_[input].count() == 0; }

  /// The input that a file of one array is for.
  [[nodiscard]] size_t only_input() const {
    if (std::ranges::count(optional_, false) != 1)
      invalid("the model has several inputs, so it needs a .npz with an array for each of {}", display_all(names_));
    return std::ranges::find(optional_, false) - optional_.begin();
  }

  [[nodiscard]] Tensors for_only_input(const Tensor& array) const {
    Tensors arrays(names_.size(), left_out());
    arrays[only_input()] = array;
    return arrays;
  }

  /// Returns how many samples it holds.
  int64_t open(size_t file) {
    open_file_ = file;
    arrays_ = read_arrays(files_[file]);
    if (arrays_.empty()) return 1;
    return in_context(files_[file], [&] {
      Ints counts;
      for (size_t i = 0; i < types_.size(); ++i) {
        if (is_left_out(i)) continue;
        counts.push_back(in_context("input " + display(names_[i]), [&] {
          return count_samples(arrays_[i], fixed_type(types_[i], arrays_[i].shape()));
        }));
      }
      if (std::ranges::count(counts, counts[0]) != std::ssize(counts))
        invalid("its arrays hold {} samples, which must agree", to_text(counts));
      // The frames of a stream keep their order.
      row_order_ = std::ranges::count(optional_, true) > 0 ? Ints() : sorted_rows(arrays_, counts[0]);
      return counts[0];
    });
  }

  /// One for each input, or none for an image.
  [[nodiscard]] Tensors read_arrays(const std::string& path) const {
    if (fs::is_directory(path)) return read_data_set(path);
    const auto mapped = std::make_shared<MappedFile>(path);
    return in_context(path, [&]() -> Tensors {
      if (mapped->bytes().starts_with("PK")) return by_input(read_npz(path));
      const bool is_proto = lower_case(fs::path(path).extension()) == ".pb";
      if (!is_npy(mapped->bytes()) && !is_proto && !is_image(path))
        invalid("expected samples as .npy, .npz, .pb or an image");
      if (is_npy(mapped->bytes())) return for_only_input(parse_npy(mapped->bytes(), mapped));
      if (is_proto) return for_only_input(parse_tensor_proto(mapped->bytes(), mapped));
      static_cast<void>(only_input());  // refuses an image for several inputs before it is decoded
      return {};
    });
  }

  /// ONNX's test layout. A file that carries no name is for the input of its number.
  [[nodiscard]] Tensors read_data_set(const fs::path& folder) const {
    std::map<std::string, Tensor> arrays;
    for (size_t i = 0;; ++i) {
      fs::path path = folder / fmt::format("input_{}.pb", i);
      if (!fs::exists(path) && !fs::exists(path.replace_extension(".npy"))) break;
      const std::string name = tensor_name(path);
      if (name.empty() && i >= names_.size())
        invalid("{}: it has more inputs than the model, whose inputs are {}", folder.string(), display_all(names_));
      arrays.emplace(name.empty() ? names_[i] : name, read_tensor(path));
    }
    return in_context(folder, [&] { return by_input(arrays); });
  }

  [[nodiscard]] Tensors by_input(const std::map<std::string, Tensor>& arrays) const {
    if (arrays.size() == 1 && names_.size() == 1) return {arrays.begin()->second};
    Tensors ordered;
    for (const std::string& name : names_) {
      if (!arrays.contains(name) && !optional_[ordered.size()])
        invalid("it has no array {}; the model's inputs are {}", display(name), display_all(names_));
      ordered.push_back(arrays.contains(name) ? arrays.at(name) : left_out());
    }
    return ordered;
  }

  std::vector<std::string> files_, names_;
  std::vector<Type> types_;
  ImageScaling scaling_;
  std::vector<bool> optional_;
  Ints starts_{0};
  size_t open_file_ = 0;
  Tensors arrays_;
  Ints row_order_;
};

}  // namespace

Type fixed_type(Type type, const Ints& example) {
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const int64_t place = axis + std::ssize(example) - type.rank();
    const bool is_batch = axis == 0 && type.rank() > 1 && place <= 0;
    const Interval bounds = type.shape[axis].bounds();
    type.shape[axis] = std::clamp(is_batch ? 1 : place >= 0 ? example[place] : kUsualLength, bounds.min, bounds.max);
  }
  return type;
}

Samples Samples::subset(const Ints& indices) const {
  Samples chosen{std::ssize(indices), [load = load, indices](int64_t index) { return load(indices[index]); },
                 is_synthetic, absence, states};
  for (size_t i = 0; i < indices.size() && !continues.empty(); ++i)
    chosen.continues.push_back(i > 0 && indices[i] == indices[i - 1] + 1 && continues[indices[i]]);
  return chosen;
}

Samples Samples::few(int64_t most) const {
  Ints indices = preferred.empty() ? axis_range(0, count) : preferred;
  indices.resize(std::min(most, std::ssize(indices)));
  Samples chosen = subset(indices);
  const auto held = std::make_shared<std::vector<Tensors>>();
  for (const int64_t index : indices) held->push_back(load(index));
  chosen.load = [held](int64_t index) { return held->at(index); };
  return chosen;
}

void Samples::require(std::string_view why) const {
  if (count > 0) return;
  invalid(
      "{}, so real samples are needed, and {}. Give a few dozen or more with one of:\n"
      "  --calibrate samples.npy   inputs as the model takes them, stacked: np.save(\"samples.npy\", "
      "np.stack(inputs))\n"
      "  --calibrate samples.npz   the same for several inputs, with an array named after each\n"
      "  --calibrate photos/       images, scaled by --image-mean and --image-std\n"
      "A folder calibration/ or test_data_set_0/ beside the model is found without a flag.\n"
      "--calibrate synthetic makes samples up: the result has the right size and speed, and no known accuracy",
      why, absence);
}

Samples open_samples(const std::vector<std::string>& places, const Module& module, const ImageScaling& scaling,
                     const std::vector<bool>& optional) {
  std::vector<std::string> paths;
  for (const std::string& place : places) std::ranges::move(sample_files(place), std::back_inserter(paths));
  const auto files = std::make_shared<SampleFiles>(paths, module, scaling, optional);
  Samples samples{files->count(), [files](int64_t index) { return files->load(index); }};
  // Where each file is one frame, the folder is the stream.
  const bool are_frames = samples.count == std::ssize(paths);
  for (int64_t index = 0; index < samples.count && std::ranges::count(optional, true) > 0; ++index)
    samples.continues.push_back(are_frames ? index > 0 : !files->starts_file(index));
  return samples;
}

}  // namespace ingot::quant

// The inputs on which a model is calibrated. They are read one at a time, so memory does not grow with their number.
#pragma once

#include <optional>
#include <span>

#include "core/ir/import.h"
#include "core/support/range.h"

namespace ingot::quant {

using Runner = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// How samples are run.
struct Host {
  std::function<Runner(const Module&)> make_runner;
  std::function<void(std::string_view stage, int64_t done, int64_t total)> progress = {};
};

/// A recurrent state: the caller feeds this output back as this input.
struct State {
  size_t input, output;
};
using States = std::vector<State>;

struct Samples {
  int64_t count = 0;
  /// A tensor for each input of the model.
  std::function<std::vector<Tensor>(int64_t index)> load;
  bool is_synthetic = false;
  /// Why there are none.
  std::string absence = "none were given";
  States states = {};
  /// For each sample, whether its states are those that the one before it leaves. Empty if none are.
  std::vector<bool> continues = {};
  /// The indices in an order that only their content decides, for work that needs just a few. Streams keep theirs.
  Ints preferred = {};

  [[nodiscard]] Samples subset(const Ints& indices) const;
  /// The first of `preferred`, held in memory.
  [[nodiscard]] Samples few(int64_t most) const;
  [[nodiscard]] bool is_stream() const { return std::ranges::count(continues, true) > 0; }
  [[nodiscard]] bool are_real() const { return count > 0 && !is_synthetic; }
  /// If there are none, refuses with advice. `why` says what they are needed for.
  void require(std::string_view why) const;
};

using InputRanges = std::vector<std::optional<Range>>;

/// How pixels in 0..1 become an input: (pixel − mean) / deviation. Each has one number, or one for each channel.
struct ImageScaling {
  std::vector<double> mean{0}, deviation{1};
  /// If set, this makes the input from an image file, in place of a plain resize and the numbers above.
  std::function<Tensor(const std::string& path)> prepare = nullptr;
};

/// A place is a .npy or .pb file, a .npz file with an array for each input, an image, a data set in ONNX's test layout,
/// or a folder of these.
/// Inputs that are `optional` may be left out, and are then empty tensors. `continues` marks all but each file's first.
Samples open_samples(const std::vector<std::string>& places, const Module& module, const ImageScaling& scaling = {},
                     const std::vector<bool>& optional = {});
/// The files and data sets of one place, sorted.
std::vector<std::string> sample_files(const std::string& place);
/// The shape of the first array that the places hold for an input. For images it is that of one as the input, if they
/// all have one size.
std::optional<Ints> sample_shape(const std::vector<std::string>& places, const DeclaredInput& input);
/// The whole number that every element of an input has in all of a place's samples, if there is one.
std::optional<int64_t> only_value(const std::string& place, const DeclaredInput& input);
/// The folder `calibration` beside a model, or else its `test_data_set_*`.
std::vector<std::string> places_beside(const std::string& model_path);

/// The same on every machine. Floats lie around 0, or within their entry in `ranges`.
Samples synthetic_samples(const Module& module, const InputRanges& ranges = {});

/// `type` with fixed sizes: a batch of one, and other axes as in `example`, or else of a usual length.
Type fixed_type(Type type, const Ints& example = {});

/// Decodes an image and resizes it to `type`, which is one image with channels first or last.
Tensor read_image(const std::string& path, const Type& type, const ImageScaling& scaling);

}  // namespace ingot::quant

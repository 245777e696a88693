// The inputs on which a model is calibrated. They are read one at a time, so memory does not grow with their number.
#pragma once

#include "core/ir/module.h"

namespace ingot::quant {

struct Samples {
  int64_t count = 0;
  /// A tensor for each input of the model.
  std::function<std::vector<Tensor>(int64_t index)> load;
  bool is_synthetic = false;
};

/// How pixels in 0..1 become an input: (pixel − mean) / deviation. Each has one number, or one for each channel.
struct ImageScaling {
  std::vector<double> mean{0}, deviation{1};
  /// If set, this makes the input from an image file, in place of a plain resize and the numbers above.
  std::function<Tensor(const std::string& path)> prepare = nullptr;
};

/// `path` is a .npy file, a .npz file with an array for each input, or a folder of these or of images.
Samples open_samples(const std::string& path, const Module& module, const ImageScaling& scaling = {});
/// The same on every machine.
Samples synthetic_samples(const Module& module);

/// Decodes an image and resizes it to `type`, which is one image with channels first or last.
Tensor read_image(const std::string& path, const Type& type, const ImageScaling& scaling);

}  // namespace ingot::quant

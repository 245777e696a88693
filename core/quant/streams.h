// Models with a recurrent state. Their samples are the frames of a stream, each of which starts from the state that the
// one before it leaves.
#pragma once

#include "core/quant/samples.h"

namespace ingot::quant {

/// Each of `pairs` is INPUT=OUTPUT.
States named_states(const Module& module, const std::vector<std::string>& pairs);

/// As open_samples(). It also finds the model's states, unless they are `named`, and computes those that the files
/// leave out or leave at zero, by running the stream.
Samples open_streams(const std::vector<std::string>& places, const Module& module, const ImageScaling& scaling,
                     const States& named, const Host& host);

/// Runs samples in their order, and feeds the model's own states back as a device would.
class StreamRunner {
 public:
  /// The samples must outlive this.
  StreamRunner(Runner run, const Samples& samples) : run_(std::move(run)), samples_(samples) {}

  Tensors operator()(int64_t index, Tensors sample);

 private:
  Runner run_;
  const Samples& samples_;
  Tensors last_;
};

/// Whether the output is a state that later samples show the effect of, so that it needs no judging itself.
bool is_fed_back(const Samples& samples, size_t output);

}  // namespace ingot::quant

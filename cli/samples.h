// Chooses the samples of a compile that loses precision.
#pragma once

#include "cli/commands.h"
#include "core/quant/survey.h"

namespace ingot::cli {

struct SampleSet : quant::Survey {
  /// For messages: where they lie.
  std::string origin;
  /// The caller compares the results itself, as `check` does.
  bool is_judged_elsewhere = false;
};

/// Opens the samples, once they are known to be needed.
using SampleSource = std::function<SampleSet()>;

/// The folders beside the model that stand in for a --calibrate that is not given.
Strings default_sample_places(const BuildFlags& flags);
/// Those of --calibrate, or those beside the model, or none. Images go through the stages that `image` asks for.
SampleSet choose_samples(const BuildFlags& flags, const route::ImageRequest& image, const Module& module);

}  // namespace ingot::cli

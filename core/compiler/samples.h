// Chooses the samples of a compile that loses precision.
#pragma once

#include "core/compiler/registry.h"
#include "core/quant/survey.h"

namespace ingot::compiler {

struct SampleSet : quant::Survey {
  /// For messages: where they lie.
  std::string origin;
  /// The caller compares the results itself, as `check` does.
  bool is_judged_elsewhere = false;
};

struct SampleQuery {
  std::string model_path;
  SampleOptions options;
  /// Image files go through these stages. Without a format, they get only its mean and deviation.
  route::ImageRequest image;
  /// They decide ranges, and do not only judge the result.
  bool calibrates = false;
  /// Made-up ones will do if there are no others.
  bool may_be_made_up = false;
};

/// Where a compile looks for samples: at the given path, or else beside the model if it `is_lossy`.
Strings sample_places(const std::string& model_path, const SampleOptions& options, bool is_lossy);
/// The result may hold none.
SampleSet choose_samples(const SampleQuery& query, const Module& module, const Context& context);

/// The inputs of one number, such as a sample rate, that choose a branch and have one value in all of the user's
/// samples. A graph without control flow can take them only as constants.
std::map<std::string, Tensor> settled_switches(const Module& module, const SampleOptions& options);

/// For ImportOptions::sample_shape.
decltype(ImportOptions::sample_shape) sample_shapes(const std::string& model_path, const SampleOptions& options);

}  // namespace ingot::compiler

// What the planner's files share.
#pragma once

#include <optional>

#include "core/ops/resize.h"
#include "core/route/route.h"

namespace ingot::route {

/// Lists the stages as they are built, and names their nodes.
struct Recorder {
  Builder& builder;
  std::vector<Stage>& stages;
  std::vector<Warning>& warnings;

  void begin(Stage stage) const {
    builder.sources = {stage.source()};
    stages.push_back(std::move(stage));
  }
};

struct Named {
  std::string name;
  Val value;
};
using Outputs = std::vector<Named>;

/// The index of `name`, which `flag` gave.
size_t index_of(const std::string& name, const std::vector<std::string>& names, std::string_view flag);
std::vector<std::string> names_of(const Outputs& outputs);

/// The scale and zero point with which a model reads an integer input, or makes an integer output.
struct Grid {
  double scale, zero_point;
};
std::optional<Grid> input_grid(const Module& core, size_t input);
std::optional<Grid> output_grid(const Module& core, size_t output);
Val quantized(Val x, const Grid& grid, DType dtype, const std::string& name, const Recorder& recorder);

struct Geometry {
  ImageSpan rows, columns;
};

/// The model's input that is an image, with its axes found.
struct ImagePort {
  size_t index;
  int64_t channels;
  Dim height, width;
  bool channels_first;
  /// The axis at the other end could be the channels too.
  bool is_ambiguous;
};
ImagePort image_port(const Module& core, const std::string& wanted);

struct PreparedImage {
  Val tensor;
  Geometry geometry;
};
/// Adds an input for the caller's pixels, and the stages that turn them into the model's input.
PreparedImage prepare_image(const Module& core, const ImageRequest& request, const Recorder& recorder);

Geometry place_image(const Dim& height, const Dim& width, const ImagePort& port, const ImageRequest& request);
/// `planes` is f32[channels, height, width], from 0 to 255.
Val resample(Val planes, const Geometry& geometry, const ImageRequest& request);

/// Postprocessing stages. Each replaces the outputs that it reads with its own results.
void classify(Outputs& outputs, const Request& request, const Recorder& recorder);
void detect(Outputs& outputs, const Request& request, const Geometry& geometry, const Recorder& recorder);
/// The label of each of `classes`, as UTF-8 along a new last axis, padded with zeros.
Val label_text(Val classes, const Dim& class_count, const std::vector<std::string>& labels, const Recorder& recorder);

}  // namespace ingot::route

// The pre- and postprocessing that the user asks for. docs/routes.md describes each field under its flag's name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::route {

/// Each entry is `NAME=VALUE`, or `VALUE` for every tensor that it suits.
using Choices = std::vector<std::string>;

/// The names of the symbolic height and width of an image whose size is not fixed.
inline constexpr const char* kImageRows = "image_rows";
inline constexpr const char* kImageColumns = "image_columns";

struct ImageRequest {
  std::string format;  // rgb, bgr, gray or nv12; empty if the input is a plain tensor
  std::string input;
  std::vector<int64_t> size;  // height and width, where they are fixed
  /// Otherwise the bounds of the image's height and width; empty for none.
  std::vector<int64_t> rows, columns;
  std::string color = "rgb";  // the order that the model takes
  std::string resize;         // empty to choose by the model's shape
  std::string interpolation = "bilinear";
  bool no_antialias = false;
  double crop_fraction = 1;
  double fill = 114;
  double range = 1;
  std::vector<double> mean, deviation;

  bool operator==(const ImageRequest&) const = default;
};

struct BoxRequest {
  std::string coding;  // xyxy, cxcywh or deltas; empty for a model that is no detector
  std::string output;
  std::string units = "pixels";
  std::vector<double> anchors;  // x1, y1, x2, y2 of each
  std::vector<double> weights{1, 1, 1, 1};
  std::string scores = "probabilities";
  std::string background = "none";
  double score_threshold = 0.25;
  double iou_threshold = 0.45;
  int64_t max_candidates = 400;
  int64_t max_boxes = 100;

  bool operator==(const BoxRequest&) const = default;
};

struct Request {
  ImageRequest image;
  Choices input_dtypes, input_layouts, output_dtypes, output_layouts;
  std::string score_output;
  bool softmax = false;
  int64_t top_k = 0;
  std::vector<std::string> labels;
  BoxRequest boxes;

  bool operator==(const Request&) const = default;

  /// Calls `visit(flag, field...)` for each field, with that field of each request. Contracts store requests under
  /// these names.
  template <class Visit, class... Self>
  static void for_each_field(Visit visit, Self&... self) {
    visit("image", self.image.format...);
    visit("image-input", self.image.input...);
    visit("image-size", self.image.size...);
    visit(kImageRows, self.image.rows...);
    visit(kImageColumns, self.image.columns...);
    visit("color", self.image.color...);
    visit("resize", self.image.resize...);
    visit("interpolation", self.image.interpolation...);
    visit("no-antialias", self.image.no_antialias...);
    visit("crop-fraction", self.image.crop_fraction...);
    visit("letterbox-fill", self.image.fill...);
    visit("image-range", self.image.range...);
    visit("image-mean", self.image.mean...);
    visit("image-std", self.image.deviation...);
    visit("input-dtype", self.input_dtypes...);
    visit("input-layout", self.input_layouts...);
    visit("output-dtype", self.output_dtypes...);
    visit("output-layout", self.output_layouts...);
    visit("score-output", self.score_output...);
    visit("softmax", self.softmax...);
    visit("top-k", self.top_k...);
    visit("labels", self.labels...);
    visit("boxes", self.boxes.coding...);
    visit("box-output", self.boxes.output...);
    visit("box-units", self.boxes.units...);
    visit("anchors", self.boxes.anchors...);
    visit("box-weights", self.boxes.weights...);
    visit("box-scores", self.boxes.scores...);
    visit("background", self.boxes.background...);
    visit("score-threshold", self.boxes.score_threshold...);
    visit("iou-threshold", self.boxes.iou_threshold...);
    visit("max-candidates", self.boxes.max_candidates...);
    visit("max-boxes", self.boxes.max_boxes...);
  }
};

/// The names of the fields in which they differ.
std::vector<std::string> differing_fields(const Request& first, const Request& second);

}  // namespace ingot::route

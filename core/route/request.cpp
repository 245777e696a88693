#include <algorithm>
#include <cmath>

#include "core/route/route.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::route {
namespace {

constexpr int64_t kUsualTopK = 5, kLongestSide = 65536;

void require(bool holds, std::string_view message) {
  if (!holds) invalid("{}", message);
}

bool are_finite(const std::vector<double>& numbers) {
  return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

/// A request may come from a contract, which someone may have edited.
void require_known(const std::string& word, std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, word) == 0) invalid("a route has no choice named {}", display(word));
}

void complete_image(ImageRequest& image) {
  const ImageRequest usual;
  require(are_finite(image.mean) && are_finite(image.deviation) && are_finite({image.range, image.fill}),
          "--image-mean, --image-std, --image-range and --letterbox-fill take finite numbers");
  // A mean and a deviation without other image flags are allowed: they apply to the images of --calibrate.
  if (image == ImageRequest{.mean = image.mean, .deviation = image.deviation}) return;
  if (image.format.empty()) image.format = "rgb";
  if (image.resize.empty() && image.crop_fraction != usual.crop_fraction) image.resize = "crop";
  if (image.resize.empty() && image.fill != usual.fill) image.resize = "letterbox";
  require(image.crop_fraction == usual.crop_fraction || image.resize == "crop", "--crop-fraction needs --resize crop");
  require(image.fill == usual.fill || image.resize == "letterbox", "--letterbox-fill needs --resize letterbox");
  require(image.crop_fraction >= 0.01 && image.crop_fraction <= 1, "--crop-fraction is from 0.01 to 1");
  require(!image.no_antialias || image.interpolation == "bilinear", "--no-antialias is for --interpolation bilinear");
  require(image.size.empty() || (image.size.size() == 2 && std::ranges::min(image.size) > 0 &&
                                 std::ranges::max(image.size) <= kLongestSide),
          "--image-size: expected HEIGHTxWIDTH, such as 480x640");
  for (const std::vector<int64_t>& bounds : {image.rows, image.columns}) {
    require(
        bounds.empty() || (bounds.size() == 2 && bounds[0] > 0 && bounds[0] <= bounds[1] && bounds[1] <= kLongestSide),
        "--dim: the sides of an image are from 1 to 65536");
    require(bounds.empty() || image.size.empty(), "--image-size cannot go with a --dim for the image");
  }
  require(image.format != "nv12" || std::ranges::all_of(image.size, [](int64_t side) { return side % 2 == 0; }),
          "--image-size: the sides of an NV12 image are even");
}

void check_boxes(const Request& request) {
  const BoxRequest& boxes = request.boxes;
  if (boxes.coding.empty()) return require(boxes == BoxRequest(), "the flags of a detector's route need --boxes");
  require(!request.softmax && request.top_k == 0,
          "--softmax and --top-k are for classifiers; a detector has --box-scores and --max-boxes");
  const bool has_deltas = boxes.coding == "deltas";
  require(has_deltas != boxes.anchors.empty(), "--boxes deltas and --anchors go together");
  require(has_deltas || boxes.weights == BoxRequest().weights, "--box-weights needs --boxes deltas");
  require(boxes.weights.size() == 4 && are_finite(boxes.weights) && std::ranges::min(boxes.weights) > 0,
          "--box-weights takes four positive numbers");
  require(boxes.anchors.size() % 4 == 0 && are_finite(boxes.anchors), "--anchors holds four numbers for each box");
  require(boxes.max_boxes > 0 && boxes.max_candidates > 0, "--max-boxes and --max-candidates are at least 1");
}

}  // namespace

Request completed(Request request) {
  require_known(request.image.format, {"", "rgb", "bgr", "gray", "nv12"});
  require_known(request.image.color, {"rgb", "bgr"});
  require_known(request.image.resize, {"", "stretch", "letterbox", "crop", "none"});
  require_known(request.image.interpolation, {"bilinear", "bicubic", "nearest"});
  require_known(request.boxes.coding, {"", "xyxy", "cxcywh", "deltas"});
  require_known(request.boxes.units, {"pixels", "fraction"});
  require_known(request.boxes.scores, {"probabilities", "sigmoid", "softmax", "objectness"});
  require_known(request.boxes.background, {"none", "first", "last"});
  complete_image(request.image);
  check_boxes(request);
  const bool detects = !request.boxes.coding.empty();
  if (!request.labels.empty() && !detects && request.top_k == 0)
    request.top_k = std::min(kUsualTopK, std::ssize(request.labels));
  require(request.score_output.empty() || detects || request.softmax || request.top_k > 0,
          "--score-output needs --softmax, --top-k or --boxes");
  return request;
}

std::vector<std::string> differing_fields(const Request& first, const Request& second) {
  std::vector<std::string> names;
  const auto compare = [&](const char* name, const auto& one, const auto& other) {
    if (one != other) names.emplace_back(name);
  };
  Request::for_each_field(compare, first, second);
  return names;
}

}  // namespace ingot::route

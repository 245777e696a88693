// The stages after a detector: its candidates become boxes in the caller's image, best first.
#include <algorithm>
#include <cmath>

#include "core/route/stages.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::route {
namespace {

constexpr int64_t kCoordinates = 4;
/// Detectron's limit on how much larger than its anchor a box may be, which keeps exp() finite.
const double kMostGrowth = std::log(1000.0 / 16);

/// A row for each candidate.
struct Candidates {
  std::string name;
  Val boxes, scores;
};

std::optional<Val> as_matrix(Val x) {
  const bool fits = is_float(x.dtype()) && (x.rank() == 2 || (x.rank() == 3 && x.dim(0) == 1));
  return fits ? std::optional(cast(x.rank() == 3 ? squeeze(x, 0) : x, DType::f32)) : std::nullopt;
}

[[noreturn]] void refuse_outputs(const Outputs& outputs) {
  std::vector<std::string> found;
  for (const auto& [name, value] : outputs) found.push_back(display(name) + ": " + value.type().text());
  invalid(
      "--boxes: expected boxes as [1, n, 4] and scores as [1, n, classes], or both in one output; found {}. "
      "--box-output and --score-output choose among several",
      join(found));
}

Candidates unpacked(Outputs& outputs, size_t index, const Request& request, const Recorder& recorder) {
  const std::string name = outputs[index].name;
  std::optional<Val> rows = as_matrix(outputs[index].value);
  if (!rows) refuse_outputs(outputs);
  const int64_t leading = kCoordinates + (request.boxes.scores == "objectness" ? 1 : 0);
  // The number of labels gives the length of a row. Without labels, the much longer axis is taken for the candidates.
  const Dim length = leading + std::ssize(request.labels);
  const bool is_known = !request.labels.empty() && (rows->dim(0) == length || rows->dim(1) == length);
  const bool is_turned = is_known ? rows->dim(1) != length : rows->dim(0).bounds().max < rows->dim(1).bounds().max;
  const auto [shorter, longer] = std::minmax({rows->dim(0).bounds().max, rows->dim(1).bounds().max});
  if (!is_known && is_static(rows->shape()) && shorter > leading && longer < 2 * shorter) {
    invalid("--boxes: either axis of {}, {}, could count the candidates; give --labels, whose number tells",
            display(name), rows->type().text());
  }
  const Dim columns = rows->dim(is_turned ? 0 : 1);
  if (!columns.is_static() || columns.value() <= leading) refuse_outputs(outputs);
  recorder.begin({"unpack", name, fmt::format("{} boxes and their scores", rows->dim(is_turned ? 1 : 0).text())});
  if (is_turned) rows = transpose(*rows, {1, 0});
  outputs.erase(outputs.begin() + static_cast<int64_t>(index));
  return {name, slice(*rows, 1, 0, kCoordinates), slice(*rows, 1, kCoordinates, columns - kCoordinates)};
}

/// Finds the outputs that hold boxes and scores, and removes them from `outputs`.
Candidates find_candidates(Outputs& outputs, const Request& request, const Recorder& recorder) {
  const std::vector<std::string> names = names_of(outputs);
  const auto may_be = [&](size_t index, const std::string& wanted, std::string_view flag) {
    return wanted.empty() || index == index_of(wanted, names, flag);
  };
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t b = 0; b < outputs.size(); ++b) {
    for (size_t s = 0; s < outputs.size(); ++s) {
      if (b == s || !may_be(b, request.boxes.output, "--box-output") ||
          !may_be(s, request.score_output, "--score-output"))
        continue;
      const std::optional<Val> boxes = as_matrix(outputs[b].value);
      const std::optional<Val> scores = as_matrix(outputs[s].value);
      if (boxes && scores && boxes->dim(1) == kCoordinates && boxes->dim(0) == scores->dim(0)) pairs.emplace_back(b, s);
    }
  }
  if (pairs.empty() && request.score_output.empty() && (outputs.size() == 1 || !request.boxes.output.empty())) {
    const std::string& wanted = request.boxes.output;
    return unpacked(outputs, wanted.empty() ? 0 : index_of(wanted, names, "--box-output"), request, recorder);
  }
  if (pairs.size() != 1) refuse_outputs(outputs);
  const auto [b, s] = pairs[0];
  Candidates found{names[b], as_matrix(outputs[b].value).value_or(Val()), as_matrix(outputs[s].value).value_or(Val())};
  for (const size_t index : {std::max(b, s), std::min(b, s)})
    outputs.erase(outputs.begin() + static_cast<int64_t>(index));
  return found;
}

/// One field of the columns' and the rows' spans, as (x, y, x, y).
Val for_corners(Builder& builder, const Geometry& geometry, Dim ImageSpan::*field) {
  const Dim& x = geometry.columns.*field;
  const Dim& y = geometry.rows.*field;
  return cast(builder.dims({x, y, x, y}), DType::f32);
}

/// (x1, y1, x2, y2) in the pixels of the model's input.
Val corners(Val coded, const BoxRequest& request, const Geometry& geometry) {
  Builder& builder = coded.builder();
  const Val whole = for_corners(builder, geometry, &ImageSpan::taken);
  const auto in_pixels = [&](Val x) { return request.units == "fraction" ? x * whole : x; };
  const auto around = [](Val centre, Val size) { return concat({centre - 0.5 * size, centre + 0.5 * size}, 1); };
  if (request.coding == "xyxy") return in_pixels(coded);
  if (request.coding == "cxcywh") return in_pixels(around(slice(coded, 1, 0, 2), slice(coded, 1, 2, 2)));
  const int64_t count = std::ssize(request.anchors) / kCoordinates;
  if (coded.dim(0) != count) invalid("--anchors has {} boxes, and the model gives {}", count, coded.dim(0).text());
  const Val anchors = builder.constant(Tensor::of_reals(DType::f32, {count, kCoordinates}, request.anchors));
  const Val size = slice(anchors, 1, 2, 2) - slice(anchors, 1, 0, 2);
  const Val deltas = coded / builder.constant(Tensor::of_reals(DType::f32, {kCoordinates}, request.weights));
  const Val centre = slice(deltas, 1, 0, 2) * size + (slice(anchors, 1, 0, 2) + 0.5 * size);
  // Detectors with anchors clip boxes to the image before non-maximum suppression; the others clip after it.
  return clamp(in_pixels(around(centre, exp(minimum(slice(deltas, 1, 2, 2), kMostGrowth)) * size)), 0, whole);
}

Val probabilities(const Candidates& candidates, const BoxRequest& request, const Recorder& recorder) {
  const Val scores = candidates.scores;
  if (request.scores == "probabilities") return scores;
  recorder.begin({request.scores, candidates.name, "scores to probabilities"});
  if (request.scores == "objectness") return slice(scores, 1, 0, 1) * slice(scores, 1, 1, scores.dim(1) - 1);
  return request.scores == "softmax" ? softmax(scores) : sigmoid(scores);
}

struct Detections {
  Val boxes, scores, classes;
};

/// Non-maximum suppression within each class, then the best boxes of all classes.
Detections suppress(Val boxes, Val scores, const BoxRequest& request) {
  Builder& builder = boxes.builder();
  const Dim& count = boxes.dim(0);
  const Dim each = min(count, request.max_candidates);
  // NaN would sort first, and so push real candidates out.
  const Val by_class = transpose(select(equal(scores, scores), scores, -INFINITY), {1, 0});
  const Val order = top_k(by_class, each, true);
  const Val sorted =
      gather(flatten(by_class), order + unsqueeze(iota(builder, by_class.dim(0)) * builder.dim(count), 1), 0);
  const Val kept =
      builder.emit(op::suppress, {gather(boxes, order, 0), less(request.score_threshold, sorted),
                                  builder.scalar(DType::f32, request.iou_threshold), builder.dim(request.max_boxes)});
  const Dim room = min(sorted.count(), request.max_boxes);
  const Dim found = Dim::symbol("detections", {0, room.bounds().max});
  measure(minimum(reduce(op::reduce_sum, cast(flatten(kept), DType::i64), {0}), builder.dim(room)), found);
  const Val best = slice(top_k(flatten(select(kept, sorted, -INFINITY)), room, true), 0, 0, found);
  return {gather(boxes, gather(flatten(order), best, 0), 0), gather(flatten(sorted), best, 0),
          best / builder.dim(each)};
}

}  // namespace

void detect(Outputs& outputs, const Request& request, const Geometry& geometry, const Recorder& recorder) {
  const BoxRequest& wanted = request.boxes;
  Builder& builder = recorder.builder;
  const Candidates candidates = find_candidates(outputs, request, recorder);
  const Val all_scores = probabilities(candidates, wanted, recorder);
  const Dim classes = all_scores.dim(1) - (wanted.background == "none" ? 0 : 1);
  if (classes.bounds().min < 1) invalid("--boxes: the scores {} leave no class", candidates.scores.type().text());
  const int64_t first_class = wanted.background == "first" ? 1 : 0;

  recorder.begin({"box_decode", candidates.name, wanted.coding + " in " + wanted.units + ", to corners"});
  const Val boxes = corners(candidates.boxes, wanted, geometry);

  recorder.begin({"nms", candidates.name,
                  fmt::format("by class: scores above {:g}, overlap up to {:g}, at most {} boxes",
                              wanted.score_threshold, wanted.iou_threshold, wanted.max_boxes)});
  Detections found = suppress(boxes, slice(all_scores, 1, first_class, classes), wanted);
  found.classes = found.classes + static_cast<double>(first_class);

  recorder.begin({"box_scale", candidates.name, "to the caller's image, and clipped to it"});
  const auto of = [&](Dim ImageSpan::*field) { return for_corners(builder, geometry, field); };
  found.boxes = clamp((found.boxes + of(&ImageSpan::offset)) * (of(&ImageSpan::source) / of(&ImageSpan::resized)), 0,
                      of(&ImageSpan::source));

  Outputs results{{"boxes", found.boxes}, {"scores", found.scores}, {"classes", found.classes}};
  if (!request.labels.empty()) {
    const bool omits_background = wanted.background == "last" && classes == std::ssize(request.labels);
    results.push_back({"labels", label_text(found.classes, omits_background ? classes : all_scores.dim(1),
                                            request.labels, recorder)});
  }
  outputs.insert(outputs.begin(), results.begin(), results.end());
}

}  // namespace ingot::route

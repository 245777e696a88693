#include <cfloat>

#include "cli/options/compiler_flags.h"
#include "cli/options/values.h"

namespace ingot::cli {
namespace {

void add_image_flags(OptionTable& table, route::ImageRequest& image) {
  table.choice("image", {"rgb", "bgr", "gray", "nv12"}, into(image.format), "The caller has u8 pixels of this format");
  table.text("image-input", "NAME", into(image.input), "The input that they are for, if several may be");
  Option& size = table.text("image-size", "HEIGHTxWIDTH", nullptr, "Their size; default: any up to 4096x4096");
  size.joiner = "x";
  size.take = [&image](const std::string& text) {
    image.size = parse_shape(text);
    return lower_case(text);
  };
  table.choice("resize", {"stretch", "letterbox", "crop", "none"}, into(image.resize),
               "How they get the model's size; default: stretch, if that size is fixed");
  table.choice("interpolation", {"bilinear", "bicubic", "nearest"}, into(image.interpolation),
               "As Pillow does it; default: bilinear");
  table.toggle("no-antialias", image.no_antialias, "Bilinear as OpenCV and torch.nn.functional do it");
  table.real("crop-fraction", 0.01, 1, into(image.crop_fraction),
             "How much of the shorter side a crop keeps; default: 1");
  table.real("letterbox-fill", 0, 255, into(image.fill), "The gray of a letterbox's bars; default: 114");
  table.choice("color", {"rgb", "bgr"}, into(image.color), "The order of channels that the model takes; default: rgb");
  table.real("image-range", DBL_MIN, DBL_MAX, into(image.range),
             "What white becomes before the mean is taken off; default: 1");
  table.reals("image-mean", -DBL_MAX, image.mean, "Subtracted from pixels, also those of --calibrate");
  table.reals("image-std", DBL_MIN, image.deviation, "Divides pixels after that");
}

void add_box_flags(OptionTable& table, compiler::RouteOptions& options) {
  route::BoxRequest& boxes = options.request.boxes;
  table.choice("boxes", {"xyxy", "cxcywh", "deltas"}, into(boxes.coding),
               "Decode a detector's boxes of this form, with NMS");
  table.text("box-output", "NAME", into(boxes.output), "The output that holds them, if several may");
  table.choice("box-units", {"pixels", "fraction"}, into(boxes.units), "Of the model's input; default: pixels");
  table.text("anchors", "FILE", into(options.anchors_file), "For deltas: a .npy file of [n, 4] corners");
  table.reals("box-weights", DBL_MIN, boxes.weights, "Divide the four deltas; default: 1,1,1,1");
  table.choice("box-scores", {"probabilities", "sigmoid", "softmax", "objectness"}, into(boxes.scores),
               "What makes the scores probabilities; default: they are");
  table.choice("background", {"none", "first", "last"}, into(boxes.background),
               "The class that is no object; default: none");
  table.real("score-threshold", 0, 1, into(boxes.score_threshold), "Keep boxes that score above this; default: 0.25");
  table.real("iou-threshold", 0, 1, into(boxes.iou_threshold),
             "Drop a box that overlaps a better one by more; default: 0.45");
  table.integer("max-candidates", 1, 1 << 20, into(boxes.max_candidates), "Of each class, before NMS; default: 400");
  table.integer("max-boxes", 1, 1 << 20, into(boxes.max_boxes), "In all, after NMS; default: 100");
}

}  // namespace

void add_route_flags(OptionTable& table, compiler::RouteOptions& options) {
  route::Request& request = options.request;
  table.begin_group(Group::route, "Route");
  add_image_flags(table, request.image);
  table.list("input-dtype", "[NAME=]TYPE", onto(request.input_dtypes), "The element type that the caller has");
  table.list("input-layout", "[NAME=]nhwc|nchw", onto(request.input_layouts),
             "The layout that the caller has, where the model takes the other");
  table.list("output-dtype", "[NAME=]TYPE", onto(request.output_dtypes), "The element type that the caller wants");
  table.list("output-layout", "[NAME=]nhwc|nchw", onto(request.output_layouts),
             "The layout that the caller wants, where the model gives the other");
  table.toggle("softmax", request.softmax, "Turn the scores into probabilities");
  table.integer("top-k", 1, 1 << 20, into(request.top_k), "Give the best N scores and their classes");
  table.text("labels", "FILE", into(options.labels_file), "Name the classes: one a line, or JSON");
  table.text("score-output", "NAME", into(request.score_output), "The output that holds the scores, if several may");
  add_box_flags(table, options);
  table.toggle("infer-only", options.infer_only, "Leave out every stage before and after the model");
}

}  // namespace ingot::cli

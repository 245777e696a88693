// From a caller's pixels to a model's input. In between, an image is f32[channels, height, width], from 0 to 255.
#include <algorithm>

#include "core/base/dimensions.h"
#include "core/route/stages.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::route {
namespace {

constexpr double kWhite = 255;

bool counts_channels(const Dim& size) { return size == 1 || size == 3; }

std::optional<ImagePort> as_image(const Type& type, size_t index) {
  if (type.rank() != 3 && type.rank() != 4) return std::nullopt;
  const Shape sizes(type.shape.end() - 3, type.shape.end());
  const bool first = counts_channels(sizes[0]);
  const bool last = counts_channels(sizes[2]);
  if (first && !(last && type.rank() == 3 && sizes[0] == 1))
    return ImagePort{index, sizes[0].value(), sizes[1], sizes[2], true, last};
  if (last) return ImagePort{index, sizes[2].value(), sizes[0], sizes[1], false, first};
  return std::nullopt;
}

Val bytes_of(Val x) { return clamp(floor(x + 0.5), 0, kWhite); }

/// BT.601 with limited range, which is what cameras and video decoders give. Each chroma sample serves four pixels.
Val nv12_to_rgb(Val frame) {
  Builder& builder = frame.builder();
  const Dim half_height = floor_div(frame.dim(0), 3);
  const Dim width = frame.dim(1);
  builder.require_at_most(frame.dim(0), half_height * 3, "an NV12 frame has three rows for each two of its image");
  builder.require_at_most(width, floor_div(width, 2) * 2, "the width of an NV12 frame is even");
  const Val rows = reshape(slice(frame, 0, 0, half_height * 2), {half_height, 2, width});
  const Val luma = maximum(cast(rows, DType::f32) - 16, 0) * (kWhite / 219);
  const auto chroma = [&](double place) {
    const Val samples = gather(slice(frame, 0, half_height * 2, half_height), iota(builder, width) / 2 * 2 + place, 1);
    return (cast(unsqueeze(samples, 1), DType::f32) - 128) * (kWhite / 224);
  };
  const Val u = chroma(0);
  const Val v = chroma(1);
  Vals planes{luma + 1.402 * v, luma - 0.344136 * u - 0.714136 * v, luma + 1.772 * u};
  for (Val& plane : planes) plane = reshape(cast(bytes_of(plane), DType::u8), {1, half_height * 2, width});
  return cast(concat(planes, 0), DType::f32);
}

class ImageStages {
 public:
  ImageStages(const Module& core, ImageRequest request, const Recorder& recorder)
      : core_(core),
        request_(std::move(request)),
        recorder_(recorder),
        port_(image_port(core, request_.input)),
        name_(core.input_names[port_.index]),
        type_(core.program->inputs[port_.index].type) {}

  PreparedImage run() {
    choose_resize();
    Val x = planes();
    if (port_.channels == 1 && x.dim(0) == 3) x = gray(x);
    const Geometry geometry = place_image(x.dim(1), x.dim(2), port_, request_);
    if (request_.resize != "none") {
      const char* smoothing = request_.interpolation == "nearest" || request_.no_antialias ? "" : ", antialiased";
      begin("resize", fmt::format("{} to {}x{}, {}{}", request_.resize, port_.height.text(), port_.width.text(),
                                  request_.interpolation, smoothing));
      x = resample(x, geometry, request_);
    }
    if (port_.channels == 3) x = in_color_order(x);
    const bool is_scaled = !request_.mean.empty() || !request_.deviation.empty() || request_.range != 1;
    if (is_float(type_.dtype) && !is_scaled) {
      recorder_.warnings.push_back(
          {"no-normalization", fmt::format("input {} gets pixels from 0 to 1", display(name_)),
           "give the model's --image-mean and --image-std, or --image-range 1 if that is right"});
    }
    const bool is_real = is_float(type_.dtype) || is_scaled;
    if (is_real) x = normalized(x);
    // The planes are only a view of the interleaved pixels, so data is reordered only for a channels-first model.
    if (port_.channels_first && port_.channels > 1) recorder_.begin({"transpose", name_, "to planes", {0, 3, 1, 2}});
    x = with_rank(port_.channels_first ? x : transpose(x, {1, 2, 0}), type_.rank());
    return {in_element_type(x, is_real), geometry};
  }

 private:
  void begin(const char* kernel, std::string detail) const { recorder_.begin({kernel, name_, std::move(detail)}); }

  void choose_resize() {
    if (type_.rank() == 4 && type_.shape[0] != 1)
      invalid("--image takes one image, and input {} is {}", display(name_), type_.text());
    const bool is_fixed = port_.height.is_static() && port_.width.is_static();
    if (request_.resize.empty()) request_.resize = is_fixed ? "stretch" : "none";
    if (request_.resize == "none" && (!request_.size.empty() || request_.interpolation != "bilinear")) {
      invalid("--image-size and --interpolation need a resize, to sizes that the model or --dim fixes; input {} is {}",
              display(name_), type_.text());
    }
    if (request_.resize != "none" && !is_fixed)
      invalid("--resize needs a size to resize to, and input {} is {}; fix it with --dim", display(name_),
              type_.text());
    if (port_.is_ambiguous) {
      invalid("input {} is {}, so its channels could be first or last; leave out --image and give a tensor",
              display(name_), type_.text());
    }
  }

  [[nodiscard]] Dim side(size_t axis) const {
    const bool is_frame_height = request_.format == "nv12" && axis == 0;
    const auto stored = [&](int64_t size) { return is_frame_height ? size * 3 / 2 : size; };
    if (request_.resize == "none") {
      const Dim& own = axis == 0 ? port_.height : port_.width;
      if (is_frame_height && (!own.is_static() || own.value() % 2 != 0))
        invalid("--image nv12 without a resize needs a fixed, even height; input {} is {}", display(name_),
                type_.text());
      return is_frame_height ? stored(own.value()) : own;
    }
    if (!request_.size.empty()) return stored(request_.size[axis]);
    const Ints& bounds = axis == 0 ? request_.rows : request_.columns;
    const int64_t least = request_.format == "nv12" ? stored(2) : 1;
    const Interval range =
        bounds.empty() ? Interval{least, kNoBound} : Interval{std::max(bounds[0], least), std::max(bounds[1], least)};
    return Dim::symbol(axis == 0 ? kImageRows : kImageColumns, range);
  }

  [[nodiscard]] Val planes() const {
    Shape shape{side(0), side(1)};
    if (request_.format == "rgb" || request_.format == "bgr") shape.emplace_back(3);
    const Val pixels = recorder_.builder.input(name_, {DType::u8, shape});
    if (request_.format == "nv12") {
      begin("nv12", "to RGB, by BT.601 with limited range");
      return nv12_to_rgb(pixels);
    }
    begin("cast", "u8 to f32");
    // Cast after the transpose, so that the copy that the cast makes is already planar.
    return cast(pixels.rank() == 2 ? unsqueeze(pixels, 0) : transpose(pixels, {2, 0, 1}), DType::f32);
  }

  [[nodiscard]] Val gray(Val x) const {
    begin("color", "to gray, by BT.601");
    const int64_t red = request_.format == "bgr" ? 2 : 0;
    return bytes_of(0.299 * slice(x, 0, red, 1) + 0.587 * slice(x, 0, 1, 1) + 0.114 * slice(x, 0, 2 - red, 1));
  }

  [[nodiscard]] Val in_color_order(Val x) const {
    const std::string own = request_.format == "nv12" ? "rgb" : request_.format;
    if (own == request_.color) return x;
    begin("color", own + " to " + request_.color);
    return own == "gray" ? broadcast(x, {3, x.dim(1), x.dim(2)}) : reverse(x, 0);
  }

  [[nodiscard]] Val normalized(Val x) const {
    const auto of_channel = [&](const std::vector<double>& given, int64_t channel, double usual) {
      if (given.size() > 1 && std::ssize(given) != port_.channels)
        invalid("--image-mean and --image-std take 1 or {} numbers", port_.channels);
      return given.empty() ? usual : given[channel % std::ssize(given)];
    };
    std::vector<double> factors;
    std::vector<double> shifts;
    for (int64_t channel = 0; channel < port_.channels; ++channel) {
      const double deviation = of_channel(request_.deviation, channel, 1);
      factors.push_back(request_.range / kWhite / deviation);
      shifts.push_back(-of_channel(request_.mean, channel, 0) / deviation);
    }
    begin("normalize", fmt::format("(pixel / 255 * {:g} - mean) / std", request_.range));
    const auto by_channel = [&](const std::vector<double>& values) {
      return recorder_.builder.constant(Tensor::of_reals(DType::f32, {port_.channels, 1, 1}, values));
    };
    return x * by_channel(factors) + by_channel(shifts);
  }

  [[nodiscard]] Val in_element_type(Val x, bool is_real) const {
    if (type_.dtype == DType::f32) return x;
    if (is_real && !is_float(type_.dtype)) {
      const std::optional<Grid> grid = input_grid(core_, port_.index);
      if (!grid)
        invalid(
            "input {} is {} and has no scale, so it takes pixels as they are; leave out --image-mean, --image-std "
            "and --image-range",
            display(name_), name_of(type_.dtype));
      return quantized(x, *grid, type_.dtype, name_, recorder_);
    }
    const bool is_shifted = type_.dtype == DType::i8;
    begin("cast", fmt::format("f32 to {}{}", name_of(type_.dtype), is_shifted ? ", less 128" : ""));
    return cast(is_real ? x : bytes_of(x) - (is_shifted ? 128 : 0), type_.dtype);
  }

  const Module& core_;
  ImageRequest request_;
  const Recorder& recorder_;
  ImagePort port_;
  const std::string& name_;
  const Type& type_;
};

}  // namespace

ImagePort image_port(const Module& core, const std::string& wanted) {
  const size_t chosen = wanted.empty() ? 0 : index_of(wanted, core.input_names, "--image-input");
  std::vector<ImagePort> ports;
  std::vector<std::string> listed;
  for (size_t i = 0; i < core.input_names.size(); ++i) {
    if (!wanted.empty() && i != chosen) continue;
    const Type& type = core.program->inputs[i].type;
    listed.push_back(display(core.input_names[i]) + ": " + type.text());
    if (const std::optional<ImagePort> port = as_image(type, i)) ports.push_back(*port);
  }
  // A mask beside an image, as DETR has, is [1, height, width].
  const auto has_batch = [&](const ImagePort& port) { return core.program->inputs[port.index].type.rank() == 4; };
  if (std::ranges::any_of(ports, has_batch)) std::erase_if(ports, std::not_fn(has_batch));
  if (ports.empty()) invalid("expected an image input of 1 or 3 channels, first or last; found {}", join(listed));
  if (ports.size() > 1) invalid("several inputs may be images ({}); name one with --image-input", join(listed));
  return ports[0];
}

PreparedImage prepare_image(const Module& core, const ImageRequest& request, const Recorder& recorder) {
  return ImageStages(core, request, recorder).run();
}

}  // namespace ingot::route

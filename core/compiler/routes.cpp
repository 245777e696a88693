#include "core/compiler/routes.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/labels.h"
#include "core/compiler/samples.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"

namespace ingot::compiler {
namespace {

std::vector<double> read_anchors(const std::string& path) {
  const Tensor anchors = read_tensor(path);
  if (anchors.rank() < 2 || anchors.shape().back() != 4 || anchors.count() == 0)
    invalid("{}: expected anchors as [n, 4], found {}", path, describe(anchors));
  return anchors.reals();
}

/// Means and deviations are published both for pixels up to 1 and for pixels up to 255, and are easily mixed up.
void refuse_mixed_scales(const route::ImageRequest& image) {
  constexpr double kLargeRange = 16;
  const auto is_beyond = [&](double number) { return std::abs(number) > image.range; };
  const auto is_far_beyond = [&](double number) { return number > kLargeRange * image.range; };
  const auto is_fraction = [](double number) { return number > 0 && number < 1; };
  const bool is_mean_beyond = std::ranges::any_of(image.mean, is_beyond);
  if (is_mean_beyond || std::ranges::any_of(image.deviation, is_far_beyond)) {
    invalid("{} {:g} does not fit pixels from 0 to {:g}; if it is for pixels up to 255, give --image-range 255",
            is_mean_beyond ? "--image-mean" : "--image-std",
            fmt::join(is_mean_beyond ? image.mean : image.deviation, ","), image.range);
  }
  if (image.range >= kLargeRange && !image.mean.empty() && std::ranges::all_of(image.mean, is_fraction)) {
    invalid("--image-mean {:g} is for pixels from 0 to 1, and --image-range makes them 0 to {:g}; leave that out",
            fmt::join(image.mean, ","), image.range);
  }
}

/// The route in a compiled model's contract, with the `given` fields of `asked` in place of its own.
route::Request over_contract(const InputFile& file, const route::Request& asked, const std::set<std::string>& given) {
  const std::optional<std::string> place = file.frontend->contract_file(file.path);
  if (!place) return asked;
  const Contract contract = parse_contract(*place, MappedFile(*place).bytes());
  route::Request request = stored_request(file.path, contract);
  const auto replace = [&](const char* name, auto& stored, const auto& wanted) {
    if (given.contains(name)) stored = wanted;
  };
  route::Request::for_each_field(replace, request, asked);
  for (const std::string& name : contract.route.softmax_outputs) {
    if (request.softmax && (request.score_output.empty() || name == request.score_output))
      route::refuse_second_softmax(name);
  }
  return request;
}

}  // namespace

route::Request route_request(const InputFile& file, const Options& options, const Registry& registry) {
  const RouteOptions& asked = options.route;
  route::Request request = asked.request;
  if (!asked.labels_file.empty()) request.labels = read_labels(asked.labels_file);
  if (!asked.anchors_file.empty()) request.boxes.anchors = read_anchors(asked.anchors_file);
  std::set<std::string> given = asked.given;
  for (const std::string& name : route::differing_fields(request, {})) given.insert(name);
  if (file.is_compiled_model()) request = over_contract(file, request, given);

  route::ImageRequest& image = request.image;
  if (given.contains("image-range") && image.range == 1 && image.mean.empty() && image.deviation.empty()) {
    // A request holds only what differs from the defaults, and this says that the default is meant.
    image.mean = {0};
    if (image.format.empty()) image.format = "rgb";
  }
  request = route::completed(request);
  if (given.contains("image-range") || given.contains("image-mean") || given.contains("image-std"))
    refuse_mixed_scales(image);
  if (image.format.empty()) {
    const bool is_lossy_compile = is_lossy(registry.target(options.target).info(), options.precision);
    if (asked.needs_scaling_used && sample_places(file.path, options.samples, is_lossy_compile).empty())
      invalid("--image-mean and --image-std need --image or --calibrate");
    image = {};
    return request;
  }
  for (const auto& [name, bounds] : options.model.import.dims) {
    if (name == route::kImageRows) image.rows = {bounds.min, bounds.max};
    if (name == route::kImageColumns) image.columns = {bounds.min, bounds.max};
  }
  return route::completed(request);
}

route::Request stored_request(const std::string& path, const Contract& contract) {
  return in_context(path, [&] { return route::completed(contract.route.request); });
}

void require_same_route(const InputFile& file, const Contract& contract, const Options& options,
                        const Registry& registry) {
  const route::Request own = stored_request(file.path, contract);
  if (options.route.infer_only) {
    if (own != route::Request())
      invalid("{} has its stages compiled in; compile it with --infer-only to leave them out", file.path);
    return;
  }
  route::Request asked = route_request(file, options, registry);
  if (asked == route::Request()) return;
  asked.image.rows = own.image.rows;
  asked.image.columns = own.image.columns;
  if (const Strings fields = route::differing_fields(own, asked); !fields.empty())
    invalid("{} was compiled with another route, which differs in {}; compile it again with these settings", file.path,
            enumerated(fields, "and"));
}

Tensor read_pixels(const std::string& path, const route::ImageRequest& request) {
  if (request.format.empty())
    invalid("expected a .npy or .pb file, found an image; the model takes one when it is compiled with --image rgb");
  if (request.format == "nv12") invalid("the route takes NV12 frames, as .npy; this is an image file");
  const Tensor pixels = decode_image(path, request.format == "gray" ? 1 : 3);
  const Ints& shape = pixels.shape();
  if (request.format == "gray") return pixels.reshaped({shape[0], shape[1]});
  return request.format == "rgb" ? pixels : pixels.strided(shape, Ints{shape[1] * 3, 3, -1}, 2);
}

}  // namespace ingot::compiler

#include "cli/routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "cli/file_kind.h"
#include "cli/flags.h"
#include "cli/labels.h"
#include "cli/samples.h"
#include "cli/tosa_file.h"
#include "core/base/tensor_file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/image_file.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

using Stages = std::vector<route::Stage>;

Json all_fields(const route::Request& request) {
  Json fields;
  route::Request::for_each_field(request, [&](const char* name, const auto& value) { fields[name] = value; });
  return fields;
}

std::vector<double> read_anchors(const std::string& path) {
  const Tensor anchors = read_tensor(path);
  if (anchors.rank() < 2 || anchors.shape().back() != 4 || anchors.count() == 0)
    invalid("{}: expected anchors as [n, 4], found {}", path, describe(anchors));
  return anchors.reals();
}

bool is_set(const BuildFlags& flags, const char* name) {
  return std::ranges::count(flags.settings, name, &Setting::name) > 0;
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

/// A TOSA graph has no softmax to be seen, so its contract tells which outputs are one.
Strings softmax_outputs(const Module& core) {
  Strings names;
  for (size_t i = 0; i < core.output_names.size(); ++i) {
    if (route::is_softmax(*core.program->outputs[i])) names.push_back(core.output_names[i]);
  }
  return names;
}

void refuse_second_softmax(const route::Request& request, const Json& contract) {
  const Json::json_pointer place("/route/needs/softmax_outputs");
  if (!request.softmax || !contract.contains(place)) return;
  for (const Json& name : contract[place]) {
    if (name.is_string() && (request.score_output.empty() || name == request.score_output))
      route::refuse_second_softmax(name);
  }
}

/// The route in a TOSA file's contract, with the fields that the flags set.
route::Request over_contract(const route::Request& given, const BuildFlags& flags) {
  const Json contract = contract_beside(flags.path);
  Json fields = all_fields(in_context(flags.path, [&] { return request_in(contract); }));
  const Json changes = all_fields(given);
  for (const Setting& setting : flags.settings) {
    if (changes.contains(setting.name)) fields[setting.name] = changes[setting.name];
  }
  route::Request request;
  route::Request::for_each_field(request, [&](const char* name, auto& value) { fields[name].get_to(value); });
  refuse_second_softmax(request, contract);
  return request;
}

/// Removes the route's transpose of a port that the graph's own layout undoes.
bool cancels(Stages& stages, const tosa::Port& port, const Ints& undone) {
  return std::erase_if(
             stages, [&](const route::Stage& stage) { return stage.tensor == port.name && stage.perm == undone; }) > 0;
}

/// In the order of an input's.
Stages port_stages(Stages& routed, const std::vector<tosa::Port>& ports, bool are_inputs) {
  Stages stages;
  for (const tosa::Port& port : ports) {
    const Ints perm = are_inputs || port.perm.empty() ? port.perm : inverse(port.perm);
    if (!perm.empty() && !cancels(routed, port, inverse(perm)))
      stages.push_back({"transpose", port.name, "by " + ingot::to_text(perm)});
  }
  for (const tosa::Port& port : ports) {
    if (port.shape.size() != port.physical_shape.size())
      stages.push_back({"reshape", port.name, "to " + ingot::to_text(are_inputs ? port.physical_shape : port.shape)});
  }
  for (const tosa::Port& port : ports) {
    if (port.scale)
      stages.push_back({are_inputs ? "quantize" : "dequantize", port.name,
                        fmt::format("scale {:g}, zero point {}", *port.scale, port.zero_point)});
  }
  for (const tosa::Port& port : ports) {
    if (port.scale || port.dtype == port.physical_dtype) continue;
    stages.push_back({"cast", port.name,
                      fmt::format("{} to {}", name_of(are_inputs ? port.dtype : port.physical_dtype),
                                  name_of(are_inputs ? port.physical_dtype : port.dtype))});
  }
  return stages;
}

Json kernels_of(const Stages& stages) {
  Strings kernels;
  for (const route::Stage& stage : stages) kernels.push_back(stage.kernel);
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
  return kernels;
}

Json needs_of(const Json& ports) {
  Json needs = Json::array();
  for (const Json& port : ports) {
    Json need = port["physical"];
    const Json shape = need["shape"];
    const auto counts_channels = [&](size_t axis) {
      return shape.size() == 4 && (shape[axis] == 1 || shape[axis] == 3);
    };
    if (need.value("perm", Ints()) == Ints{0, 2, 3, 1} || (counts_channels(3) && !counts_channels(1))) {
      need["layout"] = "nhwc";
    } else if (counts_channels(1)) {
      need["layout"] = "nchw";
    }
    need.erase("perm");
    need.erase("offset");
    needs.push_back(need);
  }
  return needs;
}

Json topology_of(const Json& contract) {
  Json logical = Json::array();
  Json physical = Json::array();
  int64_t total = 0;
  for (const Json& port : contract["outputs"]) {
    const Json& stored = port["physical"];
    logical.push_back({{"name", port["name"]}, {"physical", stored["name"]}});
    physical.push_back({{"name", stored["name"]}, {"dtype", stored["dtype"]}, {"shape", stored["shape"]}});
    if (!stored.contains("offset")) continue;
    logical.back()["offset"] = stored["offset"];
    total += element_count(stored["shape"].get<Ints>());
    physical = Json::array({{{"name", stored["name"]}, {"dtype", stored["dtype"]}, {"shape", Ints{total}}}});
  }
  return {{"kind", is_packed(contract) ? "packed" : "split"}, {"logical", logical}, {"physical", physical}};
}

Json stage_entry(const route::Stage& stage, const char* when, const cpu::Plan* plan) {
  Json entry{{"when", when}, {"kernel", stage.kernel}, {"tensor", stage.tensor}, {"detail", stage.detail}};
  if (plan == nullptr) return entry;
  Ints steps;
  for (int64_t index = 0; index < std::ssize(plan->instructions); ++index) {
    if (std::ranges::count(plan->instructions[index].sources, stage.source()) > 0) steps.push_back(index);
  }
  entry["instructions"] = steps;
  return entry;
}

}  // namespace

route::Request route_request(const BuildFlags& flags) {
  route::Request request = flags.route.request;
  if (!flags.route.labels.empty()) request.labels = read_labels(flags.route.labels);
  if (!flags.route.anchors.empty()) request.boxes.anchors = read_anchors(flags.route.anchors);
  if (kind_of(flags.path) == FileKind::tosa) request = over_contract(request, flags);
  route::ImageRequest& image = request.image;
  if (is_set(flags, "image-range") && image.range == 1 && image.mean.empty() && image.deviation.empty()) {
    // A request holds only what differs from the defaults, and this says that the default is meant.
    image.mean = {0};
    if (image.format.empty()) image.format = "rgb";
  }
  request = route::completed(request);
  if (is_set(flags, "image-range") || is_set(flags, "image-mean") || is_set(flags, "image-std"))
    refuse_mixed_scales(image);
  if (image.format.empty() && image != route::ImageRequest()) {
    const bool is_typed = flags.is_on_command_line("image-mean") || flags.is_on_command_line("image-std");
    if (is_typed && flags.target_flags.samples.calibrate.empty() && default_sample_places(flags).empty())
      invalid("--image-mean and --image-std need --image or --calibrate");
    image = {};
  }

  if (image.format.empty()) return request;
  for (const auto& [name, bounds] : import_options({.dims = flags.model.dims}).dims) {
    if (name == route::kImageRows) image.rows = {bounds.min, bounds.max};
    if (name == route::kImageColumns) image.columns = {bounds.min, bounds.max};
  }
  return route::completed(request);
}

Json request_to_json(const route::Request& request) {
  const Json usual = all_fields({});
  const Json all = all_fields(request);
  Json fields = Json::object();
  for (const auto& [name, value] : all.items()) {
    if (value != usual[name]) fields[name] = value;
  }
  return fields;
}

route::Request request_in(const Json& contract) {
  const Json::json_pointer place("/route/request");
  route::Request request;
  if (!contract.contains(place)) return request;
  try {
    Json fields = contract[place];
    route::Request::for_each_field(request, [&](const char* name, auto& value) {
      if (fields.contains(name)) fields[name].get_to(value);
      fields.erase(name);
    });
    if (!fields.empty())
      unsupported("its route has the setting {}, which this Ingot does not know", display(fields.begin().key()));
  } catch (const Json::exception&) {
    invalid("the route in its contract is damaged");
  }
  return route::completed(request);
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

void add_port_stages(route::Routed& routed, const tosa::Ports& ports, bool is_packed) {
  const Stages before = port_stages(routed.before, ports.inputs, true);
  routed.before.insert(routed.before.end(), before.begin(), before.end());
  Stages after = port_stages(routed.after, ports.outputs, false);
  // A scale is the same for every element, so the layout may be undone first.
  std::stable_partition(after.begin(), after.end(),
                        [](const route::Stage& stage) { return stage.kernel == "reshape"; });
  if (is_packed)
    after.insert(after.begin(), {"unpack", route::kPackedName, fmt::format("into {} outputs", ports.outputs.size())});
  routed.after.insert(routed.after.begin(), after.begin(), after.end());
}

void describe_route(Json& contract, const RouteFacts& facts) {
  const Json request = request_to_json(facts.request);
  Strings configured;
  for (const auto& [name, value] : request.items()) configured.push_back(name);
  const Json topology = topology_of(contract);
  Json& route = contract["route"];
  route["needs"].update({{"inputs", needs_of(facts.core_inputs)}, {"outputs", needs_of(facts.core_outputs)}});
  const Strings softmaxes = softmax_outputs(facts.routed.core ? *facts.routed.core : facts.routed.module);
  if (is_tosa(facts.flags.target) && !softmaxes.empty()) route["needs"]["softmax_outputs"] = softmaxes;
  route["capabilities"].update({{"stages", facts.flags.target.empty()    ? "no target"
                                           : is_tosa(facts.flags.target) ? "applied by the caller"
                                                                         : "compiled in"},
                                {"dynamic_shapes", !is_tosa(facts.flags.target)},
                                {"configured", configured}});
  route["selection"].update(
      {{"infer_only", facts.infer_only}, {"inputs", Json::object()}, {"outputs", Json::object()}});
  route["output_topology"] = topology;
  route["pre_kernels"] = kernels_of(facts.routed.before);
  route["post_kernels"] = kernels_of(facts.routed.after);
  route["stages"] = Json::array();
  for (const Stages* stages : {&facts.routed.before, &facts.routed.after}) {
    const bool is_before = stages == &facts.routed.before;
    for (const route::Stage& stage : *stages) {
      route["selection"][is_before ? "inputs" : "outputs"][stage.tensor].push_back(stage.kernel);
      route["stages"].push_back(stage_entry(stage, is_before ? "before" : "after", facts.plan));
    }
  }
  route["request"] = facts.infer_only ? Json::object() : request;
}

void mark_packed(Json& outputs) {
  int64_t offset = 0;
  for (Json& port : outputs) {
    port["physical"].update({{"name", route::kPackedName}, {"offset", offset}});
    offset += element_count(port["physical"]["shape"].get<Ints>());
  }
}

std::vector<Tensor> unpack_outputs(const Tensor& packed, const Json& outputs) {
  std::vector<Tensor> tensors;
  try {
    for (const Json& port : outputs) {
      const auto shape = port.at("physical").at("shape").get<Ints>();
      const auto offset = port.at("physical").at("offset").get<int64_t>();
      if (offset < 0 || offset > packed.count() - element_count(shape))
        invalid("its contract has an output outside the packed tensor");
      tensors.push_back(packed.strided(shape, dense_strides(shape), offset));
    }
  } catch (const Json::exception&) {
    invalid("its contract is damaged");
  }
  return tensors;
}

bool is_packed(const Json& contract) { return contract.contains(Json::json_pointer("/outputs/0/physical/offset")); }

}  // namespace ingot::cli

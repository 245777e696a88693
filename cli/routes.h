// Routes, as flags ask for them and as contracts describe them.
#pragma once

#include "cli/commands.h"
#include "cli/contract.h"
#include "core/route/route.h"
#include "core/tosa/port.h"

namespace ingot::cli {

/// Reads the files that the flags name. For a TOSA file, the flags change the route that its contract has.
route::Request route_request(const BuildFlags& flags);

/// Only the fields that differ from their defaults.
Json request_to_json(const route::Request& request);
route::Request request_in(const Json& contract);

/// Decodes an image into the pixels that `request` takes.
Tensor read_pixels(const std::string& path, const route::ImageRequest& request);

/// Joins the route's stages with those between a model's tensors and a TOSA graph's.
void add_port_stages(route::Routed& routed, const tosa::Ports& ports, bool is_packed);

struct RouteFacts {
  const BuildFlags& flags;
  const route::Request& request;
  const route::Routed& routed;
  bool infer_only;
  /// The ports of the compiled core, as a contract lists them.
  Json core_inputs, core_outputs;
  /// Null unless the stages are compiled in.
  const cpu::Plan* plan = nullptr;
};
/// Completes "route". The contract's own inputs and outputs must be final.
void describe_route(Json& contract, const RouteFacts& facts);

/// Says in each output's physical form where it starts in the packed tensor.
void mark_packed(Json& outputs);
/// The logical outputs of a run that gave them packed.
std::vector<Tensor> unpack_outputs(const Tensor& packed, const Json& outputs);
bool is_packed(const Json& contract);

}  // namespace ingot::cli

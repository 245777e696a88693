// From the options to the route that they ask for.
#pragma once

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// Reads the files that the options name. For a compiled model, the options change the route that its contract has.
route::Request route_request(const InputFile& file, const Options& options, const Registry& registry);

/// The route that an artifact was compiled with.
route::Request stored_request(const std::string& path, const Contract& contract);
/// Refuses a route that the options ask for, where the artifact has another compiled in.
void require_same_route(const InputFile& file, const Contract& contract, const Options& options,
                        const Registry& registry);

/// Decodes an image into the pixels that `request` takes.
Tensor read_pixels(const std::string& path, const route::ImageRequest& request);

}  // namespace ingot::compiler

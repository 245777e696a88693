#pragma once

#include <string_view>
#include <vector>

namespace ingot::gguf {

class Network;

struct Architecture {
  /// Builds the model from the network's blocks.
  void (*assemble)(Network& net);
  /// Metadata keys, without the architecture's prefix, that `assemble` applies and other architectures do not.
  std::vector<std::string_view> own_keys = {};
  /// Keys that would change this architecture's results and are not applied, although they are harmless in others.
  std::vector<std::string_view> refused_keys = {};
};

/// By the value of `general.architecture`. Refuses an unknown one.
Architecture architecture_named(std::string_view name);

}  // namespace ingot::gguf

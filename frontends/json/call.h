#pragma once

#include "frontends/json/scope.h"

namespace ingot::json {

/// One node of the file, with its operands resolved.
struct Call {
  const Item& node;
  const Scope& scope;
  /// The full name, as in "layers.3.norm". It is the prefix of a layer's weights.
  std::string name;
  Vals in;

  [[nodiscard]] int64_t integer(std::string_view key, int64_t fallback) const {
    const Item* given = node.find(key);
    return given != nullptr ? scope.integer(*given) : fallback;
  }
  [[nodiscard]] double real(std::string_view key, double fallback) const {
    const Item* given = node.find(key);
    return given != nullptr ? scope.real(*given) : fallback;
  }
};

/// The keys that every node may have, followed by `others`.
Names node_keys(const Names& others);

/// Emits an op of the IR. The caller has read its `regions`.
Vals emit_op(const OpDef& op, const Call& call, Regions regions);

/// A block that Ingot has built in. Its keys and weights are named as PyTorch's module names them.
struct Layer {
  std::string name;
  Names keys;
  Val (*build)(const Call&);
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
};
const std::vector<Layer>& layers();

void require_operands(const Call& call, size_t least, size_t most);

}  // namespace ingot::json

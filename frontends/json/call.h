#pragma once

#include "frontends/json/scope.h"

namespace ingot::json {

/// One node of the file, with its operands found.
struct Call {
  const Item& node;
  const Scope& scope;
  /// In full, as in "layers.3.norm". A layer's weights are named under it.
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

/// What every node may have, and `others`.
Names node_keys(const Names& others);

/// An op of the IR. `regions` are read already.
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

// Which activations have 16 bits. Overrides name nodes, and a width goes with a tensor wherever it is only moved.
#pragma once

#include "backends/tosa/roles.h"

namespace ingot::tosa {

class Widths {
 public:
  /// The two ends of each state get one width.
  Widths(const Module& module, const Roles& roles, const Settings& settings);

  /// i8 or i16.
  [[nodiscard]] DType of(const Value* value) const;

 private:
  /// The operands whose stored integers the node passes on.
  [[nodiscard]] std::span<const Value* const> kept_operands(const Node& node) const;
  void widen_with_sources(const Value* value);
  /// After its last product, a detector adds anchors to small offsets. Eight bits would move its boxes by whole pixels.
  void widen_positions(const Module& module);
  void spread(const Graph& graph);

  const Roles& roles_;
  bool widens_all_;
  std::unordered_set<const Value*> wide_;
};

}  // namespace ingot::tosa

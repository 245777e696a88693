// The quantizer's settings, for all nodes and for single ones.
#pragma once

#include <optional>

#include "core/ir/module.h"
#include "core/quant/statistics.h"

namespace ingot::quant {

/// Settings for the source nodes and inputs whose names match `pattern`, in which * stands for any text.
struct Override {
  std::string pattern;
  std::optional<RangeMethod> method = {};
  std::optional<Range> range = {};
  std::optional<int> weight_bits = {};
  /// Keeps the result wider than 8 bits where its readers allow that. On the CPU, the node stays float.
  bool precise = false;
  /// The result has 16 bits; and so have the operands.
  bool widens_result = false, widens_operands = false;
  /// In firmware, the node runs on the CPU.
  bool is_on_host = false;

  /// Each setting as NODE=CHOICE.
  [[nodiscard]] std::vector<std::string> texts() const;
};

struct Options {
  /// Nothing leaves the choice to the search, which starts from the minimum and the maximum.
  std::optional<RangeMethod> method = {};
  double percentile = 99.99;
  int weight_bits = 8;
  bool equalize = true, smooth = true, correct_bias = true, adapt_rounding = true, search = true;
  std::vector<Override> overrides = {};

  /// All matching overrides, merged. Later ones win.
  [[nodiscard]] Override override_for(const Sources& names) const;
  [[nodiscard]] Override override_for(const Node* node) const;
  /// Those of its producer, or of the input that it is.
  [[nodiscard]] Override override_for(const Module& module, const Value* value) const;
  /// Refuses an override that matches no node and no input, nor one of `more`.
  void check_overrides(const Module& module, const Sources& more = {}) const;
};

/// The names by which an override reaches this value.
Sources names_of(const Module& module, const Value* value);

}  // namespace ingot::quant

#include "core/compiler/options.h"

#include <algorithm>

namespace ingot::compiler {

Strings names_of(const std::vector<Precision>& precisions) {
  Strings names;
  for (const Precision precision : precisions) names.emplace_back(name_of(precision));
  return names;
}

PassOptions PassChoices::resolved() const {
  PassOptions options{.fusion = fusion};
  for (const auto& [name, is_on] : switches) {
    if (!is_on) options.disabled.insert(name);
  }
  // The pass runs all the same, so that the contract says which fusions were missed.
  if (options.disabled.erase("fuse") > 0) options.fusion = Fusion::none;
  return options;
}

bool QuantizerChoices::is_default() const {
  return !ranges && !percentile && overrides.empty() && !no_equalize && !no_smooth && !no_bias_correction &&
         !no_adaptive_rounding && !no_search && !measures_nodes;
}

quant::Options QuantizerChoices::resolved() const {
  quant::Options options{.equalize = !no_equalize,
                         .smooth = !no_smooth,
                         .correct_bias = !no_bias_correction,
                         .adapt_rounding = !no_adaptive_rounding,
                         .search = !no_search,
                         .overrides = overrides};
  options.method = percentile ? quant::RangeMethod::percentile : ranges;
  options.percentile = percentile.value_or(options.percentile);
  return options;
}

std::string TargetSettings::get(const std::string& name, const std::string& fallback) const {
  const auto found = values.find(name);
  return found == values.end() || found->second.empty() ? fallback : found->second.back();
}

bool TargetSettings::has(const std::string& name, const std::string& value) const {
  const auto found = values.find(name);
  return found != values.end() && std::ranges::count(found->second, value) > 0;
}

}  // namespace ingot::compiler

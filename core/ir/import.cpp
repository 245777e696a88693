#include "core/ir/import.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {

void SymbolTable::fix(const std::string& name, int64_t size) {
  if (const auto bound = options_->dims.find(name);
      bound != options_->dims.end() && (size < bound->second.min || size > bound->second.max)) {
    invalid("{} is {}, outside --dim {}={}..{}", name, size, name, bound->second.min, bound->second.max);
  }
  symbols_.try_emplace(name, size);
}

Dim SymbolTable::of_input(const std::string& name, bool is_first_axis) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  if (const auto bound = options_->dims.find(name); bound != options_->dims.end())
    return symbols_[name] = Dim::symbol(name, bound->second);
  const Interval bounds = options_->static_shapes ? Interval{1, 1} : is_first_axis ? kDefaultBatch : kDefaultLength;
  const std::string choice =
      options_->static_shapes ? "it is fixed at 1" : fmt::format("it may be {}..{}", bounds.min, bounds.max);
  warnings.push_back(
      {"unbound-dimension", fmt::format("the dimension {} has no bound, so {}", display(name), choice),
       fmt::format("set it with --dim {}={}", display(name), options_->static_shapes ? "N" : "N or MIN..MAX")});
  return symbols_[name] = Dim::symbol(name, bounds);
}

Dim SymbolTable::of_data(Interval bounds, bool is_default, const std::string& place) {
  std::string name = fmt::format("size{}", data_symbols_.size());
  while (symbols_.contains(name)) name += '_';
  if (const auto bound = options_->dims.find(name); bound != options_->dims.end()) {
    bounds.max = bound->second.max;
  } else if (is_default) {
    warnings.push_back(
        {"unbound-dimension",
         fmt::format("the size {} of {} depends on data, and may be {} at most", name, place, bounds.max),
         fmt::format("change that with --dim {}=0..MAX", name)});
  }
  bounds.max = std::max(bounds.max, bounds.min + 1);  // equal bounds would make it a number, which cannot be set
  data_symbols_.emplace(name, data_symbols_.size());
  return symbols_[name] = Dim::symbol(name, bounds);
}

bool SymbolTable::depends_on_data_after(const Dim& dim, size_t count) const {
  return std::ranges::any_of(dim.symbols(), [&](const Atom* symbol) {
    const auto found = data_symbols_.find(symbol->name);
    return found != data_symbols_.end() && found->second >= count;
  });
}

void SymbolTable::check_all_used() const {
  std::vector<std::string> names;
  for (const auto& [name, symbol] : symbols_) names.push_back(display(name));
  for (const auto& [name, bounds] : options_->dims) {
    if (symbols_.contains(name)) continue;
    invalid("--dim {}: the model has no such dimension; it has {}", display(name),
            names.empty() ? "none that is symbolic" : join(names));
  }
}

}  // namespace ingot

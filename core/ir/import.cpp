#include "core/ir/import.h"

#include <algorithm>

#include "core/ir/symbols.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {

namespace {

std::string bounds_text(Interval bounds) {
  if (bounds.min == bounds.max) return std::to_string(bounds.min);
  return bounds == kAnySize
             ? "?"
             : fmt::format("{}..{}", bounds.min, bounds.max == kNoBound ? "" : std::to_string(bounds.max));
}

bool is_batch(const DeclaredInput& input, size_t axis) { return axis == 0 && input.shape.size() > 1; }

/// "--input-shape x=1x3xNxN"
std::string shape_flag(const DeclaredInput& input) {
  Strings sizes;
  for (const int64_t size : input.shape)
    sizes.push_back(size >= 0 ? std::to_string(size) : is_batch(input, sizes.size()) ? "1" : "N");
  return fmt::format("--input-shape {}={}", display(input.name), join(sizes, "x"));
}

}  // namespace

ShapeBounds exactly(const Ints& shape) {
  ShapeBounds bounds;
  for (const int64_t size : shape) bounds.push_back({size, size});
  return bounds;
}

std::string to_text(const ShapeBounds& shape) {
  Strings sizes;
  std::ranges::transform(shape, std::back_inserter(sizes), bounds_text);
  return fmt::format("[{}]", join(sizes));
}

void SymbolTable::learn(const std::string& name, Interval bounds) {
  if (bounds == kAnySize) return;
  if (const auto flag = options_->dims.find(name);
      flag != options_->dims.end() && (bounds.min < flag->second.min || bounds.max > flag->second.max)) {
    invalid("{} is {}, outside --dim {}={}..{}", name, bounds_text(bounds), name, flag->second.min, flag->second.max);
  }
  symbols_.try_emplace(name, Dim::symbol(name, bounds));
}

std::optional<Dim> SymbolTable::chosen(const std::string& name) {
  if (open_.contains(name)) return std::nullopt;
  if (const auto flag = options_->dims.find(name); flag != options_->dims.end())
    symbols_.try_emplace(name, Dim::symbol(name, flag->second));
  const auto known = symbols_.find(name);
  return known == symbols_.end() ? std::nullopt : std::optional(known->second);
}

Dim SymbolTable::static_size(const std::string& name, const DeclaredInput& input, size_t axis) {
  if (default_batches_.contains(name)) return 1;
  const Ints sample = options_->sample_shape ? options_->sample_shape(input).value_or(Ints()) : Ints();
  // An array of the input's own rank holds rows, to be cut into batches. One of a higher rank holds whole inputs.
  const int64_t place = static_cast<int64_t>(axis) + std::ssize(sample) - std::ssize(input.shape);
  if (place >= (is_batch(input, axis) ? 1 : 0)) return sample[place];
  if (!is_batch(input, axis)) {
    throw Error(Status::invalid, fmt::format("its axis {} has no fixed size, and the target needs one; give {} with a "
                                             "number for each N, or --dim {}=N, or "
                                             "samples of one size",
                                             axis, shape_flag(input), display(name)))
        .needing_inputs();
  }
  default_batches_.insert(name);
  warnings.push_back({"unbound-dimension",
                      fmt::format("the dimension {} has no bound, so it is fixed at 1", display(name)),
                      fmt::format("set it with --dim {}=N", display(name))});
  return 1;
}

Dim SymbolTable::choose(const std::string& name, const DeclaredInput& input, size_t axis,
                        std::optional<Interval> given) {
  const auto alias = [&](Interval bounds) {
    return Dim::symbol(fmt::format("{}{}{}.{}", name, kAliasMark, input.name, axis), bounds);
  };
  if (const std::optional<Dim> known = chosen(name))
    return given && given != kAnySize && given != known->bounds() ? alias(*given) : *known;
  const bool is_first = open_.insert(name).second;
  const Dim size = options_->static_shapes ? static_size(name, input, axis) : Dim::symbol(name, kAnySize);
  symbols_.try_emplace(name, size);
  return is_first || !has_aliases_ || size.is_static() ? size : alias(kAnySize);
}

Dim SymbolTable::of_input(const std::string& name, const DeclaredInput& input, size_t axis,
                          std::optional<Interval> given) {
  Dim size = choose(name, input, axis, given);
  if (options_->static_shapes && !size.is_static()) {
    unsupported("its axis {} is {}, and the target needs a fixed size; fix it with --dim {}=N", axis,
                bounds_text(size.bounds()), display(name));
  }
  if (!is_alias(size)) {
    input_sizes_.push_back(fmt::format("{} is {}, on axis {} of input {}", display(name),
                                       size.is_static() ? size.text() : "not fixed", axis, display(input.name)));
  }
  return size;
}

std::string SymbolTable::input_sizes_text() const {
  constexpr size_t kMostListed = 8;
  const Strings listed(input_sizes_.begin(), input_sizes_.begin() + std::min(input_sizes_.size(), kMostListed));
  return listed.empty() ? "" : fmt::format(" ({})", join(listed, "; "));
}

Dim SymbolTable::of_data(Interval bounds) {
  std::string name = fmt::format("size{}", data_symbols_.size());
  while (symbols_.contains(name)) name += '_';
  if (const auto bound = options_->dims.find(name); bound != options_->dims.end()) {
    bounds.max = bound->second.max;
    if (bounds.min <= -kNoBound) bounds.min = -bounds.max;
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

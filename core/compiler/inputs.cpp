#include "core/compiler/inputs.h"

#include <algorithm>
#include <random>

#include "core/eval/value_ranges.h"
#include "core/ir/symbols.h"
#include "core/support/fail.h"

namespace ingot::compiler {
namespace {

constexpr int64_t kMadeUpRows = 480, kMadeUpColumns = 640;

/// Floats are noise. Integers are ones, which are valid as indices and as masks.
Tensor made_up_tensor(DType dtype, const Ints& shape, const Range& range) {
  Tensor tensor(dtype, shape);
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set_real(i, std::clamp(is_float(dtype) ? normal(random) : 1, range.low, range.high));
  return tensor;
}

PortEntry input_entry(const Contract& contract, const std::string& name) {
  const auto found = std::ranges::find(contract.inputs, name, &PortEntry::name);
  return found != contract.inputs.end() ? *found : PortEntry();
}

/// The inputs that `given` lacks. `fixed` gets the sizes of the others.
std::vector<PortGroup> missing_inputs(const NamedTensors& given, const Signature& signature, SizeChoice& fixed) {
  std::vector<PortGroup> missing;
  auto next_unnamed = given.begin();
  for (const PortGroup& group : group_ports(signature.input_names())) {
    auto found = std::ranges::find(given, group.name, &NamedTensor::name);
    if (found == given.end()) {
      found = std::ranges::find(next_unnamed, given.end(), "", &NamedTensor::name);
      next_unnamed = found == given.end() ? found : found + 1;
    }
    if (found == given.end()) {
      missing.push_back(group);
      continue;
    }
    const std::vector<Signature::Axis>& axes = signature.inputs[group.first].shape;
    for (int64_t axis = 0; group.container.is_tensor() && axis < std::min(found->tensor.rank(), std::ssize(axes));
         ++axis) {
      if (!axes[axis].symbol.empty()) fixed[axes[axis].symbol] = found->tensor.shape()[axis];
    }
  }
  return missing;
}

SizeChoice wished_sizes(const Signature& signature, const SizeChoice& fixed) {
  SizeChoice wished = fixed;
  for (const Signature::Input& input : signature.inputs) {
    for (const Signature::Axis& axis : input.shape) {
      if (axis.symbol.empty()) continue;
      const auto is_namesake = [&](const auto& entry) {
        return declared_name(entry.first) == declared_name(axis.symbol);
      };
      const auto namesake = std::ranges::find_if(fixed, is_namesake);
      wished.emplace(axis.symbol, namesake == fixed.end()
                                      ? made_up_size(signature, axis)
                                      : std::clamp(namesake->second, axis.bounds.min, axis.bounds.max));
    }
  }
  return wished;
}

NamedTensor made_up_input(const PortGroup& group, const Signature::Input& input, const SizeChoice& sizes,
                          const Contract& contract) {
  if (!group.container.is_tensor()) return {group.name, {}, Contents()};
  Ints shape;
  for (const Signature::Axis& axis : input.shape)
    shape.push_back(axis.symbol.empty() ? axis.bounds.min : sizes.at(axis.symbol));
  const Range range = input_entry(contract, input.name).calibrated_range.value_or(range_of(input.dtype));
  return {input.name, made_up_tensor(input.dtype, shape, range)};
}

bool accepts(Program& program, const Tensors& inputs) {
  try {
    program.run(inputs, {});
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::invalid) throw;
    return false;
  }
}

}  // namespace

int64_t made_up_size(const Signature& signature, const Signature::Axis& axis) {
  const auto is_namesake = [&](const Signature::Axis& other) {
    return declared_name(other.symbol) == declared_name(axis.symbol);
  };
  const auto has_it = [&](const Signature::Input& input) { return std::ranges::any_of(input.shape, is_namesake); };
  const auto is_batch_of = [&](const Signature::Input& input) {
    return input.shape.size() > 1 && is_namesake(input.shape[0]);
  };
  int64_t wish = axis.bounds.min;
  if (axis.bounds.max >= kNoBound || std::ranges::any_of(signature.inputs, has_it))
    wish = std::ranges::any_of(signature.inputs, is_batch_of) ? 1 : AssumedSizes::kLength;
  if (axis.symbol == route::kImageRows) wish = kMadeUpRows;
  if (axis.symbol == route::kImageColumns) wish = kMadeUpColumns;
  return std::max(std::min(wish, axis.bounds.max), axis.bounds.min);
}

Tensors with_made_up_inputs(const NamedTensors& given, Program& program, const Contract& contract) {
  const Signature signature = program.signature();
  SizeChoice fixed;
  const std::vector<PortGroup> missing = missing_inputs(given, signature, fixed);
  const std::vector<SizeChoice> choices = program.valid_sizes(wished_sizes(signature, fixed), fixed);
  for (auto sizes = choices.begin();; ++sizes) {
    NamedTensors all = given;
    for (const PortGroup& group : missing)
      all.push_back(made_up_input(group, signature.inputs[group.first], *sizes, contract));
    Tensors inputs = signature.match(all);
    if (sizes + 1 == choices.end() || accepts(program, inputs)) return inputs;
  }
}

void refuse_collapsing(const Tensor& tensor, const std::string& name, const Contract& contract) {
  constexpr int64_t kEnoughElements = 16;
  const PortEntry entry = input_entry(contract, name);
  if (!entry.calibrated_range || !entry.least_span || !is_float(tensor.dtype()) || tensor.count() < kEnoughElements)
    return;
  const Range seen = range_of(tensor);
  if (!(seen.high > seen.low) || seen.high - seen.low >= *entry.least_span) return;
  invalid(
      "input {} spans only {:.4g}..{:.4g}, which is next to nothing of {:.4g}..{:.4g}, the range that it was "
      "calibrated for; scale it as the samples were, or calibrate on samples like it",
      display(name), seen.low, seen.high, entry.calibrated_range->low, entry.calibrated_range->high);
}

}  // namespace ingot::compiler

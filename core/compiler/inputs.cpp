#include "core/compiler/inputs.h"

#include <algorithm>
#include <random>

#include "core/eval/value_ranges.h"
#include "core/support/fail.h"

namespace ingot::compiler {
namespace {

/// A made-up input's dynamic first axis is 1, and its others this, as far as their bounds allow.
constexpr int64_t kMadeUpLength = 128;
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

}  // namespace

int64_t made_up_size(const Signature& signature, const Signature::Axis& axis) {
  int64_t wish = axis.bounds.min;
  for (const Signature::Input& input : signature.inputs) {
    if (std::ranges::count(input.shape, axis.symbol, &Signature::Axis::symbol) > 0)
      wish = input.shape[0].symbol == axis.symbol && input.shape.size() > 1 ? 1 : kMadeUpLength;
  }
  if (axis.symbol == route::kImageRows) wish = kMadeUpRows;
  if (axis.symbol == route::kImageColumns) wish = kMadeUpColumns;
  return std::max(std::min(wish, axis.bounds.max), axis.bounds.min);
}

void make_up_missing(NamedTensors& given, const Signature& signature, const Contract& contract) {
  auto next_unnamed = given.begin();
  std::map<std::string, int64_t> sizes;
  std::vector<const Signature::Input*> missing;
  for (const Signature::Input& input : signature.inputs) {
    auto found = std::ranges::find(given, input.name, &NamedTensor::name);
    if (found == given.end()) {
      found = std::ranges::find(next_unnamed, given.end(), "", &NamedTensor::name);
      next_unnamed = found == given.end() ? found : found + 1;
    }
    if (found == given.end()) {
      missing.push_back(&input);
      continue;
    }
    for (int64_t axis = 0; axis < std::min(found->tensor.rank(), std::ssize(input.shape)); ++axis)
      sizes[input.shape[axis].symbol] = found->tensor.shape()[axis];
  }
  for (const Signature::Input* input : missing) {
    Ints shape;
    for (const Signature::Axis& axis : input->shape) {
      shape.push_back(axis.symbol.empty() ? axis.bounds.min
                                          : sizes.emplace(axis.symbol, made_up_size(signature, axis)).first->second);
    }
    const Range range = input_entry(contract, input->name).calibrated_range.value_or(range_of(input->dtype));
    given.push_back({input->name, made_up_tensor(input->dtype, shape, range)});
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

#include "core/base/named_tensors.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot {
namespace {

std::string listed(const std::vector<PortGroup>& groups) {
  std::string text;
  for (const PortGroup& group : groups) text.append(text.empty() ? "" : ", ").append(group.name);
  return groups.empty() ? "none" : text;
}

Tensors tensors_for(Container container, const NamedTensor* given, DType dtype) {
  if (given == nullptr) return to_ports(container, {}, dtype);
  if (container.is_tensor()) return {given->plain()};
  if (!given->contents && container.is_sequence)
    throw Error(Status::invalid, "expected a sequence as an ONNX .pb file, found " + describe(given->tensor));
  return to_ports(container, given->contents.value_or(Contents{true, {given->tensor}}), dtype);
}

}  // namespace

const Tensor& NamedTensor::plain() const {
  if (contents) throw Error(Status::invalid, "expected a tensor, found a sequence or an optional");
  return tensor;
}

Tensors match_inputs(const NamedTensors& given, const std::vector<std::string>& names,
                     const std::vector<DType>& dtypes) {
  const std::vector<PortGroup> groups = group_ports(names);
  std::vector<const NamedTensor*> slots(groups.size());
  for (const NamedTensor& input : given) {
    if (input.name.empty()) continue;
    const size_t index = std::ranges::find(groups, input.name, &PortGroup::name) - groups.begin();
    if (index == groups.size())
      throw Error(Status::invalid, "no input is named " + input.name + "; the inputs are: " + listed(groups));
    if (slots[index] != nullptr) throw Error(Status::invalid, "input " + input.name + " is given twice");
    slots[index] = &input;
  }
  for (const NamedTensor& input : given) {
    if (!input.name.empty()) continue;
    const auto gap = std::ranges::find(slots, nullptr);
    if (gap == slots.end())
      throw Error(Status::invalid, "too many inputs are given; the inputs are: " + listed(groups));
    *gap = &input;
  }
  Tensors tensors;
  for (size_t i = 0; i < groups.size(); ++i) {
    const PortGroup& group = groups[i];
    if (slots[i] == nullptr && !group.container.is_optional)
      throw Error(Status::invalid, "input " + group.name + " is missing; give it with --input " + group.name + "=FILE");
    const Tensors own = in_context("input " + group.name, [&] {
      return tensors_for(group.container, slots[i], dtypes[group.first + group.count - 1]);
    });
    tensors.insert(tensors.end(), own.begin(), own.end());
  }
  return tensors;
}

}  // namespace ingot

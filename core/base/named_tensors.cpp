#include "core/base/named_tensors.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot {
namespace {

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return names.empty() ? "none" : text;
}

}  // namespace

Tensors match_inputs(const NamedTensors& given, const std::vector<std::string>& names) {
  std::vector<const Tensor*> slots(names.size());
  for (const NamedTensor& input : given) {
    if (input.name.empty()) continue;
    const size_t index = std::ranges::find(names, input.name) - names.begin();
    if (index == names.size())
      throw Error(Status::invalid, "no input is named " + input.name + "; the inputs are: " + listed(names));
    if (slots[index] != nullptr) throw Error(Status::invalid, "input " + input.name + " is given twice");
    slots[index] = &input.tensor;
  }
  for (const NamedTensor& input : given) {
    if (!input.name.empty()) continue;
    const auto gap = std::ranges::find(slots, nullptr);
    if (gap == slots.end()) throw Error(Status::invalid, "too many inputs are given; the inputs are: " + listed(names));
    *gap = &input.tensor;
  }
  Tensors tensors;
  for (size_t i = 0; i < names.size(); ++i) {
    if (slots[i] == nullptr)
      throw Error(Status::invalid, "input " + names[i] + " is missing; give it with --input " + names[i] + "=FILE");
    tensors.push_back(*slots[i]);
  }
  return tensors;
}

}  // namespace ingot

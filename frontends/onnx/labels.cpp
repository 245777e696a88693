#include "frontends/onnx/labels.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot::onnx_import {

Item string_constant(Builder& builder, const StringTensor& strings) {
  const int64_t count = std::ssize(strings.texts);
  if (count == 0 || element_count(strings.shape) != count)
    unsupported("string tensors are not supported, except as class labels");
  return {builder.constant(Tensor::of_integers(DType::i64, strings.shape, axis_range(0, count))),
          OutputLabels{strings.texts}};
}

std::shared_ptr<const OutputLabels> strings_passed_on(const NodeDef& node, const Items& inputs) {
  constexpr std::string_view kMovers[] = {"ArrayFeatureExtractor",
                                          "Cast",
                                          "Flatten",
                                          "Gather",
                                          "GatherElements",
                                          "Identity",
                                          "Reshape",
                                          "Slice",
                                          "Squeeze",
                                          "Transpose",
                                          "Unsqueeze"};
  const auto count = std::ranges::count_if(inputs, &Item::holds_strings);
  if (count == 0) return nullptr;
  if (count > 1 || !inputs[0].holds_strings() || std::ranges::count(kMovers, node.op_type) == 0)
    unsupported("string tensors are not supported, except as class labels that go to an output");
  return inputs[0].labels;
}

}  // namespace ingot::onnx_import

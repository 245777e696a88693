// Strings that are class labels. A tensor of them is one of indices, and the texts go into the contract.
#pragma once

#include "frontends/onnx/item.h"
#include "frontends/onnx/model.h"

namespace ingot::onnx_import {

/// ONNX's code for the element type.
inline constexpr int64_t kStringType = 8;

Item string_constant(Builder& builder, const StringTensor& strings);

/// The labels of the node's result, if it only picks or moves the strings of its first input. Refuses any other use.
std::shared_ptr<const OutputLabels> strings_passed_on(const NodeDef& node, const Items& inputs);

}  // namespace ingot::onnx_import

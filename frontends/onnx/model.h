// An ONNX file as plain structs, so that only model.cpp needs protobuf's headers.
#pragma once

#include <map>
#include <optional>

#include "core/base/containers.h"
#include "core/ir/module.h"

namespace ingot::onnx_import {

class ExternalData;
struct GraphDef;

/// Validates the tensor only when called, so that an unused tensor cannot fail the import.
using LazyBinding = std::function<BindingPtr()>;

/// A single value is a list of one. A tensor of strings is in `strings` too, with its shape in `ints`.
struct AttributeDef {
  Ints ints;
  std::vector<double> reals;
  std::vector<std::string> strings;
  LazyBinding tensor;
  std::shared_ptr<const GraphDef> graph;
  /// Inside a function: the name of the caller's attribute that this stands for.
  std::string reference;
};
using AttributeDefs = std::map<std::string, AttributeDef, std::less<>>;

struct NodeDef {
  std::string name, domain, op_type, overload;
  std::vector<std::string> inputs, outputs;
  AttributeDefs attributes;
};

struct AxisDef {
  int64_t size = -1;
  std::string name;
};

struct ValueDef {
  std::string name;
  /// Empty for a map, a nested sequence, or no type at all.
  std::optional<Container> container = {};
  /// These two are of the tensors in it.
  int element_type = 0;
  std::optional<std::vector<AxisDef>> shape;
};

struct StringTensor {
  Ints shape;
  std::vector<std::string> texts;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<ValueDef> inputs, outputs;
  std::map<std::string, LazyBinding> initializers;
  /// Those of the initializers that hold strings.
  std::map<std::string, StringTensor> strings;
  /// What the file says of values between its nodes. Only a viewer trusts it.
  std::vector<ValueDef> hints;
};

/// By domain. The default one is "".
using Opsets = std::map<std::string, int64_t>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  AttributeDefs defaults;
};

struct ModelDef {
  GraphDef graph;
  Opsets opsets;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, FunctionDef> functions;
  std::shared_ptr<const ExternalData> external_data;
  std::vector<std::pair<std::string, std::string>> metadata = {};
  /// As in Imported.
  std::map<std::string, std::string> about = {};

  [[nodiscard]] const FunctionDef* function_for(const NodeDef& node) const;
};

/// Exporters write "?" or "None" for unrelated sizes, so each of those gets a symbol of its own.
std::string symbol_name(const ValueDef& input, const AxisDef& def, size_t axis);
/// "f32[batch, 3]". Refuses a type that Ingot does not have.
std::string declared_text(const ValueDef& value);

ModelDef read_model(const std::string& path);

}  // namespace ingot::onnx_import

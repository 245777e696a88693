// One ONNX node, as the function that imports its operator sees it.
#pragma once

#include <set>

#include "core/ir/symbols.h"
#include "core/support/fail.h"
#include "frontends/onnx/item.h"
#include "frontends/onnx/model.h"

namespace ingot::onnx_import {

class Scope;
struct ModelState;

class Call {
 public:
  Call(Scope& scope, const NodeDef& node, Items inputs, int64_t opset_version);

  Builder& builder;
  int64_t opset;

  // ---- Inputs and outputs. An empty name is an omitted one.

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has(size_t index) const {
    return index < inputs_.size() && inputs_[index].kind != Item::Kind::none;
  }
  /// A tensor that must be there.
  Val operator[](size_t index);
  /// A tensor that must be there, with this rank.
  Val ranked(size_t index, int64_t rank);
  Val optional(size_t index) { return has(index) ? (*this)[index] : Val(); }
  Item item(size_t index);
  Vals tensors(size_t first = 0);
  [[nodiscard]] size_t output_count() const { return node_.outputs.size(); }
  [[nodiscard]] bool wants(size_t index) const { return index < output_count() && !node_.outputs[index].empty(); }

  // ---- Attributes. Without a default, one must be there.

  const AttributeDef* attribute(std::string_view name);
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name, const char* otherwise = nullptr);
  /// A string that must be one of `choices`; the first is the default.
  std::string choice(std::string_view name, const std::vector<std::string>& choices);
  Ints ints(std::string_view name, Ints otherwise = {});
  DType dtype(std::string_view name, DType otherwise);
  const GraphDef& graph(std::string_view name);
  /// Each is empty if the attribute is absent.
  std::vector<double> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  /// An attribute that is a tensor, or a list of floats or integers; nothing if it is absent.
  std::optional<Tensor> numbers(std::string_view name);

  // ---- Values that decide shapes and axes

  /// A value that must be known when compiling.
  Tensor known(Val value);
  /// The value, if it is known when compiling or can be made so by freezing a few small inputs.
  std::optional<Tensor> try_known(Val value);
  /// An integer list that moved from an attribute to an input in some opset.
  Ints known_ints(size_t index, std::string_view attribute_name = "");
  /// The elements of an integer tensor as sizes. A data-dependent element becomes a new symbol. It is clamped to
  /// `limits` if given, and must otherwise be at least `least`.
  Shape sizes(Val value, std::optional<Interval> limits = {}, int64_t least = 0);
  Dim size(Val value, std::optional<Interval> limits = {});
  /// A new symbol with the value of an integer scalar. Unlike size(), this never freezes an input.
  Dim measured(Val value, Interval bounds = kAnySize);
  /// Stops the run unless every element of a bool tensor is true.
  void require(Val holds, std::string_view message);

  // ---- The rest of the importer

  [[nodiscard]] ModelState& state() const;
  [[nodiscard]] SymbolTable& symbols() const;
  [[nodiscard]] std::string place() const;
  /// Identifies this import of the node. A node in a function gets a new number for each call.
  [[nodiscard]] int64_t serial_number() const;
  [[nodiscard]] bool is_in_loop() const;
  Items import_subgraph(const GraphDef& graph, const Items& arguments);
  /// Imports another operator of the default domain, on other inputs, with this node's attributes.
  Val as_operator(std::string_view op_type, const Vals& inputs);
  /// Refuses attributes and inputs that the importer never read. For operators whose full definition is not known.
  void refuse_unread() const;

 private:
  Scope& scope_;
  const NodeDef& node_;
  Items inputs_;
  std::set<std::string, std::less<>> read_attributes_;
  std::set<size_t> read_inputs_;
};

struct Operator {
  std::string_view name;
  std::function<Items(Call&)> import;
  /// The cases that are not supported, for docs/operators.md.
  std::string_view limits = {};
};
using Operators = std::vector<Operator>;

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;
/// Up to this opset, it is known which operators have changed since kNewestOpset.
inline constexpr int64_t kNewestComparedOpset = 29;
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

const Operator* find_operator(std::string_view domain, std::string_view name);
/// Whether an operator of the default domain may mean something else in `opset` than in kNewestOpset.
bool may_have_changed(std::string_view name, int64_t opset);

// One file each, in ops/.
Operators math_operators();
Operators activation_operators();
Operators shape_operators();
Operators indexing_operators();
Operators reduction_operators();
Operators selection_operators();
Operators matrix_operators();
Operators convolution_operators();
Operators pooling_operators();
Operators normalization_operators();
Operators resize_operators();
Operators sampling_operators();
Operators recurrent_operators();
Operators attention_operators();
Operators signal_operators();
Operators random_operators();
Operators ngram_operators();
Operators quantization_operators();
Operators control_operators();
Operators sequence_operators();
Operators ml_feature_operators();
Operators ml_linear_operators();
Operators ml_tree_operators();
Operators microsoft_fused_operators();
Operators microsoft_quantized_operators();
Operators microsoft_attention_operators();

}  // namespace ingot::onnx_import

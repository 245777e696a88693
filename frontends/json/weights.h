#pragma once

#include "core/json/document.h"
#include "frontends/json/model.h"

namespace ingot::json {

/// A model's weights by name: those in its text, then those in its files.
class Weights {
 public:
  Weights(const Item& root, const ImportOptions& options, const WeightReader& read)
      : root_(root), options_(options), read_(read) {}

  /// The files that were opened.
  Names files;

  /// Null if there is no such weight. `given`, if set, is used instead of the model's own.
  BindingPtr find(const std::string& name, const BindingPtr& given = nullptr);
  BindingPtr at(const std::string& name, const BindingPtr& given = nullptr);

  /// `weight` as `dtype`; a u8 weight is reinterpreted as its bits. Results are cached, so that a weight that is read
  /// twice is stored once.
  BindingPtr as(const BindingPtr& weight, DType dtype);

 private:
  void open();

  const Item& root_;
  const ImportOptions& options_;
  const WeightReader& read_;
  bool is_open_ = false;
  Bindings own_, chosen_;
  std::map<std::pair<BindingPtr, DType>, BindingPtr> retyped_;
  /// Files that the model names but that do not exist. That is allowed if --weights supplies every weight.
  Names absent_files_;
};

Ints nested_shape(const Item& values);
/// Nested lists of numbers, or one flat list, or one number for every element.
Tensor inline_tensor(const Item& values, const Type& type);
/// A number, or "inf", "-inf" or "nan".
std::optional<double> literal_real(const Item& item);

}  // namespace ingot::json

#pragma once

#include <functional>
#include <set>
#include <string>

#include "core/compiler/registry.h"

namespace ingot::compiler {

/// A .npz file, or one in a frontend's format for weights, told apart by content.
Bindings read_weights(const std::string& path, const Registry& registry);

/// The file of --weights: it stands in for the model's own weights of the same names.
class NewWeights {
 public:
  NewWeights(std::string path, Bindings weights) : path_(std::move(path)), weights_(std::move(weights)) {}

  /// For ImportOptions::rebind. `own` is null where the model has no values, and so no type, for that name.
  BindingPtr choose(const std::string& name, const BindingPtr& own);

  /// After the import: refuses a file that gave nothing, or whose tensors the model may have under other names. Warns
  /// of other tensors that nothing took.
  void account(Imported& imported) const;

 private:
  std::string path_;
  Bindings weights_;
  std::set<std::string> asked_;
  /// The name of a float weight that the file left as it was, by its number of elements.
  std::map<int64_t, std::string> kept_;
};

}  // namespace ingot::compiler

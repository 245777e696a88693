// What every frontend takes and gives.
#pragma once

#include <map>
#include <set>

#include "core/ir/module.h"
#include "core/support/warning.h"

namespace ingot {

/// An input's first axis, where nothing bounds it.
inline constexpr Interval kDefaultBatch{1, 32};
/// Its other axes.
inline constexpr Interval kDefaultLength{0, 1024};
/// A size that data decides, where nothing bounds it.
inline constexpr int64_t kDefaultDataSize = 4096;

struct ImportOptions {
  std::map<std::string, Interval> dims;
  std::map<std::string, Ints> input_shapes;
  /// Inputs, or weights that are listed as inputs, to be replaced by these values.
  std::map<std::string, Tensor> constants;
  /// Values to give in place of the model's outputs.
  std::vector<std::string> outputs;
  /// Makes an unbound dimension 1, for targets without dynamic shapes.
  bool static_shapes = false;
  /// How many tokens a language model can hold; 0 for the default.
  int64_t context = 0;
  /// If set, gives the binding to use for each named weight in place of the model's own.
  std::function<BindingPtr(const std::string& name, const BindingPtr& own)> rebind;
  /// The tensors of a run that is to follow at once, by name or else in order. They fix the inputs'
  /// shapes, and an input that decides a shape or an axis is frozen to its tensor.
  std::vector<std::pair<std::string, Tensor>> run_inputs;
  /// Whether an input that is not among them, if there are any, is an error.
  bool run_inputs_are_all = true;
};

struct Imported {
  Module module;
  std::vector<Warning> warnings;
  int64_t source_nodes = 0;
  /// Files that were read beside the model's own: external data, or the other parts of a split file.
  std::vector<std::string> files;
  /// The run's tensors for the inputs that the module still has, and the names of those that were frozen.
  std::vector<std::pair<std::string, Tensor>> run_inputs;
  std::vector<std::string> frozen_inputs;
};

/// Gives each named dimension its one symbol, with the user's bounds or a default.
class SymbolTable {
 public:
  explicit SymbolTable(const ImportOptions& options) : options_(&options) {}

  /// Records that an input has made `name` this size.
  void fix(const std::string& name, int64_t size);
  Dim of_input(const std::string& name, bool is_first_axis);
  /// A new size that is set when the program runs. With `is_default`, nothing justifies the upper bound.
  Dim of_data(Interval bounds, bool is_default, const std::string& place);
  /// How many of_data() has made, and whether `dim` depends on one made after that count.
  [[nodiscard]] size_t data_count() const { return data_symbols_.size(); }
  [[nodiscard]] bool depends_on_data_after(const Dim& dim, size_t count) const;
  /// Refuses a --dim that named nothing.
  void check_all_used() const;

  std::vector<Warning> warnings;

 private:
  const ImportOptions* options_;
  std::map<std::string, Dim> symbols_;
  std::map<std::string, size_t> data_symbols_;
};

}  // namespace ingot

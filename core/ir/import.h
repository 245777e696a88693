// The options and the result that all frontends share.
#pragma once

#include <map>
#include <set>

#include "core/base/named_tensors.h"
#include "core/ir/module.h"
#include "core/support/warning.h"

namespace ingot {

/// The default bounds of an input's first axis.
inline constexpr Interval kDefaultBatch{1, 32};
/// The default bounds of its other axes.
inline constexpr Interval kDefaultLength{0, 1024};
/// The default upper bound of a data-dependent size.
inline constexpr int64_t kDefaultDataSize = 4096;

struct ImportOptions {
  std::map<std::string, Interval> dims;
  std::map<std::string, Ints> input_shapes;
  /// Inputs, or weights that are listed as inputs, to be replaced by these values.
  std::map<std::string, Tensor> constants;
  /// Names of values to return instead of the model's outputs.
  std::vector<std::string> outputs;
  /// Asks for a module without symbolic sizes. A dimension that nothing bounds gets a fixed default, usually 1.
  bool static_shapes = false;
  /// How many tokens a language model can hold; 0 for the default.
  int64_t context = 0;
  /// If set, gives the binding to use for each named weight in place of the model's own.
  std::function<BindingPtr(const std::string& name, const BindingPtr& own)> rebind;
  /// The input tensors, by name or else in order, when the model is imported for one immediate run. They fix the input
  /// shapes. An input that decides a shape or an axis is frozen: replaced by its tensor, as a constant.
  NamedTensors run_inputs;
  /// Whether `run_inputs`, unless it is empty, must cover every input.
  bool run_inputs_are_all = true;
};

struct Imported {
  Module module;
  std::vector<Warning> warnings;
  int64_t source_nodes = 0;
  /// Files that were read beside the model's own: external data, or the other parts of a split file.
  std::vector<std::string> files;
  /// The run's tensors for the inputs that the module still has, and the names of those that were frozen.
  NamedTensors run_inputs;
  std::vector<std::string> frozen_inputs;
};

/// Maps each named dimension to one symbol, with the user's bounds or the default ones.
class SymbolTable {
 public:
  explicit SymbolTable(const ImportOptions& options) : options_(&options) {}

  /// Fixes the dimension `name` at the size that a given input has.
  void fix(const std::string& name, int64_t size);
  Dim of_input(const std::string& name, bool is_first_axis);
  /// A new symbol for a data-dependent size. `is_default` says that the upper bound is a guess, which gives a warning.
  Dim of_data(Interval bounds, bool is_default, const std::string& place);
  /// The number of symbols that of_data() has made, and whether `dim` uses one made after the first `count`.
  [[nodiscard]] size_t data_count() const { return data_symbols_.size(); }
  [[nodiscard]] bool depends_on_data_after(const Dim& dim, size_t count) const;
  /// Refuses a --dim that matches no dimension of the model.
  void check_all_used() const;

  std::vector<Warning> warnings;

 private:
  const ImportOptions* options_;
  std::map<std::string, Dim> symbols_;
  std::map<std::string, size_t> data_symbols_;
};

}  // namespace ingot

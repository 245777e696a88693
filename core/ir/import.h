// The options and the result that all frontends share.
#pragma once

#include <map>
#include <set>

#include "core/base/dimensions.h"
#include "core/base/named_tensors.h"
#include "core/ir/module.h"
#include "core/support/warning.h"

namespace ingot {

inline constexpr Interval kAnySize{0, kNoBound};

/// The bounds of each axis.
using ShapeBounds = std::vector<Interval>;
ShapeBounds exactly(const Ints& shape);
/// "[1, 3, 32..2048]"
std::string to_text(const ShapeBounds& shape);

/// An input, as the model declares it.
struct DeclaredInput {
  std::string name;
  /// Its place among the model's inputs.
  size_t index = 0;
  /// -1 where the size is symbolic.
  Ints shape;
};

struct ImportOptions {
  std::map<std::string, Interval> dims;
  std::map<std::string, ShapeBounds> input_shapes;
  /// Inputs, or weights that are listed as inputs, to be replaced by these values.
  std::map<std::string, Tensor> constants;
  /// Names of values to return instead of the model's outputs.
  std::vector<std::string> outputs;
  /// Asks for a module without symbolic sizes. Those that no option fixes come from the samples, and a batch is else 1.
  bool static_shapes = false;
  /// If set, gives the shape of the array in which the samples hold an input, if there are any.
  std::function<std::optional<Ints>(const DeclaredInput&)> sample_shape;
  /// How many tokens a language model can hold; 0 for the default.
  int64_t context = 0;
  /// Whether a decoder gets the interface of a language model: tokens in, logits out, and the cache inside.
  enum class Text { no, if_possible, yes } text = Text::no;
  /// Each is `auto` or `none` for that; or INPUT=OUTPUT, for a recurrent state to keep inside.
  std::vector<std::string> kept_states;
  /// The type of a language model's keys and values, if the user has chosen it.
  std::optional<DType> cache_type;
  /// If set, gives the binding to use for each named weight in place of the model's own.
  std::function<BindingPtr(const std::string& name, const BindingPtr& own)> rebind;
  /// The input tensors, by name or else in order, when the model is imported for one immediate run. They fix the input
  /// shapes. An input that decides a shape or an axis is frozen: replaced by its tensor, as a constant.
  NamedTensors run_inputs;
  /// Whether `run_inputs`, unless it is empty, must cover every input.
  bool run_inputs_are_all = true;
};

/// What the numbers in an output stand for.
struct OutputLabels {
  /// The texts of which its elements are indices, and the names of the columns along its last axis.
  std::vector<std::string> of_values, of_columns;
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
  /// The model's own notes, in its order.
  std::vector<std::pair<std::string, std::string>> metadata;
  std::map<std::string, OutputLabels> labels;
  /// Who made it and what it is, under the names of ONNX Runtime's ModelMetadata.
  std::map<std::string, std::string> about;
};

/// Gives each named dimension its symbols, with the user's bounds or with none.
class SymbolTable {
 public:
  /// With `has_aliases`, axes that share a name and have no bounds may differ in size.
  explicit SymbolTable(const ImportOptions& options, bool has_aliases = false)
      : options_(&options), has_aliases_(has_aliases) {}

  /// Bounds the dimension `name` as a given input, or its --input-shape, does.
  void learn(const std::string& name, Interval bounds);
  /// The size of an axis that the model calls `name`. `given` is from that input's own tensor or --input-shape.
  Dim of_input(const std::string& name, const DeclaredInput& input, size_t axis, std::optional<Interval> given = {});
  /// The size that --dim or learn() has given the dimension, if either has.
  std::optional<Dim> chosen(const std::string& name);
  /// A new symbol for a data-dependent size. --dim may change its upper bound.
  Dim of_data(Interval bounds);
  /// "(h is 37, on axis 2 of input x; …)", to follow a refusal of sizes. Empty if the model leaves no size open.
  [[nodiscard]] std::string input_sizes_text() const;
  /// The number of symbols that of_data() has made, and whether `dim` uses one made after the first `count`.
  [[nodiscard]] size_t data_count() const { return data_symbols_.size(); }
  [[nodiscard]] bool depends_on_data_after(const Dim& dim, size_t count) const;
  /// Refuses a --dim that matches no dimension of the model.
  void check_all_used() const;

  std::vector<Warning> warnings;

 private:
  Dim static_size(const std::string& name, const DeclaredInput& input, size_t axis);
  Dim choose(const std::string& name, const DeclaredInput& input, size_t axis, std::optional<Interval> given);

  const ImportOptions* options_;
  bool has_aliases_;
  std::map<std::string, Dim> symbols_;
  /// The dimensions that the user has left open, and those of them that are a batch of 1 by default.
  std::set<std::string> open_, default_batches_;
  std::vector<std::string> input_sizes_;
  std::map<std::string, size_t> data_symbols_;
};

}  // namespace ingot

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace ingot {

/// A weight. A large weight that a pass derives from others is computed by each load() and not cached, which keeps the
/// compiler's memory use down.
struct Binding {
  Type type;
  std::function<Tensor()> load;
  /// How many ops one load() evaluates.
  int64_t pending_ops = 0;
  /// If this is another binding transposed by `perm`, that binding. A reader can use it with strides and save the copy.
  std::shared_ptr<const Binding> transposes = nullptr;
  Ints perm = {};

  static std::shared_ptr<const Binding> of(const Tensor& tensor);
};
using BindingPtr = std::shared_ptr<const Binding>;
using Bindings = std::map<std::string, BindingPtr, std::less<>>;

/// `weight` with its elements converted when they are read.
BindingPtr converted(const BindingPtr& weight, DType dtype);

struct Module {
  std::shared_ptr<const Graph> program;
  Bindings bindings;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  /// A language model's tokenizer, which passes hand on and CPU artifacts store.
  std::shared_ptr<const std::string> vocabulary = nullptr;

  /// Null unless `value` is a constant.
  [[nodiscard]] BindingPtr binding_of(const Value* value) const;
};

std::string program_hash(const Module& module);
std::string weights_hash(const Module& module);

}  // namespace ingot

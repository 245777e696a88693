#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace ingot {

/// A weight. Large ones that passes derive from others are computed when read and not kept,
/// so that compiling needs memory for one of them at a time.
struct Binding {
  Type type;
  std::function<Tensor()> load;
  /// How many ops one load() evaluates.
  int64_t pending_ops = 0;
  /// Set where this is a transpose of another binding, which a reader may then walk in place.
  std::shared_ptr<const Binding> transposes = nullptr;
  Ints perm = {};

  static std::shared_ptr<const Binding> of(const Tensor& tensor);
};
using BindingPtr = std::shared_ptr<const Binding>;
using Bindings = std::map<std::string, BindingPtr, std::less<>>;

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

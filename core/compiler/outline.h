// A model as its own file has it, for a viewer. It needs no compile to succeed.
#pragma once

#include "core/compiler/contract.h"
#include "core/compiler/obstacle.h"
#include "core/ir/module.h"

namespace ingot::compiler {

struct Outline {
  struct Value {
    /// The type is empty where it is not known.
    std::string name, type;
    bool is_weight = false;
    /// Null where the elements cannot be read as numbers.
    BindingPtr elements = nullptr;
  };
  struct Node {
    std::string name, op;
    /// Indices of values.
    Ints reads = {}, writes = {};
    Entries<std::string> attributes = {};
  };

  std::vector<Value> values;
  /// A node comes after those that it reads from, and after those of its subgraphs.
  std::vector<Node> nodes;
  Ints inputs, outputs;
  /// What cannot be imported.
  std::vector<Obstacle> obstacles;
  /// The inputs, outputs and notes that the file declares.
  Contract declared;

  /// Returns its index.
  int64_t add(Value value) {
    values.push_back(std::move(value));
    return std::ssize(values) - 1;
  }
};

/// For a format whose operators are the IR's.
Outline outline_of(const Module& module);

/// For a model that cannot be imported.
Contract describe_outline(const std::string& path, const Outline& outline);

/// The least and the greatest element, passing over NaN. Nothing if there is none, or if they cannot be read.
std::optional<Range> range_of(const Outline::Value& value);

}  // namespace ingot::compiler

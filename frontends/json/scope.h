// The names that a node can refer to: numbers, values and weights.
#pragma once

#include "core/json/document.h"
#include "core/ops/ops.h"
#include "frontends/json/sizes.h"
#include "frontends/json/weights.h"

namespace ingot::json {

/// A named number: a size, or else a real.
using Number = std::variant<Dim, double>;

struct Scope {
  Builder& builder;
  Weights& weights;
  const Scope* outer = nullptr;
  /// "layers.3." inside a block. Weights and source nodes are named under it.
  std::string prefix = {};
  std::map<std::string, Number> numbers = {};
  std::map<std::string, Val> values = {};
  /// The previous node's result, which is the operand of a node without "in".
  Val previous = {};

  [[nodiscard]] Scope inner(std::string inner_prefix) const {
    return {builder, weights, this, std::move(inner_prefix)};
  }
  void define(const Item& place, const std::string& name, Val value);

  [[nodiscard]] const Number* find_number(const std::string& name) const;
  [[nodiscard]] Dim named_size(const std::string& name) const;
  [[nodiscard]] Number number(const Item& item) const;
  [[nodiscard]] Dim size(const Item& item) const;
  [[nodiscard]] int64_t integer(const Item& item) const;
  [[nodiscard]] double real(const Item& item) const;
  /// If `length` is not 0, a single number is repeated that many times.
  [[nodiscard]] Shape sizes(const Item& item, size_t length = 0) const;
  [[nodiscard]] Type type(const Item& item) const;

  [[nodiscard]] Val value(const Item& name) const;
  /// Resolves the node's "in" list. Numbers and float weights take the type of the other operands.
  [[nodiscard]] Vals operands(const Item& node) const;
  /// Looks a weight up by its full name. A float weight is converted to `dtype` if that is a float type, or else to
  /// f32.
  [[nodiscard]] Val weight(const std::string& name, DType dtype) const;

 private:
  [[nodiscard]] Val find_value(const std::string& name) const;
};

}  // namespace ingot::json

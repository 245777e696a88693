// Questions about the symbols in a size.
#pragma once

#include <set>

#include "core/base/dimensions.h"
#include "core/ir/graph.h"

namespace ingot {

/// Whether it depends on a symbol that has no bound.
bool is_unbounded(const Dim& dim);
bool is_unbounded(const Shape& shape);

/// The upper bound for a new symbol that is at most `dim`. It has no bound if `dim` has none, and is safe to add to.
int64_t inherited_bound(const Dim& dim);

/// Whether `dim` is unbounded, and would lie within `range` if its symbols had modest bounds.
bool is_usually_within(const Dim& dim, Interval range);

/// `dim` with each symbol replaced by what `replacement` gives for it.
Dim substituted(const Dim& dim, const std::function<Dim(const Atom& symbol)>& replacement);

/// The name that the model declares for a symbol, which may be an alias.
std::string declared_name(const std::string& symbol);
bool is_alias(const Dim& dim);

/// Stands in for the upper bounds that sizes do not have, in estimates of work and memory.
class AssumedSizes {
 public:
  /// The length of made-up inputs.
  static constexpr int64_t kLength = 128;

  /// An unbounded batch of `program` is taken to be 1, and any other unbounded symbol `length`.
  explicit AssumedSizes(const Graph& program, int64_t length = kLength);

  [[nodiscard]] int64_t of(const Atom& symbol) const;
  /// The upper bound of a size that has one. Never negative.
  [[nodiscard]] int64_t of(const Dim& dim) const;

 private:
  std::set<std::string> batches_;
  int64_t length_;
};

}  // namespace ingot

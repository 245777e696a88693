#pragma once

#include "frontends/json/call.h"

namespace ingot::json {

/// Emits lists of nodes: ops, layers, and the model's own blocks.
class NodeReader {
 public:
  /// `blocks` may be null.
  explicit NodeReader(const Item* blocks);

  void read(const Item& nodes, Scope& scope);
  [[nodiscard]] int64_t count() const { return count_; }

  /// Every value outside of regions, by its full name.
  std::map<std::string, Val> named;

 private:
  void read_node(const Item& node, Scope& scope);
  Vals repeated(const Item& times, Call call);
  Vals dispatch(const Call& call);
  Vals expand(const Item& block, const Call& call);
  Regions read_regions(const Call& call);

  const Item* blocks_;
  std::vector<const Item*> open_blocks_;
  int open_regions_ = 0;
  int64_t count_ = 0, steps_ = 0;
};

}  // namespace ingot::json

#include "frontends/onnx/ops/ml_forest.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "core/ops/forest.h"

namespace ingot::onnx_import {
namespace {

template <class Row>
Tensor table_of(const std::vector<Row>& rows) {
  Tensor table(DType::i32, {std::ssize(rows), sizeof(Row) / sizeof(int32_t)});
  std::memcpy(table.mutable_data<char>(), rows.data(), table.byte_size());
  return table;
}

/// Adds children before their parents, and reverses the order at the end.
class ForestBuilder {
 public:
  ForestBuilder(const SourceTrees& source, DType dtype, Aggregate aggregate)
      : source_(source), dtype_(dtype), aggregate_(aggregate) {}

  Forest run() {
    std::vector<Ints> orders;
    Ints first_targets;
    for (const int64_t root : source_.roots) {
      const Interval targets = targets_of(orders.emplace_back(children_first(root)));
      first_targets.push_back(targets.min);
      width_ = std::max(width_, targets.max - targets.min + 1);
    }
    if (!adds()) width_ = source_.targets;
    std::vector<Tree> trees;
    for (size_t tree = 0; tree < orders.size(); ++tree) {
      const int64_t first = std::min(first_targets[tree], source_.targets - width_);
      for (const int64_t index : orders[tree]) added_[index] = add(source_.nodes[index], first);
      trees.push_back(
          {added_[orders[tree].back()], static_cast<int32_t>(adds() ? first : width_ * static_cast<int64_t>(tree))});
    }
    const auto reversed = [&](int32_t index) { return static_cast<int32_t>(nodes_.size() - 1 - index); };
    for (Tree& tree : trees) tree.root = reversed(tree.root);
    for (TreeNode& node : nodes_) {
      if (node.feature != TreeNode::kLeaf)
        node = {node.feature, reversed(node.at_most), reversed(node.otherwise), node.takes_nan};
    }
    std::ranges::reverse(nodes_);
    std::ranges::reverse(thresholds_);
    return {Tensor::of_reals(dtype_, {std::ssize(nodes_)}, thresholds_), table_of(nodes_), table_of(trees),
            Tensor::of_reals(dtype_, {std::ssize(leaves_) / width_, width_}, leaves_),
            adds() ? source_.targets : width_ * std::ssize(trees)};
  }

 private:
  /// Otherwise each tree gets columns of its own, to be reduced later.
  [[nodiscard]] bool adds() const { return aggregate_ == Aggregate::sum || aggregate_ == Aggregate::average; }

  /// The nodes under `root`, each once, without recursion.
  Ints children_first(int64_t root) {
    ++visit_;
    Ints order;
    for (Ints pending{root}; !pending.empty();) {
      const int64_t index = pending.back();
      if (index < 0 || index >= std::ssize(source_.nodes)) invalid("a tree names a node that is not there");
      const SourceNode& node = source_.nodes[index];
      if (std::abs(marks_[index]) == visit_) {
        if (marks_[index] < 0) order.push_back(index);
        marks_[index] = visit_;
        pending.pop_back();
        continue;
      }
      marks_[index] = -visit_;
      if (node.split == Split::leaf) continue;
      for (const int64_t child : {node.if_true, node.if_false}) {
        if (child >= 0 && child < std::ssize(marks_) && marks_[child] == -visit_) invalid("a tree has a cycle");
        pending.push_back(child);
      }
    }
    constexpr int64_t kMaxNodes = 1 << 26;
    if ((total_ += std::ssize(order)) > kMaxNodes) unsupported("its trees are past the limit of {} nodes", kMaxNodes);
    return order;
  }

  [[nodiscard]] Interval targets_of(const Ints& tree) const {
    Interval targets{source_.targets - 1, 0};
    for (const int64_t index : tree) {
      for (const auto& [target, weight] : source_.nodes[index].votes) {
        if (target < 0 || target >= source_.targets)
          invalid("a leaf has the target {}, of {}", target, source_.targets);
        targets = {std::min(targets.min, target), std::max(targets.max, target)};
      }
    }
    return targets;
  }

  int32_t append(TreeNode node, double threshold) {
    nodes_.push_back(node);
    thresholds_.push_back(threshold);
    return static_cast<int32_t>(nodes_.size() - 1);
  }

  int32_t add_leaf(const SourceNode& node, int64_t first_target) {
    std::vector<double> row(width_, adds() ? 0 : aggregate_ == Aggregate::min ? INFINITY : -INFINITY);
    for (const auto& [target, weight] : node.votes) {
      double& value = row[target - first_target];
      value = adds()                         ? value + weight
              : aggregate_ == Aggregate::min ? std::min(value, weight)
                                             : std::max(value, weight);
    }
    // The leaves of a classifier's grown trees are mostly alike.
    const std::string key(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(double));
    const auto [known, is_new] = leaf_rows_.try_emplace(key, leaf_rows_.size());
    if (is_new) leaves_.insert(leaves_.end(), row.begin(), row.end());
    return append({TreeNode::kLeaf, known->second, 0, 0}, 0);
  }

  /// The largest number of the input's type that is below `value`, or NaN if there is none.
  [[nodiscard]] double just_below(double value) const {
    if (value == -INFINITY) return NAN;
    return dtype_ == DType::f64 ? std::nextafter(value, -INFINITY)
                                : std::nextafter(static_cast<float>(value), -INFINITY);
  }

  int32_t add(const SourceNode& node, int64_t first_target) {
    if (node.split == Split::leaf) return add_leaf(node, first_target);
    int32_t yes = added_[node.if_true];
    int32_t no = added_[node.if_false];
    const int32_t if_nan = node.is_nan_true || node.split == Split::unequal ? yes : no;
    const auto compare = [&](double threshold, int32_t at_most, int32_t otherwise, bool takes_nan) {
      return append({static_cast<int32_t>(node.feature), at_most, otherwise, takes_nan ? 1 : 0}, threshold);
    };
    if (node.split <= Split::above && std::isnan(node.values[0])) return compare(NAN, if_nan, no, true);
    if (node.split == Split::at_most) return compare(node.values[0], yes, no, if_nan == yes);
    if (node.split == Split::below) return compare(just_below(node.values[0]), yes, no, if_nan == yes);
    if (node.split == Split::at_least) return compare(just_below(node.values[0]), no, yes, if_nan == no);
    if (node.split == Split::above) return compare(node.values[0], no, yes, if_nan == no);
    if (node.split == Split::unequal) std::swap(yes, no);
    // A binary search among the members, each of which takes two comparisons. A NaN is above them all.
    std::vector<double> members = node.values;
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    const std::function<int32_t(std::span<const double>)> search = [&](std::span<const double> some) {
      if (some.empty()) return no;
      const size_t middle = some.size() / 2;
      const int32_t lower = compare(just_below(some[middle]), search(some.first(middle)), yes, false);
      return compare(some[middle], lower, search(some.subspan(middle + 1)), false);
    };
    return if_nan == no ? search(members) : compare(INFINITY, search(members), if_nan, false);
  }

  const SourceTrees& source_;
  DType dtype_;
  Aggregate aggregate_;
  /// Minus `visit_` while a node's children are being listed, and `visit_` after that.
  Ints marks_ = Ints(source_.nodes.size());
  int64_t visit_ = 0, total_ = 0;
  int64_t width_ = 1;
  std::vector<int32_t> added_ = std::vector<int32_t>(source_.nodes.size());
  std::vector<TreeNode> nodes_;
  std::vector<double> thresholds_, leaves_;
  std::unordered_map<std::string, int32_t> leaf_rows_;
};

}  // namespace

Val aggregated_trees(Val x, const SourceTrees& trees, Aggregate aggregate) {
  constexpr int64_t kMaxTargets = 1 << 16;
  if (trees.roots.empty()) invalid("it has no trees");
  if (trees.targets < 1 || trees.targets > kMaxTargets)
    invalid("it has {} targets, and may have 1 to {}", trees.targets, kMaxTargets);
  int64_t features = 0;
  for (const SourceNode& node : trees.nodes) {
    if (node.split == Split::leaf) continue;
    if (node.feature < 0 || node.feature >= kNoBound) invalid("a node has the feature {}", node.feature);
    features = std::max(features, node.feature + 1);
  }
  x.builder().require_at_most(features, x.dim(1), "the number of features that the trees read");
  const Val sums =
      forest(x.dim(1).is_static() ? x : slice(x, 1, 0, features), ForestBuilder(trees, x.dtype(), aggregate).run());
  if (aggregate == Aggregate::sum) return sums;
  if (aggregate == Aggregate::average) return sums / static_cast<double>(trees.roots.size());
  const Val by_tree = reshape(sums, {x.dim(0), std::ssize(trees.roots), trees.targets});
  const Val extreme = squeeze(reduce(aggregate == Aggregate::min ? op::reduce_min : op::reduce_max, by_tree, {1}), 1);
  // A target that no leaf names is 0.
  return select(equal(extreme, aggregate == Aggregate::min ? INFINITY : -INFINITY), 0, extreme);
}

}  // namespace ingot::onnx_import

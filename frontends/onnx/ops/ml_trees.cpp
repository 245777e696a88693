// The three operators for ensembles of trees: their attributes, and what they make of the sums.
#include <algorithm>
#include <cmath>

#include "core/support/text.h"
#include "frontends/onnx/ops/ml_forest.h"
#include "frontends/onnx/ops/ml_scores.h"

namespace ingot::onnx_import {
namespace {

/// The type that the trees compare and add in.
DType tree_dtype(Call& c) { return c[0].dtype() == DType::f64 ? DType::f64 : DType::f32; }

/// An attribute of floats, which may instead be a tensor under a longer name.
std::vector<double> reals_or_tensor(Call& c, const std::string& name) {
  const std::optional<Tensor> tensor = c.numbers(name + "_as_tensor");
  const std::vector<double> listed = c.reals(name);
  return tensor ? Tensor::of_reals(tree_dtype(c), {tensor->count()}, tensor->reals()).reals() : listed;
}

template <class Column>
Column column_of(Column values, size_t count, std::string_view name) {
  if (values.size() != count) invalid("expected {} {}, found {}", count, name, values.size());
  return values;
}

Split split_named(const std::string& name) {
  constexpr std::string_view kNames[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  const auto* const found = std::ranges::find(kNames, name);
  if (found == std::end(kNames) || name == "BRANCH_MEMBER") invalid("a node has the mode {}", display(name));
  return static_cast<Split>(found - kNames);
}

/// Of the two older operators, whose nodes go by the numbers of their tree and within it. `votes` is "class" or
/// "target".
SourceTrees trees_by_ids(Call& c, const std::string& votes, int64_t targets) {
  const Ints trees = c.ints("nodes_treeids");
  const auto column = [&](const std::string& name, size_t count) { return column_of(c.ints(name), count, name); };
  const Ints ids = column("nodes_nodeids", trees.size());
  const Ints features = column("nodes_featureids", trees.size());
  const Ints if_true = column("nodes_truenodeids", trees.size());
  const Ints if_false = column("nodes_falsenodeids", trees.size());
  const Ints is_nan_true = column_of(c.ints("nodes_missing_value_tracks_true", Ints(trees.size())), trees.size(),
                                     "flags for missing values");
  const std::vector<std::string> modes = column_of(c.texts("nodes_modes"), trees.size(), "nodes_modes");
  const std::vector<double> values = column_of(reals_or_tensor(c, "nodes_values"), trees.size(), "nodes_values");
  for (const char* name : {"nodes_hitrates", "nodes_hitrates_as_tensor"}) c.attribute(name);

  std::vector<std::tuple<int64_t, int64_t, int64_t>> sorted;
  for (int64_t i = 0; i < std::ssize(trees); ++i) sorted.emplace_back(trees[i], ids[i], i);
  std::ranges::sort(sorted);
  const auto index_of = [&](int64_t tree, int64_t id) {
    const auto found = std::ranges::lower_bound(sorted, std::tuple(tree, id, int64_t{0}));
    if (found == sorted.end() || std::get<0>(*found) != tree || std::get<1>(*found) != id)
      invalid("tree {} has no node {}", tree, id);
    return std::get<2>(*found);
  };
  SourceTrees result{std::vector<SourceNode>(trees.size()), {}, targets};
  std::set<int64_t> started;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (started.insert(trees[i]).second) result.roots.push_back(i);
    if (index_of(trees[i], ids[i]) != i) invalid("tree {} has two nodes numbered {}", trees[i], ids[i]);
    if (const Split split = split_named(modes[i]); split != Split::leaf)
      result.nodes[i] = {split,
                         features[i],
                         {values[i]},
                         index_of(trees[i], if_true[i]),
                         index_of(trees[i], if_false[i]),
                         is_nan_true[i] != 0};
  }
  const Ints voters = c.ints(votes + "_treeids");
  const Ints leaves = column(votes + "_nodeids", voters.size());
  const Ints voted = column(votes + "_ids", voters.size());
  const std::vector<double> weights = column_of(reals_or_tensor(c, votes + "_weights"), voters.size(), "weights");
  for (size_t i = 0; i < voters.size(); ++i) {
    if (SourceNode& node = result.nodes[index_of(voters[i], leaves[i])]; node.split == Split::leaf)
      node.votes.emplace_back(voted[i], weights[i]);
  }
  return result;
}

Val plus_base_values(Val sums, const std::vector<double>& base) {
  if (base.empty()) return sums;
  if (sums.dim(1) != std::ssize(base)) invalid("expected {} base_values, found {}", sums.dim(1).text(), base.size());
  return sums + sums.builder().constant(Tensor::of_reals(sums.dtype(), {std::ssize(base)}, base));
}

Val tree_regressor(Call& c) {
  const std::vector<std::string> names{"AVERAGE", "SUM", "MIN", "MAX"};
  const std::string name = c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Val sums = aggregated_trees(feature_rows(c, tree_dtype(c)), trees_by_ids(c, "target", c.integer("n_targets")),
                                    static_cast<Aggregate>(std::ranges::find(names, name) - names.begin()));
  return transformed(cast(plus_base_values(sums, reals_or_tensor(c, "base_values")), DType::f32), post_transform(c));
}

Items tree_classifier(Call& c) {
  const Classes classes(c, "classlabels_int64s");
  const Transform transform = post_transform(c);
  const Ints voted = c.ints("class_ids");
  std::vector<double> base = reals_or_tensor(c, "base_values");
  // Converters write a binary model's one score, which is the second class's, under the first.
  const bool has_one_score =
      classes.count() == 2 && std::ranges::adjacent_find(voted, std::not_equal_to()) == voted.end();
  if (has_one_score && (base.size() > 1 || std::ranges::count(voted, 1) > 0))
    unsupported("runtimes differ on one score for two classes, unless it has class 0 and at most one base value");
  const SourceTrees trees = trees_by_ids(c, "class", has_one_score ? 1 : classes.count());
  const Val sums = plus_base_values(aggregated_trees(feature_rows(c, tree_dtype(c)), trees, Aggregate::sum), base);
  if (!has_one_score) return {classes.best(sums), transformed(cast(sums, DType::f32), transform)};
  const bool is_probability =
      transform == Transform::none &&
      std::ranges::none_of(reals_or_tensor(c, "class_weights"), [](double weight) { return weight < 0; });
  const Val score = cast(sums, DType::f32);
  return {classes.second_if(less(is_probability ? 0.5 : 0, sums)),
          is_probability ? from_probability(score) : from_margin(score, transform)};
}

/// Each set of members ends in a NaN.
std::vector<double> next_members(std::span<const double>& rest) {
  const auto end = std::ranges::find_if(rest, [](double value) { return std::isnan(value); });
  if (end == rest.end()) invalid("membership_values has too few sets");
  std::vector<double> members(rest.begin(), end);
  rest = {end + 1, rest.end()};
  return members;
}

template <class Enum>
Enum numbered(int64_t number, Enum last, std::string_view name) {
  if (number < 0 || number > static_cast<int64_t>(last)) invalid("{} is {}", name, number);
  return static_cast<Enum>(number);
}

Val tree_ensemble(Call& c) {
  const auto reals = [&](std::string_view name) { return c.numbers(name).value_or(Tensor(DType::f32, {0})).reals(); };
  const Ints features = c.ints("nodes_featureids");
  const int64_t count = std::ssize(features);
  const std::vector<double> thresholds = column_of(reals("nodes_splits"), count, "nodes_splits");
  const std::vector<double> modes = column_of(reals("nodes_modes"), count, "nodes_modes");
  const Ints is_nan_true =
      column_of(c.ints("nodes_missing_value_tracks_true", Ints(count)), count, "flags for missing values");
  c.attribute("nodes_hitrates");
  // The leaves follow the other nodes.
  const auto children = [&](const std::string& side) {
    Ints ids = column_of(c.ints("nodes_" + side + "nodeids"), count, "children");
    const Ints is_leaf = column_of(c.ints("nodes_" + side + "leafs"), count, "flags for leaves");
    for (int64_t i = 0; i < count; ++i)
      ids[i] = ids[i] < 0 || ids[i] > kNoBound || (is_leaf[i] == 0 && ids[i] >= count)
                   ? -1
                   : ids[i] + (is_leaf[i] != 0 ? count : 0);
    return ids;
  };
  const Ints if_true = children("true");
  const Ints if_false = children("false");
  const std::vector<double> members = reals("membership_values");
  std::span<const double> unread = members;
  SourceTrees trees{{}, c.ints("tree_roots"), c.integer("n_targets")};
  for (int64_t i = 0; i < count; ++i) {
    const Split split = numbered(std::llround(modes[i]), Split::member, "a node's mode");
    trees.nodes.push_back({split, features[i],
                           split == Split::member ? next_members(unread) : std::vector{thresholds[i]}, if_true[i],
                           if_false[i], is_nan_true[i] != 0});
  }
  const Ints targets = c.ints("leaf_targetids");
  const std::vector<double> weights = column_of(reals("leaf_weights"), targets.size(), "leaf_weights");
  for (size_t i = 0; i < targets.size(); ++i) trees.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  const Val sums = aggregated_trees(feature_rows(c, tree_dtype(c)), trees,
                                    numbered(c.integer("aggregate_function", 1), Aggregate::max, "aggregate_function"));
  return cast(transformed(sums, numbered(c.integer("post_transform", 0), Transform::probit, "post_transform")),
              c[0].dtype());
}

}  // namespace

Operators ml_tree_operators() {
  return {
      {"TreeEnsemble", tree_ensemble},
      {"TreeEnsembleClassifier", tree_classifier},
      {"TreeEnsembleRegressor", tree_regressor},
  };
}

}  // namespace ingot::onnx_import

// Packs decision trees for the forest kernel.
#include <bit>
#include <cmath>

#include "backends/cpu/plan/planner.h"
#include "core/ops/forest.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

/// Half of a small L2 cache. The more rows go through a tree at once, the less often it is fetched.
constexpr int64_t kKeyBlockBytes = 128 << 10;
constexpr int64_t kMostRowsPerTree = 256;

/// A tree from its root down, level by level, with each node's two children side by side.
struct LaidOutTrees {
  struct Entry {
    int32_t node;
    uint32_t key = 0, child = 0;
  };
  std::vector<Entry> entries;
  std::vector<PackedTree> trees;
  std::vector<uint32_t> sources;
  int64_t largest_tree = 1;
};

std::vector<uint32_t> heights_of(std::span<const TreeNode> nodes) {
  std::vector<uint32_t> heights(nodes.size());
  for (size_t index = nodes.size(); index-- > 0;) {
    const TreeNode& node = nodes[index];
    if (node.feature != TreeNode::kLeaf) heights[index] = 1 + std::max(heights[node.at_most], heights[node.otherwise]);
  }
  return heights;
}

LaidOutTrees lay_out(const Forest& model) {
  constexpr size_t kMaxEntries = size_t{1} << 28;
  const std::span<const TreeNode> nodes = model.node_rows();
  const std::vector<uint32_t> heights = heights_of(nodes);
  LaidOutTrees result;
  std::unordered_map<uint32_t, uint32_t> keys;
  for (const Tree& tree : model.tree_rows()) {
    const size_t root = result.entries.size();
    if (root > kMaxEntries) unsupported("the forest is past the limit of {} nodes", kMaxEntries);
    result.trees.push_back({static_cast<uint32_t>(root), heights[tree.root], static_cast<uint32_t>(tree.first_column)});
    result.entries.push_back({tree.root});
    // A node with several parents has an entry under each, but its children have only one.
    std::unordered_map<int32_t, uint32_t> children;
    for (size_t at = root; at < result.entries.size(); ++at) {
      const TreeNode& node = nodes[result.entries[at].node];
      result.entries[at].child = at - root;
      if (node.feature == TreeNode::kLeaf) continue;
      const uint32_t source = 2U * node.feature + (node.takes_nan != 0 ? 1 : 0);
      const auto [key, is_new_key] = keys.try_emplace(source, keys.size());
      if (is_new_key) result.sources.push_back(source);
      const auto [child, is_new] = children.try_emplace(result.entries[at].node, result.entries.size() - root);
      result.entries[at].key = key->second;
      result.entries[at].child = child->second;
      if (is_new) result.entries.insert(result.entries.end(), {{node.at_most}, {node.otherwise}});
    }
    result.largest_tree = std::max<int64_t>(result.largest_tree, result.entries.size() - root);
  }
  return result;
}

template <class Row>
std::string bytes_of_rows(const std::vector<Row>& rows) {
  return {reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(Row)};
}

template <class Real>
std::string packed_nodes(const Forest& model, const LaidOutTrees& laid_out, int64_t count) {
  using Keys = TreeKeys<Real>;
  using Node = PackedNode<typename Keys::Key>;
  std::vector<Node> packed;
  for (const auto& [index, key, child] : laid_out.entries) {
    const TreeNode& node = model.node_rows()[index];
    packed.push_back({node.feature == TreeNode::kLeaf
                          ? Keys::kLeaf + node.at_most
                          : Keys::of(static_cast<Real>(model.thresholds.real(index)), Keys::kBelowNumbers),
                      static_cast<typename Node::Index>(key * sizeof(Real)), static_cast<typename Node::Index>(child)});
  }
  packed.resize(count);
  return bytes_of_rows(packed);
}

}  // namespace

void lower_forest(Planner& planner, const Node& node) {
  const auto table = [&](size_t index) {
    const BindingPtr constant = planner.binding(node.inputs[index]);
    if (!constant) unsupported("its trees must be constants");
    return constant->load();
  };
  const Forest model{table(1), table(2), table(3), table(4), node.integer("columns")};
  const View input = planner.dense(node.inputs[0]);
  model.check(input.shape[1].value());
  if (model.trees.count() == 0) unsupported("it has no trees");

  const LaidOutTrees laid_out = lay_out(model);
  const auto key_room = static_cast<int64_t>(std::bit_ceil(laid_out.sources.size()));
  const auto tree_room = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(laid_out.largest_tree)));
  const int64_t node_count = laid_out.trees.back().root + tree_room;
  const bool is_narrow = input.dtype == DType::f32 && tree_room <= 1 << 16 && key_room * 4 <= 1 << 16 &&
                         model.leaves.shape()[0] <= ~TreeKeys<float>::kLeaf;
  const int64_t key_size = is_narrow ? 4 : 8;
  const auto weight = [&](std::string bytes) {
    const int64_t size = std::ssize(bytes);
    return View{planner.plan.add_weight(Layout::tree_nodes, size,
                                        [bytes = std::move(bytes)](const ByteSink& sink) { sink(bytes); }),
                DType::u8};
  };
  const View nodes = weight(is_narrow ? packed_nodes<float>(model, laid_out, node_count)
                                      : packed_nodes<double>(model, laid_out, node_count));
  const View trees = weight(bytes_of_rows(laid_out.trees));
  const View sources = weight(bytes_of_rows(laid_out.sources));
  const int64_t most_rows =
      std::clamp(kKeyBlockBytes / (key_room * key_size) / kTreeLanes * kTreeLanes, kTreeLanes, kMostRowsPerTree);
  const Dim& rows = input.shape[0];
  planner.plan.call(ForestParams<Dim>{.element_size = size_of(input.dtype),
                                      .key_size = key_size,
                                      .rows = rows,
                                      .features = input.shape[1],
                                      .keys = std::ssize(laid_out.sources),
                                      .key_room = key_room,
                                      .trees = std::ssize(laid_out.trees),
                                      .tree_room = tree_room,
                                      .node_count = node_count,
                                      .leaf_rows = model.leaves.shape()[0],
                                      .width = model.leaves.shape()[1],
                                      .columns = model.columns,
                                      .block_rows = max(min(rows, most_rows), 1)},
                    {planner.result_of(node), input, nodes, trees, sources, planner.dense(node.inputs[4])});
}

}  // namespace ingot::cpu

// Walks trees without branches, several walks at a time: many rows through one tree, which then stays in the cache, or
// else one row through many trees. Every index from the weights is masked or clamped, since a tape is not trusted.
#include "backends/cpu/kernels/forest.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

/// `KeyReal` is the float type whose keys are compared.
template <class Real, class KeyReal>
class ForestWalker {
 public:
  ForestWalker(const ForestParams<int64_t>& p, Operands at, char* scratch) : p_(p), at_(at), keys_(scratch) {}

  void run(int64_t first, int64_t rows) {
    Real* const result = as<Real>(at_[0]) + first * p_.columns;
    for (int64_t i = 0; i < rows * p_.columns; ++i) result[i] = 0;
    const int64_t grouped = rows / kTreeLanes * kTreeLanes;
    for (int64_t row = 0; row < grouped; ++row)
      write_keys(first + row, as<Key>(keys_) + row / kTreeLanes * kTreeLanes * p_.key_room + row % kTreeLanes,
                 kTreeLanes);
    for (int64_t tree = 0; tree < p_.trees && grouped > 0; ++tree)
      walk_rows(as<PackedTree>(at_[3])[tree], grouped, result);
    for (int64_t row = grouped; row < rows; ++row) {
      write_keys(first + row, as<Key>(keys_), 1);
      for (int64_t tree = 0; tree < p_.trees; tree += kTreeLanes) walk_trees(tree, result + row * p_.columns);
    }
  }

 private:
  using Keys = TreeKeys<KeyReal>;
  using Key = typename Keys::Key;
  using Node = PackedNode<Key>;

  /// Walks of deep trees often end early, but to find out costs nearly as much as a step.
  static constexpr int64_t kFirstCheck = 8, kStepsBetweenChecks = 3;

  void write_keys(int64_t row, Key* keys, int64_t stride) const {
    const Real* const features = as<Real>(at_[1]) + row * p_.features;
    for (int64_t k = 0; k < p_.keys; ++k) {
      const uint32_t source = as<uint32_t>(at_[4])[k];
      keys[k * stride] =
          Keys::of(features[min(source / 2, p_.features - 1)], source % 2 != 0 ? Keys::kNanBelow : Keys::kNanAbove);
    }
  }

  [[nodiscard]] const Node* root_of(const PackedTree& tree) const {
    return as<Node>(at_[2]) + min(tree.root, p_.node_count - p_.tree_room);
  }

  /// Gives each lane's last threshold, which names its leaf.
  template <class Root, class KeyAt>
  INGOT_INLINE void walk(int64_t depth, Root root, KeyAt key_at, Key* leaves) const {
    const uint64_t key_mask = (p_.key_room - 1) * sizeof(Key);
    const uint64_t node_mask = p_.tree_room - 1;
    uint64_t places[kTreeLanes] = {};
    depth = min(depth, p_.tree_room);
    for (int64_t steps = kFirstCheck;; steps = kStepsBetweenChecks) {
      for (int64_t step = min(steps, depth); step > 0; --step) {
        INGOT_UNROLL for (int lane = 0; lane < kTreeLanes; ++lane) {
          const Node& node = root(lane)[places[lane]];
          places[lane] = (node.child + uint64_t{node.threshold < key_at(lane, node.key_offset & key_mask)}) & node_mask;
          asm("" : "+r"(places[lane]));  // the compiler's vectors would be slower
        }
      }
      Key common = Keys::kLeaf;
      INGOT_UNROLL for (int lane = 0; lane < kTreeLanes; ++lane) common &= leaves[lane] =
          root(lane)[places[lane]].threshold;
      if ((depth -= steps) <= 0 || common == Keys::kLeaf) return;
    }
  }

  [[nodiscard]] INGOT_INLINE const Real* values_of(Key leaf) const {
    const uint64_t row = leaf & ~Keys::kLeaf;
    return as<Real>(at_[5]) + min(static_cast<int64_t>(row), p_.leaf_rows - 1) * p_.width;
  }

  [[nodiscard]] int64_t first_column(const PackedTree& tree) const {
    return min(tree.first_column, p_.columns - p_.width);
  }

  INGOT_INLINE void add(const Real* values, Real* sums) const {
    using Quad = Vector<Real, 16 / sizeof(Real)>;
    constexpr int64_t kCount = 16 / sizeof(Real);
    int64_t k = 0;
    for (; k + kCount <= p_.width; k += kCount) {
      Quad sum;
      Quad more;
      __builtin_memcpy(&sum, sums + k, sizeof sum);
      __builtin_memcpy(&more, values + k, sizeof more);
      sum += more;
      __builtin_memcpy(sums + k, &sum, sizeof sum);
    }
    for (; k < p_.width; ++k) sums[k] += values[k];
  }

  [[gnu::noinline]] void walk_rows(const PackedTree& tree, int64_t rows, Real* result) const {
    const Node* const root = root_of(tree);
    result += first_column(tree);
    for (int64_t row = 0; row < rows; row += kTreeLanes) {
      const char* const keys = keys_ + row * p_.key_room * sizeof(Key);
      Key leaves[kTreeLanes];
      walk(
          tree.depth, [root](int) INGOT_LAMBDA { return root; },
          [keys](int lane, uint64_t offset) INGOT_LAMBDA { return as<Key>(keys + offset * kTreeLanes)[lane]; }, leaves);
      Real* const sums = result + row * p_.columns;
      if (p_.width == 1) {
        INGOT_UNROLL for (int lane = 0; lane < kTreeLanes; ++lane) sums[lane * p_.columns] += *values_of(leaves[lane]);
      } else {
        for (int lane = 0; lane < kTreeLanes; ++lane) add(values_of(leaves[lane]), sums + lane * p_.columns);
      }
    }
  }

  [[gnu::noinline]] void walk_trees(int64_t first, Real* sums) const {
    const PackedTree* const trees = as<PackedTree>(at_[3]) + first;
    const int64_t count = min(kTreeLanes, p_.trees - first);
    const Node* roots[kTreeLanes];
    int64_t depth = 0;
    INGOT_UNROLL for (int lane = 0; lane < kTreeLanes; ++lane) {
      const PackedTree& tree = trees[min(lane, count - 1)];
      roots[lane] = root_of(tree);
      depth = max(depth, tree.depth);
    }
    Key leaves[kTreeLanes];
    walk(
        depth, [&roots](int lane) INGOT_LAMBDA { return roots[lane]; },
        [keys = keys_](int, uint64_t offset) INGOT_LAMBDA { return *as<Key>(keys + offset); }, leaves);
    if (p_.columns == 1 && p_.width == 1) {
      Real sum = *sums;
      for (int lane = 0; lane < count; ++lane) sum += *values_of(leaves[lane]);
      *sums = sum;
    } else {
      for (int lane = 0; lane < count; ++lane) add(values_of(leaves[lane]), sums + first_column(trees[lane]));
    }
  }

  const ForestParams<int64_t> p_;
  Operands at_;
  char* keys_;
};

template <class Real, class KeyReal>
void walk_forest(const ForestParams<int64_t>& p, Operands at, Work& work) {
  ForestWalker<Real, KeyReal> walker(p, at, work.scratch);
  for (int64_t item; work.next(item);) walker.run(item * p.block_rows, min(p.block_rows, p.rows - item * p.block_rows));
}

}  // namespace

void forest(const ForestParams<int64_t>& p, Operands at, Work& work) {
  if (p.element_size == 8) return walk_forest<double, double>(p, at, work);
  p.key_size == 8 ? walk_forest<float, double>(p, at, work) : walk_forest<float, float>(p, at, work);
}

}  // namespace ingot::cpu::INGOT_ISA

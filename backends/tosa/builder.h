#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/tosa/validate.h"

namespace ingot::tosa {

class GraphBuilder;

/// A tensor of a graph under construction.
class Ref {
 public:
  Ref() = default;
  Ref(GraphBuilder* builder, size_t slot) : builder_(builder), slot_(slot) {}

  explicit operator bool() const { return builder_ != nullptr; }
  [[nodiscard]] GraphBuilder& builder() const { return *builder_; }
  [[nodiscard]] const Device& device() const;
  [[nodiscard]] size_t slot() const { return slot_; }
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Ints shape() const;
  [[nodiscard]] int64_t rank() const { return std::ssize(shape()); }
  /// A negative axis counts from the end.
  [[nodiscard]] int64_t dim(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  [[nodiscard]] int64_t count() const { return element_count(shape()); }
  /// The elements, if this is a constant.
  [[nodiscard]] std::optional<Tensor> data() const;

  [[nodiscard]] bool is(Op op) const;
  /// The operands and attributes of the operator that made this.
  [[nodiscard]] std::vector<Ref> operands() const;
  [[nodiscard]] Fields fields() const;

 private:
  GraphBuilder* builder_ = nullptr;
  size_t slot_ = 0;
};
using Refs = std::vector<Ref>;

/// Appends operators to a block, inferring their shapes and naming every tensor. Constants are shared, not copied.
/// finish() drops dead operators, so those need not be valid for the target.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Target& target) : target_(target) {}
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const Device& device() const { return target_.device(); }
  [[nodiscard]] bool allows_rank(int64_t rank) const { return !target_.level_8k || rank <= kLevelRank; }

  Ref input(std::string name, DType dtype, Ints shape);
  Ref constant(const Tensor& tensor) { return constant(tensor, false); }
  /// One element, in a tensor of `rank`.
  Ref scalar(DType dtype, double value, int64_t rank = 1);
  Ref sizes(const Ints& values);
  Ref emit(Op op, DType result, const Refs& inputs, Fields fields = {});

  /// Inputs and outputs keep their names, with a suffix where two are alike.
  [[nodiscard]] Block finish(const Refs& outputs, const std::vector<std::string>& names) const;

  /// The source node of the operators emitted from now on.
  std::string source;

 private:
  friend class Ref;
  Ref add(Slot slot, std::optional<Operator> producer);
  Ref constant(const Tensor& tensor, bool is_shape);

  Target target_;
  Block block_;
  std::unordered_map<size_t, size_t> producers_;
  std::unordered_map<std::string, size_t> small_constants_;
  /// The results of RESHAPEs, by their operands.
  std::map<std::vector<size_t>, size_t> reshapes_;
};

}  // namespace ingot::tosa
